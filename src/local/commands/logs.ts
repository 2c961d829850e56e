import { once } from 'node:events';
import { createReadStream, existsSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { UsageError } from '../../errors.ts';
import { getLockHolderPid } from '../../project-state/run-lock.ts';
import { matchesStepSelector } from '../../views/transcript.ts';
import { EXIT_CODES, printLines } from '../invocation.ts';
import type { CommandRequest } from './command-request.ts';

const POLL_INTERVAL_MS = 250;

/** Returns a generator function that yields, in batches, the whole lines added to `path` since its last call. */
function createLineReader(path: string): () => AsyncGenerator<string[]> {
  const decoder = new TextDecoder();
  let offset = 0;
  let partialLine = '';
  return async function* readNewLines() {
    if (!existsSync(path)) return;
    for await (const chunk of createReadStream(path, { start: offset })) {
      offset += chunk.length;
      const lines = (partialLine + decoder.decode(chunk, { stream: true })).split('\n');
      partialLine = lines.pop() ?? '';
      yield lines;
    }
  };
}

/** Prints the latest run's transcript, or the part that `selector` names. With `follow`, until its process exits. */
export async function runLogsCommand(
  { invocation, project }: CommandRequest,
  selector: string,
  { follow = false },
): Promise<number> {
  const { stdout } = invocation;
  const readNewLines = createLineReader(project.requireRun().transcriptPath);
  let isPipeClosed = false;
  stdout.once('error', () => {
    isPipeClosed = true;
  });
  let lineCount = 0;
  for (;;) {
    // Read before the file, so that the last lines of a process that exits are printed.
    const isLive = getLockHolderPid(project.stateDirectory) !== undefined;
    for await (const lines of readNewLines()) {
      const selectedLines = lines.filter((line) => !selector || matchesStepSelector(line, selector));
      lineCount += selectedLines.length;
      if (selectedLines.length > 0) printLines(invocation, selectedLines.join('\n'));
      if (stdout.writableNeedDrain && !isPipeClosed) await once(stdout, 'drain').catch(() => {});
      if (isPipeClosed) return EXIT_CODES.ok;
    }
    if (!follow || !isLive) break;
    await delay(POLL_INTERVAL_MS);
  }
  if (lineCount === 0 && selector) {
    throw new UsageError(
      `The run has no transcript for "${selector}". Give a leg's number, or a step such as kickoff or "reviewer 1".`,
    );
  }
  if (lineCount === 0) printLines(invocation, 'The run has no transcript yet.');
  return EXIT_CODES.ok;
}
