import { relative, sep } from 'node:path';
import type { Repository } from '../../git/repository.ts';
import { type GitPath, splitRecords, toText } from '../../git/trees.ts';
import { writeInside } from '../../system/nofollow-fs.ts';
import { createWorkspaceContext } from '../context.ts';
import { createWorkspace, type HostWorkspace } from '../create-workspace.ts';
import type { WorkspaceOptions } from '../options.ts';
import { listIgnoredFiles } from '../uncommitted/ignored-files.ts';
import { MAIN_WORKTREE } from '../workspace.ts';
import { readCommitLayout } from '../worktree/commit-layout.ts';
import { writeExcludes } from '../worktree/excludes.ts';
import { getShadowIndexDirectory, openShadowIndex } from '../worktree/shadow-index.ts';
import type { Worktree } from '../worktree/worktree.ts';
import { openBaseline } from './baseline.ts';
import { EditTracker, type EditTracking, type Writer } from './edit-tracker.ts';
import { switchTreeKeepingModes } from './file-modes.ts';
import { createInPlaceWorktree, stageDirectory } from './in-place-worktree.ts';
import { enterRecordedCopy } from './orphaned-copies.ts';
import { ProtectedPaths } from './protected-paths.ts';
import { withReadOnlyPaths } from './read-only-paths.ts';
import { buildRestoreCommand, inspectUserRepository } from './user-repository.ts';

/** A directory with more ignored files is listed as one path. */
const MAX_IGNORED_FILES_PER_DIRECTORY = 20_000;

/** Every path is relative to `root`. */
export interface DirectoryListing {
  root: string;
  /** The files of the baseline. */
  files: string[];
  /** Ignored files other than dependencies and build output. A path that ends in `/` is a very large directory. */
  ignoredPaths: string[];
}

/** A workspace whose main worktree is the user's own directory. */
export interface InPlaceWorkspace extends HostWorkspace {
  readonly repository: Repository;
  /** The directory that the paths of a tree are relative to. */
  readonly root: string;
  /** Returns the tree of the directory as it is now, with the ignored files in `alsoIfPresent`. */
  stageTree(alsoIfPresent?: readonly GitPath[]): Promise<string>;
  /** Changes the directory from the last staged tree to `tree`. Rejects if that would overwrite a newer edit. */
  switchTree(tree: string): Promise<void>;
  /** The working directory relative to the repository root. */
  readonly subdirectory: string;
  /** Commits the current files as the baseline of a new run. Call it before the main worktree is entered. */
  recordBaseline(): Promise<string>;
  /** Call it after `recordBaseline`. */
  listDirectory(): Promise<DirectoryListing>;
  /** Sets the job's `protect` globs, before the main worktree is entered. */
  protectPaths(globs: readonly string[], options: { hasInterruptedLeg: boolean }): Promise<void>;
  /** Starts to log the user's edits. Call it before the main worktree is entered. */
  trackEdits(tracking: EditTracking): void;
  /** Announces a tool call that may write to the directory. Returns the function to call when it has ended. */
  addWriter(writer: Writer): () => void;
  /** Attributes the changes since the last scan to the user or the run. */
  scanEdits(): Promise<void>;
  /** Returns the checked-out branch, or `undefined` for a detached HEAD and outside a repository. */
  readBranch(): Promise<string | undefined>;
  /** Returns a shell command that restores the directory to `commit`. */
  getRestoreCommand(commit: string): Promise<string>;
}

export async function createInPlaceWorkspace(options: WorkspaceOptions): Promise<InPlaceWorkspace> {
  const { repository } = options;
  const userRepository = await inspectUserRepository(repository, options.path, options.environment);
  const { root, subdirectory } = userRepository;
  let protectedMounts: string[] = [];
  const launcher = withReadOnlyPaths(options.launcher, userRepository, () => protectedMounts);
  const context = createWorkspaceContext(
    { ...options, launcher },
    { mainRoot: root, subdirectory, publishing: undefined },
  );
  // Marathon's own directories are inside `root` if that is the home directory, for example.
  const internalPaths = [repository.gitDir, options.copiesDir]
    .map((path) => relative(root, path).replaceAll(sep, '/'))
    .filter((path) => !path.startsWith('..'));
  const excludes = [userRepository.excludes, ...internalPaths.map((path) => `/${path}`)];
  writeExcludes(repository, excludes);
  // Disable all content conversion, so that files are restored byte for byte.
  writeInside(repository.gitDir, 'info/attributes', '* -text -filter -ident -working-tree-encoding\n');
  const shadowIndex = openShadowIndex(context, getShadowIndexDirectory(repository, MAIN_WORKTREE), root);
  const baseline = openBaseline(repository, shadowIndex);
  const protectedPaths = new ProtectedPaths(context, shadowIndex);
  const editTracker = new EditTracker(repository, root, subdirectory);
  const worktree = createInPlaceWorktree(context, shadowIndex, baseline.wasIgnored, protectedPaths, editTracker);
  const workspace = createWorkspace(context, async ({ commit }) => {
    writeExcludes(repository, excludes, (await readCommitLayout(repository, commit)).trackedModules);
    return worktree;
  });

  return {
    ...workspace,
    enter(name, position) {
      const enter = (): Promise<Worktree> => workspace.enter(name, position);
      return name === MAIN_WORKTREE ? enter() : enterRecordedCopy(options, name, position, enter);
    },
    subdirectory,
    repository,
    root,
    stageTree: (alsoIfPresent) => worktree.runExclusive(() => stageDirectory(worktree, alsoIfPresent)),
    switchTree: (tree) => worktree.runExclusive(() => switchTreeKeepingModes(repository, shadowIndex, tree)),
    readBranch: userRepository.readBranch,
    trackEdits: (tracking) => editTracker.start(tracking),
    addWriter: (writer) => editTracker.addWriter(writer),
    scanEdits: worktree.scanEdits,
    async protectPaths(globs, { hasInterruptedLeg }) {
      if (hasInterruptedLeg) protectedPaths.resumeInterruptedLeg();
      protectedMounts = await protectedPaths.configure(globs);
    },
    async listDirectory() {
      const [files, ignoredPaths] = await Promise.all([
        shadowIndex.git(['ls-files', '-z']).then(splitRecords),
        listIgnoredFiles(shadowIndex, MAX_IGNORED_FILES_PER_DIRECTORY),
      ]);
      const isUserPath = (path: string): boolean => !internalPaths.some((internal) => path.startsWith(`${internal}/`));
      return { root, files: files.map(toText), ignoredPaths: ignoredPaths.map(toText).filter(isUserPath) };
    },
    async recordBaseline() {
      const [trackedIgnoredFiles] = await Promise.all([
        userRepository.listTrackedIgnoredFiles(),
        shadowIndex.getHead() === undefined && userRepository.importHeadTree(),
      ]);
      return worktree.runExclusive(() => baseline.record(() => stageDirectory(worktree, trackedIgnoredFiles)));
    },
    async getRestoreCommand(commit) {
      // `git restore` removes only indexed files, and a killed leg may have left unindexed ones.
      await worktree.runExclusive(() => stageDirectory(worktree));
      return buildRestoreCommand(shadowIndex.gitDirectory, userRepository, commit);
    },
  };
}
