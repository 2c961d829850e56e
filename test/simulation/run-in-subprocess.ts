import { join } from 'node:path';
import { execa } from 'execa';
import { getInstalledExecutable, projectRoot } from '../harness/build.ts';

/** Uses a child process: it is several times faster than Jest's VM, and load hooks can apply a mutation. */
export const runSimulation = (...args: string[]) =>
  execa(getInstalledExecutable('node'), [join(projectRoot, 'test/simulation/run.ts'), ...args], {
    reject: false,
    all: true,
  });
