import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach } from '@jest/globals';
import { runCommand } from '../../../src/process/run-command.ts';
import { filterEnvironment } from '../../../src/sandbox/environment.ts';
import type { SandboxOptions } from '../../../src/sandbox/layout.ts';
import { createSandboxLauncher, type Sandbox } from '../../../src/sandbox/sandbox.ts';
import { projectRoot } from '../../harness/build.ts';
import { COMMAND_LIMITS, createTempDirectory } from '../../harness/temp-directory.ts';

const sandboxes: Sandbox[] = [];
afterEach(async () => {
  for (const sandbox of sandboxes.splice(0)) await sandbox.close();
});

export const WORK_TREE = 'home/work/app/app';
export const TEMP_DIRECTORY = 'home/work/_temp';
export const PRIVATE_DIRECTORY = `${TEMP_DIRECTORY}/marathon`;

/** Creates a runner's directory tree containing `files`. In the values of `variables`, `@/` expands to its root. */
export function createRunnerFixture(
  files: Record<string, string> = {},
  variables: Record<string, string> = {},
  parent?: string,
) {
  const root = createTempDirectory(
    { [`${WORK_TREE}/README.md`]: 'Hello', [`${TEMP_DIRECTORY}/step.sh`]: '', ...files },
    parent,
  );
  const variableTemplates = {
    PATH: '/usr/bin:/bin',
    HOME: '@/home',
    RUNNER_TEMP: `@/${TEMP_DIRECTORY}`,
    RUNNER_TOOL_CACHE: '@/tools',
    ...variables,
  };
  const jobEnv = Object.fromEntries(
    Object.entries(variableTemplates).map(([name, value]) => [name, value.replaceAll('@/', `${root}/`)]),
  );
  const resolvePath = (path: string) => join(root, path);
  async function startSandbox(options: Partial<SandboxOptions> = {}) {
    const { env } = filterEnvironment(jobEnv);
    const sandbox = await createSandboxLauncher({
      jobEnv,
      env,
      workTree: resolvePath(WORK_TREE),
      privateDirectory: resolvePath(PRIVATE_DIRECTORY),
      actionDirectory: projectRoot,
      ...options,
    });
    sandboxes.push(sandbox);
    const run = async (command: string, cwd = WORK_TREE, launchOptions = {}) =>
      (await runCommand(sandbox, { command, cwd: resolvePath(cwd), ...launchOptions }, COMMAND_LIMITS)).output.trim();
    return { ...sandbox, run };
  }
  return { root, resolvePath, startSandbox, read: (path: string) => readFileSync(resolvePath(path), 'utf8') };
}
