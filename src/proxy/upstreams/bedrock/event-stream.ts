// Bedrock streams Messages events in AWS's binary framing. The proxy meters them as server-sent events.
import { Readable } from 'node:stream';
import { EventStreamCodec, getChunkedStream } from '@smithy/core/event-streams';
import { fromUtf8, toUtf8 } from '@smithy/core/serde';
import { parseJsonObject } from '../../../text/json.ts';
import type { UpstreamResponse } from '../../http-client.ts';
import { translateException } from './errors.ts';

const DATA_PREFIX = 'data: ';
const CHUNK_HEADERS = {
  ':message-type': { type: 'string', value: 'event' },
  ':event-type': { type: 'string', value: 'chunk' },
  ':content-type': { type: 'string', value: 'application/json' },
} as const;

const codec = new EventStreamCodec(toUtf8, fromUtf8);

/** Returns the JSON text of the Messages event in `frame`, if it has one. */
function decodeFrame(frame: Uint8Array): string | undefined {
  const { headers, body } = codec.decode(frame);
  const payload = parseJsonObject<{ bytes?: string; message?: string }>(toUtf8(body)) ?? {};
  const exceptionName = (headers[':exception-type'] ?? headers[':error-code'])?.value;
  if (!exceptionName) return payload.bytes && Buffer.from(payload.bytes, 'base64').toString();
  const message = payload.message ?? headers[':error-message']?.value.toString();
  return JSON.stringify({ type: 'error', error: translateException(String(exceptionName), message).error });
}

async function* decodeEvents(body: Readable): AsyncGenerator<Buffer> {
  for await (const frame of getChunkedStream(body)) {
    const json = decodeFrame(frame);
    if (json) yield Buffer.from(`${DATA_PREFIX}${json.replace(/[\r\n]/g, ' ')}\n\n`);
  }
}

function encodeEvents(text: string): Buffer {
  const frames = text
    .split('\n')
    .filter((line) => line.startsWith(DATA_PREFIX))
    .map((line) => JSON.stringify({ bytes: Buffer.from(line.slice(DATA_PREFIX.length)).toString('base64') }))
    .map((payload) => codec.encode({ headers: CHUNK_HEADERS, body: fromUtf8(payload) }));
  return Buffer.concat(frames);
}

export const toServerSentEvents = (response: UpstreamResponse): UpstreamResponse => ({
  ...response,
  body: Readable.from(decodeEvents(response.body)),
  encodeEvents,
});
