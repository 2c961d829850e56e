import { delimiter, sep } from 'node:path';
import type { Environment } from '../../process/launcher.ts';
import { readOutput } from '../../process/read-output.ts';
import { statInside } from '../../system/nofollow-fs.ts';
import type { WorkspaceContext } from '../context.ts';
import { replacePathPrefix } from './dependencies.ts';

const SEARCH_PATH_VARIABLE =
  /^(path|virtual_env|pythonpath|node_path|conda_prefix|uv_project_environment|bundle_\w+|gopath)$/i;

/** Prints Python's search path, then the packages that setuptools' editable finders map. */
const PRINT_PYTHON_PATHS_SCRIPT = `
import os, sys
print(*sys.path, sep="\\n")
for name, module in list(sys.modules.items()):
    if name.startswith("__editable__"):
        print(*map(os.path.dirname, getattr(module, "MAPPING", {}).values()), sep="\\n")
`;
const PYTHON_TIMEOUT_MS = 20_000;

/** Returns the directories under `root` that editable installs in the system Python refer to. */
export async function findEditableSources(
  { launcher, homes }: WorkspaceContext,
  root: string,
  cwd: string,
): Promise<string[]> {
  const manifestNames = ['pyproject.toml', 'setup.py', 'setup.cfg', 'requirements.txt'];
  if (![root, cwd].some((directory) => manifestNames.some((name) => statInside(directory, name)))) return [];
  const python = launcher.launch({
    file: process.platform === 'win32' ? 'python' : 'python3',
    args: ['-c', PRINT_PYTHON_PATHS_SCRIPT],
    cwd,
    home: homes.getCheckHome(root),
  });
  const output = await readOutput(python, PYTHON_TIMEOUT_MS);
  const projectPaths = output.split(/\r?\n/).filter((path) => path === root || path.startsWith(root + sep));
  // Exclude virtualenvs inside the project: they are copied and their paths rewritten.
  return [...new Set(projectPaths)].filter(
    (path) => !/[\\/](lib|Lib)[\\/](python|site-packages)/.test(path.slice(root.length)),
  );
}

/**
 * Returns the overrides of the worktree `from`, plus the variables that contain its path, rewritten to `to`. An
 * in-place directory may hold data that a copy lacks, so there only search paths are rewritten.
 */
export function buildCopyEnvironment(
  context: WorkspaceContext,
  from: string,
  to: string,
  editablePaths: string[],
): Environment {
  const overrides = { ...context.environmentByRoot.get(from) };
  const environment = { ...context.environment, ...overrides };
  const pythonPath = [...editablePaths, environment.PYTHONPATH].filter(Boolean).join(delimiter);
  for (const [name, value] of Object.entries({ ...environment, PYTHONPATH: pythonPath })) {
    const isRewritten = context.publishing !== undefined || SEARCH_PATH_VARIABLE.test(name);
    if (isRewritten && value?.includes(from)) overrides[name] = replacePathPrefix(value, from, to);
  }
  return overrides;
}
