import { realpathSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Environment } from '../process/launcher.ts';
import { getHomeDirectory } from '../system/home-directory.ts';

/** FNV-1a, because loading `node:crypto` would take a third of a hook's time. */
const hashText = (text: string): string =>
  Buffer.from(text)
    .reduce((hash, byte) => BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n), 0xcbf29ce484222325n)
    .toString(36);

/** Returns the directory for the journal, lock and git data of `workDir`. It is outside `workDir`, away from agents. */
export function getStateDirectory(workDir: string, env: Environment): string {
  const path = realpathSync.native(workDir);
  const root = env.XDG_STATE_HOME || env.LOCALAPPDATA || join(getHomeDirectory(env), '.local', 'state');
  return join(root, 'marathon', `${basename(path).slice(0, 40)}-${hashText(path)}`);
}
