import type { Overlay } from '../../src/gate/test-integrity/changes.ts';
import type { Position } from '../../src/run/journal/schemas.ts';
import { createMutex } from '../../src/system/mutex.ts';
import type { Directory, Workspace } from '../../src/workspace/workspace.ts';
import { CONFLICT_MARKER, getChangedPaths, type MemoryClone, mergeTrees, type Tree } from './git.ts';
import type { ProcessClock } from './virtual-clock.ts';

export interface Shell {
  /** Simulates `command` on `files`. `commit` is set only if `files` equals that commit's tree. */
  run(command: string, files: Tree, commit: string | undefined): { exitCode: number; output: string };
  getDurationMs(): number;
}

const getDiffSize = (before: Tree, after: Tree) => {
  const files = getChangedPaths(before, after).length;
  return { files, added: files, removed: 0 };
};

export class MemoryDirectory implements Directory {
  files = new Map<string, string>();
  /** Files that commands in this directory see, and that are never committed. */
  ignoredFiles = new Map<string, string>();
  position: Position = { commit: '' };
  path: string;
  #handoff: { text: string; fileVersion: string } | undefined;
  #writeCount = 0;
  #reportedPaths = new Set<string>();
  #workspace: MemoryWorkspace;

  constructor(workspace: MemoryWorkspace, path: string) {
    this.#workspace = workspace;
    this.path = path;
  }

  async run(command: string, { signal }: { signal: AbortSignal }) {
    const { clock, shell, clone } = this.#workspace;
    const ms = shell.getDurationMs();
    await clock.sleep(ms, signal);
    const { commit } = this.position;
    const result = shell.run(
      command,
      new Map([...this.ignoredFiles, ...this.files]),
      getDiffSize(clone.getTree(commit), this.files).files + this.ignoredFiles.size === 0 ? commit : undefined,
    );
    return { ...result, lastLine: result.output, ms };
  }

  async runSetup(_commands: string[], { signal }: { signal: AbortSignal }) {
    await this.#workspace.clock.sleep(200, signal);
    return undefined;
  }

  async commit(options: Parameters<Directory['commit']>[0]) {
    const message = typeof options.message === 'string' ? options.message : await options.message(this.describeChanges);
    const { clone, clock, excluded } = this.#workspace;
    await clock.sleep(40);
    for (const path of excluded) this.files.delete(path);
    const { commit, conflict } = this.position;
    const emptyResult = { withheld: [], cleared: [], undone: [], diff: getDiffSize(this.files, this.files) };
    if (conflict?.files.some((path) => this.files.get(path)?.includes(CONFLICT_MARKER))) {
      return { ...emptyResult, position: await this.snapshot() };
    }
    const diff = getDiffSize(clone.getTree(commit), this.files);
    const parents = conflict?.merging ? [commit, conflict.merging] : [commit];
    this.position = {
      commit: diff.files > 0 || conflict?.merging ? clone.commit(parents, this.files, message) : commit,
    };
    return { ...emptyResult, diff, position: this.position };
  }

  async snapshot() {
    const { clone } = this.#workspace;
    const { commit, unfinished, conflict } = this.position;
    if (getDiffSize(clone.getTree(unfinished ?? commit), this.files).files > 0) {
      this.position = {
        ...this.position,
        unfinished: clone.commit([commit, ...(conflict?.merging ? [conflict.merging] : [])], this.files),
      };
    }
    return this.position;
  }

