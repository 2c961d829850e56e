import { join } from 'node:path';
import type { Repository } from '../git/repository.ts';
import type { GitPath } from '../git/trees.ts';
import type { Environment, Launcher } from '../process/launcher.ts';
import { createMutex, type Mutex } from '../system/mutex.ts';
import { type ChangeFilter, createChangeFilter } from './filter/filter.ts';
import type { PublishingOptions, WorkspaceOptions } from './options.ts';
import { HomeRegistry } from './worktree/homes.ts';

/** What all worktrees of one workspace share. */
export interface WorkspaceContext {
  readonly repository: Repository;
  readonly filter: ChangeFilter;
  /** The host's launcher, extended with the paths and variables of the worktree that contains `cwd`. */
  readonly launcher: Launcher;
  readonly homes: HomeRegistry;
  /** Keeps checks and `setup` in different worktrees from using a service, such as a database, at the same time. */
  readonly withServices: Mutex;
  readonly environment: Environment;
  readonly copiesDir: string;
  /** The root of the main worktree. */
  readonly mainRoot: string;
  /** The agents' working directory relative to a worktree's root, `/`-separated; empty for the root. */
  readonly subdirectory: string;
  /** Undefined if commits are never pushed. */
  readonly publishing: PublishingOptions | undefined;
  /** The name of the work branch in the agents' repositories. */
  readonly branch: string;
  /** The environment overrides of each existing worktree, by its root. */
  readonly environmentByRoot: Map<string, Environment>;
  /** The ignored paths that a setup or check command has written in any worktree. */
  readonly commandOutputs: Set<GitPath>;
  /** The roots of the worktrees whose `.git` was written while the history was incomplete. */
  readonly shallowRoots: Set<string>;
  /** The base branch. Updated when a newer base commit is merged. */
  base: PublishingOptions['base'];
}

export function createWorkspaceContext(
  { repository, launcher, environment, copiesDir }: WorkspaceOptions,
  { mainRoot, subdirectory, publishing }: Pick<WorkspaceContext, 'mainRoot' | 'subdirectory' | 'publishing'>,
): WorkspaceContext {
  const objectsDirectory = join(repository.gitDir, 'objects');
  const environmentByRoot = new Map<string, Environment>([[mainRoot, {}]]);
  const homes = new HomeRegistry(launcher);
  const launch: Launcher['launch'] = (options) => {
    const { cwd, writable = [], readable = [] } = options;
    const [root, overrides] =
      environmentByRoot.entries().find(([candidate]) => cwd === candidate || cwd === join(candidate, subdirectory)) ??
      [];
    return launcher.launch({
      ...options,
      home: options.home ?? homes.getAgentHome(root ?? cwd),
      env: { ...overrides, ...options.env },
      // With `work-dir`, the worktree root is above `cwd` and must be writable too.
      writable: root && root !== cwd ? [root, ...writable] : writable,
      readable: writable.includes(objectsDirectory) ? readable : [objectsDirectory, ...readable],
    });
  };
  return {
    repository,
    filter: createChangeFilter(repository, publishing),
    launcher: { sandboxed: launcher.sandboxed, network: launcher.network, launch },
    homes,
    withServices: launcher.network?.servicePorts.length ? createMutex() : (task) => task(),
    environment,
    copiesDir,
    mainRoot,
    subdirectory,
    publishing,
    branch: publishing?.branch ?? 'marathon',
    environmentByRoot,
    commandOutputs: new Set(),
    shallowRoots: new Set(),
    base: publishing?.base,
  };
}
