// Writes responses to the agent.

import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { StringDecoder } from 'node:string_decoder';
import { createParser } from 'eventsource-parser';
import { parseJsonObject } from '../text/json.ts';
import type { UpstreamResponse } from './http-client.ts';
import type { ResponsePayload } from './protocols/protocol.ts';
import type { UsageAccumulator } from './usage-accumulator.ts';

/** The agent's side of one request. */
export interface ClientConnection {
  response: ServerResponse;
  /** Aborts when the agent disconnects. */
  signal: AbortSignal;
  redact(text: string): string;
}

/** Sends a proxy error in a JSON format that both CLIs parse. */
export function rejectRequest(response: ServerResponse, status: number, message: string): void {
  response.writeHead(status, { 'content-type': 'application/json', 'x-should-retry': 'false' });
  response.end(JSON.stringify({ type: 'error', error: { type: 'marathon_refused', message: `Marathon: ${message}` } }));
}

export function sendBufferedResponse(
  { response, redact }: ClientConnection,
  { status, headers }: UpstreamResponse,
  text: string,
): void {
  response.writeHead(status, headers).end(redact(text));
}

interface ResponseObserver {
  usageAccumulator: UsageAccumulator;
  onBytes(): void;
  /**
   * Called before the last bytes of the response are sent, possibly more than once. Returns whether to send them;
   * if not, the caller retries, rejects or disconnects.
   */
  onEnd(): boolean;
}

async function forwardStream(
  { response, signal, redact }: ClientConnection,
  upstreamResponse: UpstreamResponse,
  observer: ResponseObserver,
): Promise<void> {
  const parser = createParser({
    onEvent: ({ data }) => observer.usageAccumulator.add(parseJsonObject<ResponsePayload>(data) ?? {}),
  });
  const { usageAccumulator } = observer;
  // Nothing is sent until output begins, so that the proxy can retry an error that precedes it.
  let unsentText = '';
  function flush(): boolean {
    if (!response.headersSent) response.writeHead(upstreamResponse.status, upstreamResponse.headers);
    const text = redact(unsentText);
    unsentText = '';
    return response.write(upstreamResponse.encodeEvents?.(text) ?? text);
  }
  // Buffer an incomplete line: the CLI cannot use it, and a secret split across chunks would escape redaction.
  let partialLine = '';
  const decoder = new StringDecoder();
  for await (const bytes of upstreamResponse.body) {
    observer.onBytes();
    const chunk = decoder.write(bytes);
    const lineEndIndex = Math.max(chunk.lastIndexOf('\n'), chunk.lastIndexOf('\r')) + 1;
    const lines = lineEndIndex > 0 ? partialLine + chunk.slice(0, lineEndIndex) : '';
    partialLine = lineEndIndex > 0 ? chunk.slice(lineEndIndex) : partialLine + chunk;
    parser.feed(lines);
    unsentText += lines;
    if (usageAccumulator.isComplete && !observer.onEnd()) return;
    if (!usageAccumulator.hasOutput && !usageAccumulator.isComplete) continue;
    if (!flush()) await once(response, 'drain', { signal });
  }
  parser.feed(`${partialLine}\n\n`);
  if (!observer.onEnd()) return;
  unsentText += partialLine;
  flush();
  response.end();
}

/** Streams a successful response to the agent. Rejects if either connection closes early. */
export async function forwardResponse(
  client: ClientConnection,
  upstreamResponse: UpstreamResponse,
  observer: ResponseObserver,
): Promise<void> {
  // Model output is not redacted: the model never receives the key, which may be ordinary text such as `lm-studio`.
  const isFromModel = (): boolean => observer.usageAccumulator.model !== undefined && !observer.usageAccumulator.error;
  const redactingClient = { ...client, redact: (text: string) => (isFromModel() ? text : client.redact(text)) };
  // ChatGPT's backend streams with no content type.
  if (!/json/i.test(String(upstreamResponse.headers['content-type'])))
    return forwardStream(redactingClient, upstreamResponse, observer);
  const text = await readText(upstreamResponse.body);
  observer.onBytes();
  observer.usageAccumulator.add(parseJsonObject<ResponsePayload>(text) ?? {});
  observer.usageAccumulator.isComplete = true;
  if (observer.onEnd()) sendBufferedResponse(redactingClient, upstreamResponse, text);
}
