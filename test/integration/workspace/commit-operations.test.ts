import { expect, test } from '@jest/globals';
import { MAIN_WORKTREE } from '../../../src/workspace/workspace.ts';
import { COMMIT_OPTIONS, createManagedFixture, readOptionalFile } from '../../harness/workspace-fixture.ts';

const LINES = Array.from({ length: 12 }, (_, index) => `line ${index}\n`).join('');
const COMMIT_COMMAND = 'git add -A; git commit -qm';

async function createDivergedBranches(ours: string, theirs: string) {
  const fixture = await createManagedFixture({ 'a.txt': LINES, 'b.txt': 'b\n', 'c.bin': 'c\0' });
  const job = await fixture.startJob();
  job.runAsAgent(ours);
  const head = (await job.directory.commit(COMMIT_OPTIONS)).position.commit;
  const tip = await fixture.pushCommit(theirs);
  return {
    ...fixture,
    ...job,
    head,
    tip,
    replayCommits: () => job.workspace.replay({ from: fixture.startCommit, to: head }, tip),
  };
}

test("replays only new commits onto a user's push, following renames", async () => {
  const { replayCommits, tip, listSubjects, showFile } = await createDivergedBranches(
    `echo end >> a.txt; ${COMMIT_COMMAND} One; echo same > b.txt; ${COMMIT_COMMAND} Two; echo d > d.txt; ${COMMIT_COMMAND} Three`,
    'git mv a.txt moved.txt; sed -i 1d moved.txt; echo same > b.txt',
  );
  const position = await replayCommits();
  expect(position.conflict).toBeUndefined();
  expect(await listSubjects(tip, position.commit)).toEqual(['One', 'Three']);
  expect(await showFile(position.commit, 'moved.txt')).toBe(`${LINES.replace('line 0\n', '')}end`);
});

test('keeps every commit message when a replay conflict is resolved', async () => {
  const { replayCommits, tip, workspace, runAsAgent, path, repository, listFiles } = await createDivergedBranches(
    `echo d > d.txt; ${COMMIT_COMMAND} One; echo ours > b.txt; ${COMMIT_COMMAND} Two; echo e > e.txt; ${COMMIT_COMMAND} Three`,
    'echo theirs > b.txt',
  );
  const position = await replayCommits();
  expect(position).toMatchObject({ commit: tip, conflict: { files: ['b.txt'] } });

  const directory = await workspace.enter(MAIN_WORKTREE, position);
  expect(readOptionalFile(path, 'b.txt')).toBe('<<<<<<< work branch\ntheirs\n=======\nours\n>>>>>>> your work\n');
  expect((await directory.commit(COMMIT_OPTIONS)).position).toMatchObject({
    commit: tip,
    conflict: { files: ['b.txt'] },
  });
  runAsAgent('echo both > b.txt');
  const { commit } = (await directory.commit(COMMIT_OPTIONS)).position;
  expect(await repository.git(['log', '--format=%B', `${tip}..${commit}`])).toBe('Two\n\nThree\n\nOne\n');
  expect(await listFiles(commit)).toEqual(['a.txt', 'b.txt', 'c.bin', 'd.txt', 'e.txt']);
});

test.each([
  ['we delete what they edit', 'rm b.txt', 'echo theirs > b.txt', 'b.txt', 'theirs'],
  ['they delete what we edit', 'echo ours > b.txt', 'rm b.txt', 'b.txt', 'ours'],
  [
    'both edit a binary file',
    String.raw`printf 'ours\0' > c.bin`,
    String.raw`printf 'theirs\0' > c.bin`,
    'c.bin',
    'theirs\0',
  ],
  ['our directory is their file', 'mkdir x; echo ours > x/in', 'echo theirs > x', 'x/in', 'ours'],
  ['our file is their directory', 'echo ours > x', 'mkdir x; echo theirs > x/in', 'x/in', 'theirs'],
  ['both rename a file', 'mv b.txt ours.txt', 'mv b.txt theirs.txt', 'theirs.txt', 'b'],
])('keeps the content of a conflict without markers when %s', async (_, ours, theirs, file, content) => {
  const { replayCommits, showFile, repository } = await createDivergedBranches(ours, theirs);
  const position = await replayCommits();
  expect(position.conflict?.files.length).toBeGreaterThan(0);
  expect(await showFile(position.unfinished, file)).toBe(content);
  if (file !== 'x/in') return;
  expect(await repository.git(['grep', '-h', '-E', 'ours|theirs', position.unfinished])).toMatch(
    /ours\ntheirs|theirs\nours/,
  );
});

test('merges the base unfiltered, and leaves a conflict to an agent', async () => {
  const baseScript = 'mkdir -p .github/workflows; echo on > .github/workflows/ci.yml; echo more >> a.txt';
  const { workspace, head, tip, pushCommit, runAsAgent, repository, showFile } = await createDivergedBranches(
    'echo ours > b.txt',
    baseScript,
  );
  const { commit: cleanMerge } = await workspace.merge(head, tip);
  expect(await repository.git(['log', '-1', '--format=%P', cleanMerge])).toBe(`${head} ${tip}`);
  expect(await workspace.merge(cleanMerge, tip)).toEqual({ commit: cleanMerge });

  const movedBase = await pushCommit('echo theirs > b.txt');
  const position = await workspace.merge(head, movedBase);
  expect(position).toMatchObject({ commit: head, conflict: { files: ['b.txt'], merging: movedBase } });
  const directory = await workspace.enter(MAIN_WORKTREE, position);
  runAsAgent(`echo both > b.txt; ${COMMIT_COMMAND} 'Merge main'; echo after > after.txt`);
  const merged = await directory.commit({ ...COMMIT_OPTIONS, protect: ['a.txt'] });

  expect(merged).toMatchObject({ withheld: [], undone: [] });
  expect(await repository.git(['log', '-1', '--format=%P', `${merged.position.commit}~`])).toBe(`${head} ${movedBase}`);
  expect(await showFile(merged.position.commit, 'a.txt')).toBe(`${LINES}more`);
});

test("does not revert the base's changes when the agent abandons a merge", async () => {
  const { workspace, head, tip, runAsAgent } = await createDivergedBranches(
    'echo ours > b.txt',
    'echo theirs | tee b.txt > new.txt',
  );
  const directory = await workspace.enter(MAIN_WORKTREE, await workspace.merge(head, tip));
  runAsAgent('git reset -q --hard');
  expect((await directory.commit(COMMIT_OPTIONS)).position).toEqual({ commit: head });
});

test('truncates the text of a large diff', async () => {
  const { workspace, startCommit, head } = await createDivergedBranches('seq 200000 > long.txt', 'rm b.txt');
  expect(await workspace.getDiffSize(startCommit, head)).toEqual({ files: 1, added: 200_000, removed: 0 });
  expect(await workspace.getDiffText(startCommit, head)).toMatch(/^ long.txt \| 200000[\s\S]*\n\[\d+ bytes cut\]\n$/);
});

test('returns no diff text when the start commit does not exist', async () => {
  const { startJob, startCommit } = await createManagedFixture();
  const { workspace } = await startJob();
  expect(await workspace.getDiffText('1'.repeat(40), startCommit)).toBeUndefined();
});
