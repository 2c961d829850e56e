import { createReadStream } from 'node:fs';
import { resolve } from 'node:path';
import type { Readable } from 'node:stream';
import { UsageError } from '../../errors.ts';
import { LIMITS } from '../../run/limits.ts';
import { decodeText, getErrorCode } from '../../system/text-file.ts';
import type { Invocation } from '../invocation.ts';

const createTooLongError = (): UsageError =>
  new UsageError(
    `The task is longer than ${LIMITS.task} characters. Keep the details in a file, and name that file in a shorter task.`,
  );

const joinParagraphs = (...paragraphs: string[]): string =>
  paragraphs
    .map((paragraph) => paragraph.replace(/\r\n?/g, '\n').trim())
    .filter(Boolean)
    .join('\n\n');

async function readText(stream: Readable, name: string): Promise<string> {
  const chunks: Buffer[] = [];
  let byteCount = 0;
  for await (const chunk of stream) {
    byteCount += chunk.length;
    // Bounds an infinite stream. A UTF-8 character takes at most four bytes.
    if (byteCount > 4 * LIMITS.task) throw createTooLongError();
    chunks.push(chunk);
  }
  return decodeText(Buffer.concat(chunks), name);
}

async function readTaskFile({ cwd, stdin }: Invocation, file: string): Promise<string> {
  const text = await readText(file === '-' ? stdin : createReadStream(resolve(cwd, file)), file).catch((error) => {
    const reason = { ENOENT: 'does not exist', EISDIR: 'is a directory', EACCES: 'may not be read' }[
      getErrorCode(error) ?? ''
    ];
    throw reason ? new UsageError(`The task file ${resolve(cwd, file)} ${reason}.`) : error;
  });
  if (text.startsWith('{\\rtf')) throw new UsageError(`${file} is rich text. Save it again as plain text.`);
  if (!text.trim()) throw new UsageError(`The task file ${file} is empty.`);
  return text;
}

/** Reads the task from `text` and `file`, or else from standard input. `fileText` is the part from a file or a pipe. */
export async function readTask(
  invocation: Invocation,
  text: string,
  file: string | undefined,
): Promise<{ task: string; typedText: string; fileText: string }> {
  const { stdin } = invocation;
  const isPiped = text === '-' || (!text && !file && !stdin.isTTY);
  const fileText = joinParagraphs(
    isPiped ? await readText(stdin, 'Standard input') : '',
    file ? await readTaskFile(invocation, file) : '',
  );
  const typedText = isPiped ? '' : text;
  const task = joinParagraphs(typedText, fileText);
  if (task.length > LIMITS.task) throw createTooLongError();
  return { task, typedText, fileText };
}
