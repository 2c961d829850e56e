import type { IncomingMessage } from 'node:http';
import { MODEL_ALIASES } from '../models/catalog.ts';
import type { MappedModel } from '../settings/value-schemas.ts';
import { parseJsonObject } from '../text/json.ts';
import { messagesProtocol } from './protocols/messages.ts';
import type { RequestFields } from './protocols/protocol.ts';

/** Twice the request size limit of either API. */
const MAX_BODY_BYTES = 2 ** 26;

export interface ModelRequest {
  body: Buffer;
  /** `body` parsed as latin1: only ASCII values are exact, and a string's length is its size in bytes. */
  fields: RequestFields;
  /** The model name in the CLI's request, before mapping. */
  model: string;
  mapped: MappedModel | undefined;
}

/** Resolves to `undefined` if the body exceeds `MAX_BODY_BYTES`. */
export function readBody(request: IncomingMessage): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size <= MAX_BODY_BYTES) chunks.push(chunk);
    });
    request.on('end', () => resolve(size <= MAX_BODY_BYTES ? Buffer.concat(chunks) : undefined)).on('error', reject);
  });
}

/** Also matches by resolved id, because Claude Code resolves an alias such as `opus` before it sends the request. */
function findModelMapping(model: string, modelMap: readonly MappedModel[]): MappedModel | undefined {
  // Bedrock prefixes an id with a geography and the vendor.
  const requestedName = model.toLowerCase().replace(/^(?:[\w-]+\.)?anthropic\./, '');
  return (
    modelMap.find(
      ({ name, id }) => [requestedName, model.toLowerCase()].includes(name.toLowerCase()) || id === model,
    ) ??
    modelMap.find(({ name }) => {
      const resolvedName = MODEL_ALIASES[name.toLowerCase()];
      return (
        resolvedName === requestedName ||
        (requestedName.startsWith('claude-') && requestedName.split('-').includes(resolvedName ?? ''))
      );
    })
  );
}

/** Returns the request with `modelMap` applied, or an error message if it cannot be forwarded. `pathModel` is the model in the URL, if any. */
export function parseModelRequest(
  body: Buffer,
  modelMap: readonly MappedModel[],
  pathModel?: string,
): ModelRequest | string {
  // The fields read here are ASCII, and latin1 parses in half the time of UTF-8.
  const fields = parseJsonObject<RequestFields>(body.toString('latin1'));
  const model = pathModel ?? fields?.model;
  if (!fields || typeof model !== 'string') return 'A request must be uncompressed JSON that names a model.';
  if (fields.background) return 'A background response cannot be metered.';
  const mapped = findModelMapping(model, modelMap);
  if (mapped === undefined || mapped.id === model || pathModel) return { model, mapped, fields, body };
  return {
    model,
    mapped,
    fields,
    body: Buffer.from(JSON.stringify({ ...parseJsonObject(body.toString()), model: mapped.id })),
  };
}

/** Reduces a Messages request to one for a single token. */
export function toProbeBody(body: Buffer): Buffer {
  const { model, stream, anthropic_version } = parseJsonObject<RequestFields>(body.toString()) ?? {};
  const probe = { ...messagesProtocol.buildProbe?.(''), model, stream, anthropic_version };
  return Buffer.from(JSON.stringify(probe));
}
