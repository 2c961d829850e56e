import { join } from 'node:path';
import { expect } from '@jest/globals';
import { openRepository } from '../../../../src/git/repository.ts';
import { createStaticCredential } from '../../../../src/github/api/tokens.ts';
import { createGitRemote } from '../../../../src/github/state/git-remote.ts';
import { StateRef } from '../../../../src/github/state/state-ref.ts';
import { createRun, readRun } from '../../../../src/github/state/stored-run.ts';
import { e2eTest } from '../../../harness/e2e-test.ts';
import { loadStoredRun } from '../../../harness/stored-runs.ts';

e2eTest('the first write to a format 1 run replaces its full and partial segments', {}, async (harness) => {
  const repository = await openRepository({
    gitDir: join(harness.directory, 'job'),
    environment: { PATH: process.env.PATH },
  });
  const remote = createGitRemote(repository, harness.github.webUrl, createStaticCredential(harness.issueToken()));
  const records = loadStoredRun('disputed')
    .journal.trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  const tick = { type: 'tick', at: records.at(-1).at };
  // The decisions that the migration inserts move events into a third segment.
  await createRun(remote, {
    run: '1',
    events: [...records, ...Array(499 - records.length).fill(tick)],
    texts: new Map(),
  });

  const stored = await readRun(remote, '1');
  expect(stored.events.length).toBeGreaterThan(500);
  const ref = new StateRef(remote, stored);
  await ref.write({ events: [tick], comments: undefined });
  await ref.write({ events: [tick], comments: undefined });

  expect(harness.readJournal()).toEqual([...stored.events, tick, tick]);
});
