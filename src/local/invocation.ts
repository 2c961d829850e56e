import { join } from 'node:path';
import type { Environment } from '../process/launcher.ts';

/** The process context that the entry point passes to every command, so that no other module reads `process`. */
export interface Invocation {
  readonly env: Environment;
  readonly cwd: string;
  /** The real path of the CLI bundle. The hook bundle is in a sibling directory. */
  readonly scriptPath: string;
  readonly stdin: NodeJS.ReadStream;
  readonly stdout: NodeJS.WriteStream;
  readonly stderr: NodeJS.WriteStream;
}

export const EXIT_CODES = { ok: 0, failure: 1, usage: 2, unfinished: 3, interrupted: 130 } as const;

/** Returns the path of `entry` in the installed package, whose CLI bundle is dist/cli/index.js. */
export const getPackagePath = ({ scriptPath }: Invocation, entry: string): string =>
  join(scriptPath, '..', '..', '..', entry);

export function printLines({ stdout }: Invocation, ...lines: readonly string[]): void {
  stdout.write(`${lines.join('\n')}\n`);
}
