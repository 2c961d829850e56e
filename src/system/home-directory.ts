import { homedir } from 'node:os';

export const getHomeDirectory = (env: Readonly<Record<string, string | undefined>>): string =>
  (process.platform === 'win32' ? env.USERPROFILE : env.HOME) || homedir();
