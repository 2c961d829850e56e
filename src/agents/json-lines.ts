import type { Readable } from 'node:stream';
import type { LaunchedProcess } from '../process/launcher.ts';
import { parseJsonObject } from '../text/json.ts';

const MAX_LINE_BYTES = 4 << 20;
const HEAD_TAIL_BYTES = 4096;
const STDERR_TAIL_BYTES = 2000;
const NEWLINE = 10;

export interface JsonLinesListener {
  onMessage(value: unknown): void;
  /** Called for a line over `MAX_LINE_BYTES`, with only its head and tail. */
  onOversizedLine(headAndTail: string): void;
  /** Called when the process exits. `reason` contains the exit code and the tail of stderr. */
  onExit(reason: string): void;
}

/** Splits `stream` into lines with bounded memory: buffers one line, and only the head and tail of an oversized one. */
function readLines(stream: Readable, listener: JsonLinesListener, onTextLine: (line: string) => void): void {
  let chunks: Buffer[] = [];
  let length = 0;

  function appendChunk(chunk: Buffer): void {
    length += chunk.length;
    chunks.push(chunk);
    if (length <= MAX_LINE_BYTES) return;
    const buffered = Buffer.concat(chunks);
    chunks = [Buffer.concat([buffered.subarray(0, HEAD_TAIL_BYTES), buffered.subarray(-HEAD_TAIL_BYTES)])];
  }

  function flushLine(): void {
    const line = Buffer.concat(chunks).toString();
    const tooLong = length > MAX_LINE_BYTES;
    chunks = [];
    length = 0;
    if (tooLong) listener.onOversizedLine(line);
    else if (line.startsWith('{')) listener.onMessage(parseJsonObject(line));
    else onTextLine(line);
  }

  stream.on('data', (chunk: Buffer) => {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      appendChunk(chunk.subarray(start, end));
      flushLine();
      start = end + 1;
    }
    appendChunk(chunk.subarray(start));
  });
}

/** Connects to `child` over newline-delimited JSON. Returns a function that sends one message. */
export function connectJsonLines(
  name: string,
  child: LaunchedProcess,
  listener: JsonLinesListener,
): (message: object) => void {
  let stderrTail = Buffer.alloc(0);
  function appendErrorOutput(chunk: Buffer): void {
    stderrTail = Buffer.concat([stderrTail, chunk.subarray(-STDERR_TAIL_BYTES)]).subarray(-STDERR_TAIL_BYTES);
  }
  child.stderr.on('data', appendErrorOutput);
  // A CLI that fails before it speaks JSON may explain itself on stdout.
  readLines(child.stdout, listener, (line) => appendErrorOutput(Buffer.from(`${line}\n`)));
  child.exited
    .then((code) => {
      // A truncated first line may begin with the end of a secret, which redaction cannot recognize.
      const isTruncated = stderrTail.length === STDERR_TAIL_BYTES;
      const errorOutput = isTruncated ? String(stderrTail).replace(/^.*\n(?=\s*\S)|^\S*/, '') : stderrTail;
      listener.onExit(`${name} ended with exit code ${code}.\n${errorOutput}`.trim());
    })
    .catch(() => {});
  return (message) => void child.stdin.write(`${JSON.stringify(message)}\n`);
}
