// Types and methods common to managed and in-place worktrees.

import { isAbsolute, join, relative, sep } from 'node:path';
import type { Repository } from '../../git/repository.ts';
import { type Change, readDiffstat } from '../../git/trees.ts';
import type { CommandOptions, CommandResult, Home } from '../../process/launcher.ts';
import { runCommand } from '../../process/run-command.ts';
import type { Position } from '../../run/journal/schemas.ts';
import type { Mutex } from '../../system/mutex.ts';
import { statInside } from '../../system/nofollow-fs.ts';
import type { WorkspaceContext } from '../context.ts';
import { waitForHistory } from '../managed/agent-git.ts';
import { openMarathonDirectory } from '../marathon-directory.ts';
import type { CommitMessage, Directory } from '../workspace.ts';
import type { GeneratedFiles } from './generated-files.ts';
import type { PreexistingFiles } from './preexisting-files.ts';
import type { ShadowIndex } from './shadow-index.ts';

/** Cache key (commands and lockfile hash) of the last successful setup. */
export interface SetupCache {
  passedKey: string | undefined;
}

/** A checkout of the project: a `Directory` with the state that the workspace keeps for it. */
export interface Worktree extends Directory {
  shadowIndex: ShadowIndex;
  generatedFiles: GeneratedFiles;
  preexistingFiles: PreexistingFiles;
  setupCache: SetupCache;
  enter(position: Position): Promise<void>;
  runExclusive: Mutex;
  /** Keeps `changes` on disk for an agent to fix after they are removed from the commits. */
  keepOnDisk?(changes: readonly Change[]): void;
}

/** Wraps a command so that the files it writes are not attributed to an agent. */
export type CommandGuard = <T>(kind: 'check' | 'setup', run: () => Promise<T>) => Promise<T>;

export function createCommonMethods(
  context: WorkspaceContext,
  { shadowIndex, setupCache, runExclusive }: Pick<Worktree, 'shadowIndex' | 'setupCache' | 'runExclusive'>,
  guard: CommandGuard,
): Omit<Directory, 'commit' | 'prepareCommit' | 'snapshot' | 'reportUncommitted' | 'describeChanges'> {
  const { launcher, homes, withServices, subdirectory } = context;
  const path = join(shadowIndex.root, subdirectory);
  const marathonDirectory = openMarathonDirectory(shadowIndex.root, subdirectory);

  async function runShell(command: string, home: Home, options: CommandOptions): Promise<CommandResult> {
    await waitForHistory(context, options.signal);
    return withServices(() => runCommand(launcher, { command, cwd: path, home }, options));
  }

  return {
    path,
    run: (command, options) => guard('check', () => runShell(command, homes.getCheckHome(shadowIndex.root), options)),
    async runSetup(commands, options, isForAgent = false) {
      if (commands.length === 0) return undefined;
      const cacheKey = JSON.stringify([commands, await runExclusive(shadowIndex.hashLockfiles)]);
      let failure: (CommandResult & { command: string }) | undefined;
      const runCommands = (home: Home): Promise<boolean> =>
        guard('setup', async () => {
          setupCache.passedKey = undefined;
          for (const command of commands) {
            const result = await runShell(command, home, options);
            if (result.exitCode === 0) continue;
            failure = { ...result, command };
            return false;
          }
          setupCache.passedKey = cacheKey;
          return true;
        });
      if (setupCache.passedKey !== cacheKey) await homes.prepareCheckHome(shadowIndex.root, cacheKey, runCommands);
      if (isForAgent && !failure) await homes.updateAgentHome(shadowIndex.root, cacheKey, runCommands);
      return failure;
    },
    async readHandoff() {
      const file = marathonDirectory.read('handoff.md');
      const text = new TextDecoder().decode(file?.content);
      return file && text.trim() ? { text, fileVersion: file.fileVersion } : undefined;
    },
    writeFile: async (name, content) =>
      content === undefined ? marathonDirectory.remove(name) : marathonDirectory.write(name, content),
    async hasFile(name) {
      const relativePath = relative(shadowIndex.root, isAbsolute(name) ? name : join(path, name));
      if (
        relativePath === '' ||
        isAbsolute(relativePath) ||
        relativePath.split(sep)[0] === '..' ||
        relativePath.includes('\0')
      )
        return false;
      const stats = statInside(shadowIndex.root, relativePath.replaceAll(sep, '/'));
      return stats?.isFile() === true && stats.size > 0n;
    },
  };
}

/** Returns the text of `message` for a commit that changes the tree `from` to the tree `to`. */
export async function resolveCommitMessage(
  repository: Repository,
  message: CommitMessage,
  from: string,
  to: string,
): Promise<string> {
  return typeof message === 'string' ? message : message(() => describeChanges(repository, from, to));
}

export async function describeChanges(repository: Repository, from: string, to: string): Promise<string> {
  return (await readDiffstat(repository, from, to)) || 'No file has changed.';
}
