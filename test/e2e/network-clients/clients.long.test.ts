import { join } from 'node:path';
import { expect } from '@jest/globals';
import { execa } from 'execa';
import { projectRoot } from '../../harness/build.ts';
import { testIfAvailable } from '../../harness/conditional-test.ts';

const NOBODY_UID = 65_534;
const hasPostgres = 'ls /usr/lib/postgresql/*/bin/initdb';

/** Runs a script of this directory as a user who is not root, like a hosted runner's, and returns its output. */
async function runScenario(script: string, ...args: string[]) {
  const ids = process.getuid?.() === 0 ? { uid: NOBODY_UID, gid: NOBODY_UID } : {};
  const searchPath = `${process.env.PATH}:${join(projectRoot, 'node_modules/.bin')}`.split(':');
  const env = {
    PATH: searchPath.filter((directory) => !directory.startsWith('/root/')).join(':'),
    HOME: '/nonexistent',
    MARATHON_BUILD: process.env.MARATHON_BUILD,
  };
  const options = { ...ids, env, extendEnv: false, cwd: '/' };
  return (await execa(process.execPath, [join(import.meta.dirname, script), ...args], options)).stdout;
}

testIfAvailable(hasPostgres, ...['cargo', 'corepack', 'go', 'mvn', 'uv'].map((name) => `command -v ${name}`))(
  'lets common clients reach their default registries, an allowed host and a service',
  async () => {
    const clients = 'curl fetch git npm pnpm corepack pip uv cargo go maven postgres'.split(' ');
    const results = JSON.parse(await runScenario('clients-scenario.ts'));
    expect(results).toEqual(Object.fromEntries(clients.map((name) => [name, '42'])));
  },
);

testIfAvailable(hasPostgres, '/usr/bin/python3 -c "import ensurepip"')(
  'completes a run of the Python example',
  async () => {
    expect(await runScenario('recipes-scenario.ts', 'python')).toBe('complete');
  },
);

testIfAvailable('command -v npm')('completes a run of the private-registry recipe', async () => {
  expect(await runScenario('recipes-scenario.ts', 'private-registry')).toBe('complete');
});
