// In-memory git: one commit store, GitHub's refs, and the commits that each clone has fetched.
import type { GitStore } from '../harness/github/ports.ts';

export type Tree = ReadonlyMap<string, string>;

export const CONFLICT_MARKER = '<<<<<<<';

export function getChangedPaths(before: Tree, after: Tree) {
  return [...new Set([...before.keys(), ...after.keys()])].filter((path) => before.get(path) !== after.get(path));
}

/** Three-way merge: applies the changes from `base` to `ours` onto `theirs`. */
export function mergeTrees(base: Tree, ours: Tree, theirs: Tree) {
  const tree = new Map(theirs);
  const conflicts: string[] = [];
  for (const path of getChangedPaths(base, ours)) {
    const [ourContent, theirContent] = [ours.get(path), theirs.get(path)];
    if (theirContent !== base.get(path) && theirContent !== ourContent) {
      conflicts.push(path);
      tree.set(path, `${CONFLICT_MARKER} ${theirContent} ${ourContent}`);
    } else if (ourContent === undefined) tree.delete(path);
    else tree.set(path, ourContent);
  }
  return { tree, conflicts };
}

export class MemoryGit implements GitStore {
  #commits = new Map<string, { parents: string[]; tree: Tree; message: string }>();
  #refs = new Map<string, string>();

  commit(parents: string[], tree: Tree, message = 'Change') {
    const id = (this.#commits.size + 1).toString(16).padStart(7, '0').padEnd(40, 'c');
    this.#commits.set(id, { parents, tree: new Map(tree), message });
    return id;
  }

  getTree(commit: string | undefined): Tree {
    return this.#commits.get(commit ?? '')?.tree ?? new Map();
  }

  getParents(commit: string) {
    return this.#commits.get(commit)?.parents ?? [];
  }

  /** Returns `commit` and its ancestors, nearest first. */
  getAncestors(commit: string) {
    const ancestors = new Set([commit]);
    for (const ancestor of ancestors) for (const parent of this.getParents(ancestor)) ancestors.add(parent);
    return ancestors;
  }

  findMergeBase(a: string, b: string) {
    const shared = this.getAncestors(b);
    // Commit ids increase monotonically, so the greatest is the latest.
    return [...this.getAncestors(a)]
      .filter((commit) => shared.has(commit))
      .sort()
      .at(-1);
  }

  listRefs() {
    return this.#refs;
  }

  setRef(ref: string, commit: string | undefined) {
    if (commit) this.#refs.set(ref, commit);
    else this.#refs.delete(ref);
  }

  readFile(commit: string, path: string) {
    return this.getTree(commit).get(path);
  }

  listFiles(commit: string, directory: string) {
    return [...this.getTree(commit).keys()].filter((path) => directory === '' || path.startsWith(`${directory}/`));
  }

  listCommitsBetween(base: string, head: string) {
    const baseAncestors = this.getAncestors(base);
    const commits = [...this.getAncestors(head)].filter((commit) => !baseAncestors.has(commit)).reverse();
    return commits.map((sha) => ({ sha, message: this.#commits.get(sha)?.message ?? '' }));
  }

  merge(base: string, head: string) {
    const { tree, conflicts } = mergeTrees(
      this.getTree(this.findMergeBase(base, head)),
      this.getTree(head),
      this.getTree(base),
    );
    return conflicts.length > 0 ? undefined : this.commit([base, head], tree);
  }
}

/** One runner's clone. Reading a commit that it has not fetched throws, as in git. */
export class MemoryClone {
  readonly git: MemoryGit;
  #fetchedCommits = new Set<string>();

  constructor(git: MemoryGit) {
    this.git = git;
  }

  has(commit: string) {
    return this.#fetchedCommits.has(commit);
  }

  receive(commit: string, depth: 'tip' | 'history' = 'history') {
    for (const received of depth === 'tip' ? [commit] : this.git.getAncestors(commit))
      this.#fetchedCommits.add(received);
  }

  getTree(commit: string) {
    if (!this.has(commit)) throw new Error(`bad object ${commit}`);
    return this.git.getTree(commit);
  }

  commit(parents: string[], tree: Tree, message?: string) {
    for (const parent of parents) this.getTree(parent);
    const id = this.git.commit(parents, tree, message);
    this.#fetchedCommits.add(id);
    return id;
  }
}
