import { spawnSync } from 'node:child_process';
import { test } from '@jest/globals';

/** Returns `test` if all `commands` succeed, otherwise `test.skip`. Never skips in CI, which must provide them. */
export function testIfAvailable(...commands: string[]) {
  const allSucceed = commands.every((command) => spawnSync(command, { shell: true, stdio: 'ignore' }).status === 0);
  return allSucceed || process.env.CI ? test : test.skip;
}
