import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { UsageError } from '../errors.ts';

export const getErrorCode = (error: unknown): string | undefined => (error as NodeJS.ErrnoException | undefined)?.code;

/** Returns the content of `path`, or `undefined` if the file does not exist. */
export function readBytesIfExists(path: string): Buffer | undefined {
  try {
    return readFileSync(path);
  } catch (error) {
    if (getErrorCode(error) === 'ENOENT' || getErrorCode(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

/** Decodes `bytes` as UTF-8 and strips a byte-order mark. Throws a `UsageError` for any other encoding. */
export function decodeText(bytes: Uint8Array, name: string): string {
  const text = new TextDecoder().decode(bytes);
  if (isUtf8(bytes) && !text.includes('\0')) return text;
  throw new UsageError(`${name} is not UTF-8 text. Save it again with the encoding UTF-8.`);
}

export function readTextIfExists(path: string): string | undefined {
  const bytes = readBytesIfExists(path);
  return bytes && decodeText(bytes, path);
}