  async reportUncommitted({ recorded }: Parameters<Directory['reportUncommitted']>[0]) {
    const changes = [...this.ignoredFiles]
      .filter(([path]) => !this.files.has(path) && !this.#reportedPaths.has(path))
      .map(([path, patch]) => ({
        id: path,
        path,
        reason: 'ignored' as const,
        patch,
        patchFile: `uncommitted/${path}.patch`,
      }));
    for (const { path } of changes) this.#reportedPaths.add(path);
    return { changes, resolved: recorded.filter(({ path }) => this.files.has(path)).map(({ id }) => id) };
  }

  describeChanges = async () =>
    getChangedPaths(this.#workspace.clone.getTree(this.position.commit), this.files).join('\n');
  readHandoff = async () => this.#handoff;
  hasFile = async (path: string) => this.files.has(path);

  async writeFile(name: string, content: string | Uint8Array | undefined) {
    if (name !== 'handoff.md') return;
    this.#handoff =
      content === undefined ? undefined : { text: String(content), fileVersion: String(++this.#writeCount) };
  }
}

export class MemoryWorkspace implements Workspace {
  directories = new Map<string, MemoryDirectory>();
  excluded = new Set<string>();
  clone: MemoryClone;
  clock: ProcessClock;
  shell: Shell;
  #copyCount = 0;
  #runExclusive = createMutex();

  constructor(clone: MemoryClone, clock: ProcessClock, shell: Shell) {
    this.clone = clone;
    this.clock = clock;
    this.shell = shell;
  }

  async enter(name: string, position: Position) {
    await this.clock.sleep(10);
    const directory = this.directories.get(name) ?? new MemoryDirectory(this, name);
    this.directories.set(name, directory);
    // An in-place directory keeps the user's edits.
    const keepsFiles = !this.withVerificationCheckout && directory.position.commit === position.commit;
    if (!keepsFiles) directory.files = new Map(this.clone.getTree(position.unfinished ?? position.commit));
    directory.position = position;
    return directory;
  }

  prepareCopies() {}

  async waitForHistory() {}

  async withTemporaryCopy<T>(commit: string, use: (directory: Directory) => Promise<T>) {
    const name = `copy-${++this.#copyCount}`;
    return use(await this.enter(name, { commit })).finally(() => this.directories.delete(name));
  }

  withVerificationCheckout: Workspace['withVerificationCheckout'] = ({ commit }, use) =>
    this.#runExclusive(async () => {
      const directory = await this.enter('verification', { commit });
      const createCopy = async () => {
        const name = `copy-${++this.#copyCount}`;
        return {
          directory: await this.enter(name, { commit }),
          remove: async () => void this.directories.delete(name),
        };
      };
      const listWorkerOnlyPaths = async (name: string) => [...(this.directories.get(name)?.ignoredFiles.keys() ?? [])];
      return use({ directory, createCopy, listWorkerOnlyPaths, listModifiedFiles: async () => [] });
    });

  async trackChanges() {
    const main = this.directories.get('main') as MemoryDirectory;
    const before = new Map(main.files);
    return async () => getChangedPaths(before, main.files);
  }

  async stripCommitBodies(_start: string, head: string) {
    return head;
  }

  findMergeBase = async (commit: string, other: string) => this.clone.git.findMergeBase(commit, other);
  withBaseChanges = async (from: string) => from;

  async replay({ from, to }: { from: string; to: string }, onto: string): Promise<Position> {
    const { clone } = this;
    await this.clock.sleep(30);
    if (from === onto) return { commit: to };
    const { tree, conflicts } = mergeTrees(clone.getTree(from), clone.getTree(to), clone.getTree(onto));
    if (conflicts.length > 0)
      return { commit: onto, unfinished: clone.commit([onto], tree), conflict: { files: conflicts } };
    return { commit: getDiffSize(clone.getTree(onto), tree).files > 0 ? clone.commit([onto], tree) : onto };
  }

  async revert(head: string, target: string) {
    const tree = this.clone.getTree(target);
    return getDiffSize(this.clone.getTree(head), tree).files > 0 ? this.clone.commit([head], tree) : head;
  }

  async merge(head: string, base: string): Promise<Position> {
    const { clone } = this;
    if (clone.git.getAncestors(head).has(base)) return { commit: head };
    const { tree, conflicts } = mergeTrees(
      clone.git.getTree(clone.git.findMergeBase(head, base)),
      clone.getTree(head),
      clone.getTree(base),
    );
    if (conflicts.length === 0) return { commit: clone.commit([head, base], tree) };
    return {
      commit: head,
      unfinished: clone.commit([head, base], tree),
      conflict: { files: conflicts, merging: base },
    };
  }

  async updateBaseMerge({ from, to }: { from: string; to: string }, base: string): Promise<Position | undefined> {
    const { clone } = this;
    const { git } = clone;
    const mergedBase = git.findMergeBase(to, base);
    if (mergedBase === git.findMergeBase(from, base)) return undefined;
    const baseChanges = getChangedPaths(git.getTree(mergedBase), clone.getTree(base));
    if (!baseChanges.some((path) => path.startsWith('.github/workflows/'))) return undefined;
    const { tree, conflicts } = mergeTrees(git.getTree(mergedBase), clone.getTree(to), clone.getTree(base));
    const merge = clone.commit([from, base], tree);
    if (conflicts.length === 0) return { commit: merge };
    return { commit: from, unfinished: merge, conflict: { files: conflicts, merging: base } };
  }

  async withhold({ from, to }: { from: string; to: string }, paths: Parameters<Workspace['withhold']>[1]) {
    const tree = new Map(this.clone.getTree(to));
    for (const { path } of paths) {
      tree.delete(path);
      this.excluded.add(path);
    }
    return {
      commit: this.clone.commit([from], tree),
      withheld: paths.map((entry) => ({ ...entry, patch: 'patch' })),
      cleared: [],
    };
  }

  getDiffSize = async (from: string, to: string) => getDiffSize(this.clone.getTree(from), this.clone.getTree(to));
  getDiffText = async () => 'diff';

  async compareCommits({ start, head }: { start: string; head: string }) {
    const { clone } = this;
    const [original, tree] = [clone.git.getTree(start), clone.getTree(head)];
    const changedPaths = getChangedPaths(original, tree);
    return {
      changes: changedPaths.map((path) => ({ path, before: original.get(path), after: tree.get(path) })),
      originalPaths: [...original.keys()],
      readOriginalFiles: async (paths: string[]) => paths.flatMap((path) => original.get(path) ?? []),
      getDiff: async (paths: string[]) =>
        paths.map((path) => `-${original.get(path) ?? ''}\n+${tree.get(path) ?? ''}\n`).join(''),
      async commitOverlay({ revertedPaths, contents }: Overlay) {
        const files = new Map([...tree, ...contents.map(({ path, text }) => [path, text] as const)]);
        for (const path of revertedPaths) {
          const text = original.get(path);
          if (text === undefined) files.delete(path);
          else files.set(path, text);
        }
        return clone.commit([head], files);
      },
    };
  }
}
