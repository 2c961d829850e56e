import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const projectRoot = fileURLToPath(new URL('../..', import.meta.url));

/** The directory whose `action.yml` and `dist/` are tested. `MARATHON_BUILD` selects another build for comparison. */
export const buildRoot = process.env.MARATHON_BUILD ?? projectRoot;

export const getInstalledExecutable = (name: 'node' | 'claude' | 'codex') =>
  join(projectRoot, 'node_modules/.bin', name);

/** Enables the compile cache under Jest, which starts the bundle often. Benchmarks omit it: a real runner has no cache. */
export const COMPILE_CACHE_ARGUMENTS = process.env.JEST_WORKER_ID
  ? [
      '--import',
      `data:text/javascript,process.getBuiltinModule('module').enableCompileCache(${JSON.stringify(tmpdir())} + '/marathon-compiled')`,
    ]
  : [];
