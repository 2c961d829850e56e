import { createInterface } from 'node:readline';
import type { Invocation } from '../invocation.ts';

export const isInteractive = ({ stdin, stdout }: Invocation): boolean => stdin.isTTY === true && stdout.isTTY === true;

/**
 * Reads one line from standard input. Resolves to `undefined` if `signal` aborts or the input ends.
 * The terminal stays in canonical mode, so Ctrl-C still raises SIGINT.
 */
export function promptLine(
  { stdin, stdout }: Invocation,
  prompt: string,
  signal?: AbortSignal,
): Promise<string | undefined> {
  if (stdin.readableEnded || signal?.aborted) return Promise.resolve(undefined);
  stdout.write(prompt);
  return new Promise((resolve) => {
    let input: string | undefined;
    const reader = createInterface({ input: stdin, terminal: false, ...(signal && { signal }) });
    reader.once('line', (line) => {
      input = line.trim();
      reader.close();
    });
    reader.once('close', () => {
      if (input === undefined) stdout.write('\n');
      resolve(input);
    });
  });
}

export async function promptConfirmation(
  invocation: Invocation,
  question: string,
  signal?: AbortSignal,
): Promise<boolean> {
  return /^y(?:es)?$/i.test((await promptLine(invocation, `${question} [y/N] `, signal)) ?? '');
}
