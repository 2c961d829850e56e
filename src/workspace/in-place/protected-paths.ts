// Enforces `protect` in the user's directory, where a change may be the user's own.
import { join } from 'node:path';
import {
  type GitPath,
  listChanges,
  listParentDirectories,
  splitRecords,
  toRevertEntries,
  toText,
  updateTree,
} from '../../git/trees.ts';
import { writeInside } from '../../system/nofollow-fs.ts';
import { hasGlobCharacters, resolveRealPath } from '../../system/paths.ts';
import { readTextIfExists } from '../../system/text-file.ts';
import type { WorkspaceContext } from '../context.ts';
import { createGlobMatcher, isUnderAny } from '../filter/paths.ts';
import { openMarathonDirectory } from '../marathon-directory.ts';
import type { ShadowIndex } from '../worktree/shadow-index.ts';
import { switchTreeKeepingModes } from './file-modes.ts';

/** Each read-only path is one mount of every launch. Changes to any further paths are reverted instead. */
const MAX_READ_ONLY_PATHS = 200;
const REFERENCE_FILE = 'protect-reference.json';

/** What a later change is compared with. It is stored, so that it outlasts a killed process. */
interface Reference {
  /** The tree when an agent last got the directory. Its differences from the commit are the user's edits. */
  tree: string;
  /** The paths that no agent could write since then. */
  readOnlyPaths: GitPath[];
}

export class ProtectedPaths {
  readonly #context: WorkspaceContext;
  readonly #shadowIndex: ShadowIndex;
  #reference: Reference | undefined;
  /** Whether `#reference` is that of a killed process, whose agent's changes have not been examined. */
  #isInherited = false;
  #isActive = false;
  #readOnlyPaths: GitPath[] = [];

  constructor(context: WorkspaceContext, shadowIndex: ShadowIndex) {
    this.#context = context;
    this.#shadowIndex = shadowIndex;
  }

  /** Compares the next leg's result with the files that an interrupted leg of an earlier process started from. */
  resumeInterruptedLeg(): void {
    const text = readTextIfExists(join(this.#shadowIndex.gitDirectory, REFERENCE_FILE));
    if (text) [this.#reference, this.#isInherited] = [JSON.parse(text), true];
  }

  /** Sets the job's `globs`. In a sandbox, returns the absolute paths that the caller must mount read-only. */
  async configure(globs: readonly string[]): Promise<string[]> {
    this.#isActive = globs.length > 0;
    if (!this.#isActive || !this.#context.launcher.sandboxed) return [];
    const { root, git } = this.#shadowIndex;
    const isProtected = createGlobMatcher(globs, this.#context.subdirectory);
    const files = splitRecords(await git(['ls-files', '-z']));
    const mixedDirectories = new Set(files.filter((path) => !isProtected(toText(path))).flatMap(listParentDirectories));
    const isWhollyProtected = (directory: GitPath): boolean =>
      !mixedDirectories.has(directory) && isProtected(`${toText(directory)}/any-new-file`);
    const toCoveringPath = (path: GitPath): GitPath =>
      listParentDirectories(path)
        .toSorted((a, b) => a.length - b.length)
        .find(isWhollyProtected) ?? path;
    const toAbsolutePath = (path: GitPath): string => join(root, toText(path));
    // A mount follows a symlink, so it would protect and expose the target instead.
    this.#readOnlyPaths = [...new Set(files.filter((path) => isProtected(toText(path))).map(toCoveringPath))]
      .filter((path) => resolveRealPath(toAbsolutePath(path)) === toAbsolutePath(path))
      // Codex's sandbox, which enforces these paths on macOS, takes such a name for a glob.
      .filter((path) => process.platform === 'linux' || !hasGlobCharacters(path))
      .slice(0, MAX_READ_ONLY_PATHS);
    return this.#readOnlyPaths.map(toAbsolutePath);
  }

  /** Accepts the directory's current files as the user's. Call it before an agent gets the directory. */
  async acceptCurrentFiles(stageFiles: () => Promise<string>): Promise<void> {
    if (this.#isInherited || (this.#reference && !this.#isActive)) return;
    this.#storeReference(await stageFiles());
  }

  /** Reverts the changes to `globs` that an agent may have made, and saves each under `.marathon/undone/`. */
  async revertChanges(diskTree: string, globs: readonly string[]): Promise<GitPath[]> {
    const { repository, subdirectory } = this.#context;
    const { tree = diskTree, readOnlyPaths = [] } = this.#reference ?? {};
    this.#isActive ||= globs.length > 0;
    const isProtected = createGlobMatcher(globs, subdirectory);
    const userOnlyPaths = new Set(readOnlyPaths.filter((path) => this.#readOnlyPaths.includes(path)));
    const changes = globs.length > 0 ? await listChanges(repository, tree, diskTree) : [];
    const undone = changes.filter(({ path }) => isProtected(toText(path)) && !isUnderAny(userOnlyPaths, path));
    for (const { path, after } of undone) {
      if (!after) continue;
      const content = await repository.gitBytes(['cat-file', 'blob', after.id]);
      openMarathonDirectory(this.#shadowIndex.root, subdirectory).write(
        `undone/${after.id.slice(0, 8)}/${toText(path)}`,
        content,
      );
    }
    const revertedTree = undone.length > 0 ? await updateTree(repository, diskTree, toRevertEntries(undone)) : diskTree;
    await switchTreeKeepingModes(repository, this.#shadowIndex, revertedTree);
    this.#isInherited = false;
    this.#storeReference(revertedTree);
    return undone.map(({ path }) => path);
  }

  #storeReference(tree: string): void {
    this.#reference = { tree, readOnlyPaths: this.#readOnlyPaths };
    writeInside(this.#shadowIndex.gitDirectory, REFERENCE_FILE, JSON.stringify(this.#reference));
  }
}
