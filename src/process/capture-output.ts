import { type ExecFileOptions, execFile } from 'node:child_process';
import { promisify } from 'node:util';

/** Runs `[file, ...args]` without a shell and returns its stdout. Rejects with `stdout` and `stderr` if it fails. */
export const captureOutput = async (
  [file = '', ...args]: readonly string[],
  options: Pick<ExecFileOptions, 'env' | 'timeout'> = {},
): Promise<string> =>
  (await promisify(execFile)(file, args, { maxBuffer: 2 ** 28, windowsHide: true, ...options })).stdout;
