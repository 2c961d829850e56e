// The files of a working copy: a tree and the dependencies of a source worktree. An update writes only what differs.
import { mkdirSync, realpathSync } from 'node:fs';
import { readdir, rename } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { listChanges, toGitPath, toText } from '../../git/trees.ts';
import { removeRecursively } from '../../system/remove.ts';
import type { WorkspaceContext } from '../context.ts';
import { isMarathonPath } from '../filter/paths.ts';
import type { CommitLayout } from '../worktree/commit-layout.ts';
import { getShadowIndexDirectory, openShadowIndex, type ShadowIndex } from '../worktree/shadow-index.ts';
import type { Worktree } from '../worktree/worktree.ts';
import { type CopyOptions, listCopyItems } from './dependencies.ts';
import { copyMissingFiles, type MirrorRecord, planMirror, removeOutdatedFiles } from './dependency-mirror.ts';
import { type DirectoryStates, readDirectoryStates, removeChangedFiles } from './pristine-files.ts';

export interface CheckoutContent extends CopyOptions {
  tree: string;
  layout: CommitLayout;
  source: Worktree | undefined;
}

/** Exceeds the timestamp resolution of common file systems. */
const MTIME_MARGIN_MS = 2000;

async function listPathsToCopy({ source, layout }: CheckoutContent): Promise<string[]> {
  const ignoredPaths = (await source?.runExclusive(source.shadowIndex.listIgnored)) ?? [];
  const untrackedFiles = source?.generatedFiles.listFilesToCopy().filter(({ tracked }) => !tracked) ?? [];
  return [...ignoredPaths, ...untrackedFiles.map(({ path }) => path), ...layout.submodulePaths]
    .filter((path) => !isMarathonPath(path))
    .map(toText);
}

export class Checkout {
  shadowIndex: ShadowIndex;
  /** The content of the last update. */
  content: CheckoutContent | undefined;
  readonly #context: WorkspaceContext;
  /** Copied files are older than every tracked file, so that build output of another revision counts as outdated. */
  readonly #maxMtime = new Date(Date.now() - MTIME_MARGIN_MS);
  #mirrorRecord: MirrorRecord = new Map();
  #pristineStates: DirectoryStates = new Map();

  static async create(context: WorkspaceContext, name: string): Promise<Checkout> {
    const gitDirectory = getShadowIndexDirectory(context.repository, name);
    await removeRecursively(gitDirectory);
    // Keep the base name, because some tools derive the project name from it.
    const root = join(context.copiesDir, name, basename(context.mainRoot));
    mkdirSync(root, { recursive: true });
    return new Checkout(context, openShadowIndex(context, gitDirectory, realpathSync(root)));
  }

  private constructor(context: WorkspaceContext, shadowIndex: ShadowIndex) {
    this.#context = context;
    this.shadowIndex = shadowIndex;
  }

  /** Call it only while no agent or command has had access since the creation or the last `removeChanges`. */
  async update(
    content: CheckoutContent,
    signal: AbortSignal,
  ): Promise<{ hasCopiedFiles: boolean; isFullyCopied: boolean }> {
    const { root } = this.shadowIndex;
    const sourceRoot = content.source?.shadowIndex.root ?? this.#context.mainRoot;
    const [paths] = await Promise.all([listPathsToCopy(content), this.#requireSameAttributes(content.tree)]);
    const { items, isComplete } = await listCopyItems(sourceRoot, paths, content);
    const plan = await planMirror(sourceRoot, root, items);
    await removeOutdatedFiles(plan, this.#mirrorRecord);
    signal.throwIfAborted();
    await this.shadowIndex.checkOut(content.tree);
    await copyMissingFiles(plan, { maxMtime: this.#maxMtime, signal });
    this.content = content;
    this.#mirrorRecord = plan.record;
    return { hasCopiedFiles: items.length > 0, isFullyCopied: isComplete };
  }

  /** Git does not convert an unchanged file again when its attributes, such as `eol`, change. */
  async #requireSameAttributes(tree: string): Promise<void> {
    const changes = await listChanges(this.#context.repository, this.content?.tree ?? tree, tree);
    if (changes.some(({ path }) => path.endsWith('.gitattributes')))
      throw new Error(`The checkout cannot be updated to ${tree}, which has other attributes.`);
  }

  /** Records the current files as those that `removeChanges` may keep. The condition of `update` applies. */
  async recordPristineState(): Promise<void> {
    this.#pristineStates = await readDirectoryStates(this.shadowIndex.root);
  }

  /** Moves to the new directory `name`, so that nothing stored under the old path, such as a tool's cache, applies. */
  async move(name: string): Promise<void> {
    const { root: oldRoot, gitDirectory } = this.shadowIndex;
    const root = join(dirname(dirname(oldRoot)), name, basename(oldRoot));
    await rename(dirname(oldRoot), dirname(root));
    this.shadowIndex = openShadowIndex(this.#context, gitDirectory, root);
  }

  /** Removes all that was written since `recordPristineState`, `.git` included, and what was put beside the root. */
  async removeChanges(): Promise<void> {
    const { root, gitDirectory } = this.shadowIndex;
    const siblings = (await readdir(dirname(root))).filter((name) => name !== basename(root));
    for (const name of siblings) await removeRecursively(join(dirname(root), name));
    await removeRecursively(join(gitDirectory, 'submodules'));
    await removeChangedFiles(root, this.#pristineStates, toGitPath(`/${this.#context.subdirectory}`));
  }

  /** Never rejects: a failed cleanup must not fail the work done in the copy. */
  async remove(): Promise<void> {
    const { root, gitDirectory } = this.shadowIndex;
    await Promise.allSettled([removeRecursively(dirname(root)), removeRecursively(gitDirectory)]);
  }
}
