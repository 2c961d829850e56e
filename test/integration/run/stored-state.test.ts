import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import { readPendingMessages } from '../../../src/local/store/inbox.ts';
import { StoredRun } from '../../../src/local/store/stored-run.ts';
import { parseJournal, serializeJournal } from '../../../src/run/journal/serialization.ts';
import { foldJournal } from '../../../src/run/reducers/fold.ts';
import type { State } from '../../../src/run/state.ts';
import { getFixturePath, loadStoredRun } from '../../harness/stored-runs.ts';
import { buildAllPrompts, renderAllComments, renderAllFiles } from '../../unit/views/all-outputs.ts';

/** The values of `state` that a stored run must keep in every release, independent of the shape of `State`. */
function summarizeState(state: State) {
  const { task } = state;
  return {
    status: state.status,
    head: state.head,
    taskNumber: task.number,
    usd: task.usage.usd,
    activeMs: task.usage.activeMs,
    legsUsed: task.usage.legsUsed,
    legCount: state.legs.length,
    briefs: task.plan.briefs.map(({ id, position }) => ({
      id,
      commit: position?.commit,
      snapshot: position?.unfinished,
    })),
    rounds: task.gate.rounds.map(({ number, commit, verdict }) => ({ number, commit, total: verdict?.total })),
    defects: task.gate.defects.map(({ id, status, title }) => ({ id, status, title })),
    noteIds: task.guidance.notes.map(({ id }) => id),
    receipts: state.commands.map(({ id, effectiveAt }) => ({ id, effectiveAt })),
    postKeys: state.posts.map(({ key }) => key),
  };
}

describe.each(['disputed', 'parallel', 'parked', 'follow-up', 'local-stopped'])('the stored %s run', (name) => {
  const { journal, texts } = loadStoredRun(name);
  const foldStoredRun = () => foldJournal(parseJournal(journal));

  test('folds to the state that its release computed', () => {
    const expected = JSON.parse(readFileSync(getFixturePath(`${name}.state.json`), 'utf8'));
    expect(summarizeState(foldStoredRun())).toEqual(expected);
  });

  test('renders the comments of the snapshot', () => {
    expect(renderAllComments(foldStoredRun())).toMatchSnapshot();
  });

  test('renders the files of the snapshot', async () => {
    expect(await renderAllFiles(foldStoredRun(), texts)).toMatchSnapshot();
  });

  test('builds the prompts of the snapshot', async () => {
    expect(await buildAllPrompts(foldStoredRun(), texts)).toMatchSnapshot();
  });
});

test('opens a run that format 1 damaged with an oversized limit, and ignores that limit', () => {
  expect(foldJournal(parseJournal(loadStoredRun('oversized-limit').journal))).toMatchObject({
    status: 'complete',
    settings: { budget: { legs: 50 } },
    commands: [{ id: 'comment-1013', kind: 'invalid' }],
    posts: [{ key: 'stop-15' }, { key: 'reply-comment-1013' }],
  });
});

describe('a local run of format 1', () => {
  function openLocalRun() {
    const run = new StoredRun(mkdtempSync(join(tmpdir(), 'marathon-migration-')), 1);
    directories.push(run.path);
    writeFileSync(join(run.path, 'journal.jsonl'), loadStoredRun('local-stopped').journal);
    return run;
  }
  const directories: string[] = [];
  afterAll(() => {
    for (const directory of directories) rmSync(directory, { recursive: true });
  });

  test('is stored in the current format by its next write', () => {
    const run = openLocalRun();
    const events = run.readEvents();
    const tick = { type: 'tick', at: events.at(-1).at };
    run.appendEvents([tick]);
    run.appendEvents([tick]);
    expect(readFileSync(join(run.path, 'journal.jsonl'), 'utf8')).toBe(serializeJournal([...events, tick, tick]));
  });

  test('delivers a message that was still in its inbox', () => {
    const run = openLocalRun();
    const message = { words: 'Use tabs', command: { kind: 'words', changes: { mode: 'solo' } }, writtenAt: 1 };
    mkdirSync(join(run.path, 'inbox'));
    writeFileSync(join(run.path, 'inbox/said-1.json'), JSON.stringify(message));
    expect(readPendingMessages(run, foldJournal(run.readEvents()), (text) => text)).toMatchObject([
      { id: 'said-1', text: { excerpt: 'Use tabs' }, command: { kind: 'message', overrides: { mode: 'solo' } } },
    ]);
  });
});
