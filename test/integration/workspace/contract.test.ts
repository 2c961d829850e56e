// The behavior that the engine relies on, for both the real workspace and the simulation's.
import { beforeEach, describe, expect, test } from '@jest/globals';
import { type Directory, MAIN_WORKTREE, type Workspace } from '../../../src/workspace/workspace.ts';
import { COMMIT_OPTIONS, createManagedFixture, readOptionalFile } from '../../harness/workspace-fixture.ts';
import { writeFiles } from '../../harness/write-files.ts';
import { MemoryClone, MemoryGit } from '../../simulation/git.ts';
import { MemoryWorkspace } from '../../simulation/workspace.ts';

const INITIAL_FILES = { 'a.txt': 'one\n', '.gitignore': 'lib/\n' };

async function createRealSubject() {
  const { startJob, startCommit } = await createManagedFixture(INITIAL_FILES);
  return {
    workspace: (await startJob()).workspace,
    start: startCommit,
    write: (directory, files) => writeFiles(directory.path, files),
    read: (directory, path) => readOptionalFile(directory.path, path),
  };
}

async function createSimulatedSubject() {
  const clone = new MemoryClone(new MemoryGit());
  return {
    workspace: new MemoryWorkspace(clone, { sleep: async () => {} }, {}),
    start: clone.commit([], new Map(Object.entries(INITIAL_FILES))),
    write(directory, files) {
      for (const [path, content] of Object.entries(files))
        (path.startsWith('lib/') ? directory.ignoredFiles : directory.files).set(path, content);
    },
    read: (directory, path) => directory.files.get(path),
  };
}

describe.each([
  ['real', createRealSubject],
  ['simulated', createSimulatedSubject],
])('the %s workspace', (_, createSubject) => {
  let workspace: Workspace;
  let directory: Directory;
  let start: string;
  let write: (directory: Directory, files: Record<string, string>) => void;
  let read: (directory: Directory, path: string) => string | undefined;
  beforeEach(async () => {
    ({ workspace, start, write, read } = await createSubject());
    directory = await workspace.enter(MAIN_WORKTREE, { commit: start });
  });

  const readCommitted = (commit: string, path: string) =>
    workspace.withTemporaryCopy(commit, async (copy) => read(copy, path));
  async function commitOnStart(files: Record<string, string>) {
    write(await workspace.enter(MAIN_WORKTREE, { commit: start }), files);
    return (await directory.commit(COMMIT_OPTIONS)).position.commit;
  }

  test('keeps its position when nothing has changed', async () => {
    expect(await directory.snapshot()).toEqual({ commit: start });
    expect(await directory.commit(COMMIT_OPTIONS)).toMatchObject({ position: { commit: start }, diff: { files: 0 } });
  });

  test('commits new and edited files', async () => {
    const commit = await commitOnStart({ 'a.txt': 'two\n', 'b.txt': 'b\n' });
    expect(await workspace.getDiffSize(start, commit)).toMatchObject({ files: 2 });
    expect(await readCommitted(commit, 'a.txt')).toBe('two\n');
  });

  test('carries unfinished work to another worktree in a snapshot', async () => {
    write(directory, { 'b.txt': 'b\n' });
    const snapshot = await directory.snapshot();
    expect(snapshot).toEqual({ commit: start, unfinished: expect.any(String) });
    expect(await directory.snapshot()).toEqual(snapshot);
    expect(read(await workspace.enter('worker-1', snapshot), 'b.txt')).toBe('b\n');
  });

  test('discards edits when it enters a position', async () => {
    write(directory, { 'a.txt': 'two\n' });
    expect(read(await workspace.enter(MAIN_WORKTREE, { commit: start }), 'a.txt')).toBe('one\n');
  });

  test('isolates a temporary copy from the main worktree', async () => {
    await workspace.withTemporaryCopy(start, async (copy) => write(copy, { 'a.txt': 'copy\n' }));
    expect(read(directory, 'a.txt')).toBe('one\n');
  });

  test('replays commits onto another head', async () => {
    const [to, onto] = [await commitOnStart({ 'b.txt': 'b\n' }), await commitOnStart({ 'c.txt': 'c\n' })];
    const position = await workspace.replay({ from: start, to }, onto);
    expect(position.conflict).toBeUndefined();
    expect(await workspace.getDiffSize(start, position.commit)).toMatchObject({ files: 2 });
  });

  test('commits nothing until a replay conflict is resolved', async () => {
    const [to, onto] = [await commitOnStart({ 'a.txt': 'ours\n' }), await commitOnStart({ 'a.txt': 'theirs\n' })];
    await workspace.enter(MAIN_WORKTREE, await workspace.replay({ from: start, to }, onto));
    expect((await directory.commit(COMMIT_OPTIONS)).position).toMatchObject({
      commit: onto,
      conflict: { files: ['a.txt'] },
    });
    write(directory, { 'a.txt': 'both\n' });
    expect(await readCommitted((await directory.commit(COMMIT_OPTIONS)).position.commit, 'a.txt')).toBe('both\n');
  });

  test('merges a base that does not conflict', async () => {
    const [head, base] = [await commitOnStart({ 'a.txt': 'ours\n' }), await commitOnStart({ 'b.txt': 'b\n' })];
    const { commit } = await workspace.merge(head, base);
    expect(await workspace.getDiffSize(start, commit)).toMatchObject({ files: 2 });
    expect(await workspace.merge(commit, base)).toEqual({ commit });
  });

  test('leaves the merge of a conflicting base unfinished', async () => {
    const [head, base] = [await commitOnStart({ 'a.txt': 'ours\n' }), await commitOnStart({ 'a.txt': 'theirs\n' })];
    expect(await workspace.merge(head, base)).toMatchObject({
      commit: head,
      conflict: { files: ['a.txt'], merging: base },
    });
  });

  test('removes a withheld path from the commits', async () => {
    const to = await commitOnStart({ 'b.txt': 'b\n', 'c.txt': 'c\n' });
    const { commit, withheld } = await workspace.withhold({ from: start, to }, [{ path: 'b.txt', reason: 'rejected' }]);
    expect(withheld).toEqual([{ path: 'b.txt', reason: 'rejected', patch: expect.any(String) }]);
    expect(await workspace.getDiffSize(start, commit)).toMatchObject({ files: 1 });
  });

  test('reports an ignored file once, instead of committing it', async () => {
    expect(await commitOnStart({ 'lib/x.js': 'x\n' })).toBe(start);
    const report = () => directory.reportUncommitted({ recorded: [], includeUpdates: true });
    expect((await report()).changes).toMatchObject([
      { path: 'lib/x.js', reason: 'ignored', patch: expect.any(String) },
    ]);
    expect((await report()).changes).toEqual([]);
  });

  test('gives a handoff a new version on each write', async () => {
    await directory.writeFile('handoff.md', 'Notes');
    const { fileVersion } = await directory.readHandoff();
    await directory.writeFile('handoff.md', 'Notes');
    expect(await directory.readHandoff()).toEqual({
      text: 'Notes',
      fileVersion: expect.not.stringMatching(`^${fileVersion}$`),
    });
  });
});
