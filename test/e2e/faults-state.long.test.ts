import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import { createUserActor } from '../harness/github/access.ts';
import type { Harness } from '../harness/harness.ts';
import { callShell, callWriteFile, reportComplete, scriptLegs, writeHandoff } from '../harness/model/index.ts';

const STATE_REF = 'refs/marathon/runs/1';
const JOURNAL_PATH = 'journal/0000.jsonl';

function rewriteJournal(harness: Harness, transform: (text: string) => string) {
  const commit = harness.maintainer.rewriteBranch('scratch', (clone) => {
    clone.git('reset', '--hard', harness.runGit('rev-parse', STATE_REF));
    clone.commit('Change the journal', { [JOURNAL_PATH]: transform(harness.readFile(JOURNAL_PATH, STATE_REF) ?? '') });
  });
  harness.github.updateRef(createUserActor('maintainer'), STATE_REF, commit);
  return commit;
}

e2eTest(
  'rejects a newer or corrupt journal without modifying the state ref',
  { with: { gate: 'off' } },
  async (harness) => {
    harness.github.faults.add({ on: /dispatches/, kind: 'lost' });
    harness.requestTask('/marathon Do it');
    await harness.waitUntilIdle();

    const corruptions: Array<[(text: string) => string, string]> = [
      [(text) => text.replace('"format":2', '"format":99'), 'written by a newer Marathon'],
      [(text) => `${text.replace('"format":99', '"format":2')}{"type":"leg-en`, 'damaged at line 3'],
    ];
    for (const [transform, message] of corruptions) {
      const commit = rewriteJournal(harness, transform);
      await fetch(`${harness.github.apiUrl}/repos/example/project/actions/workflows/marathon.yml/dispatches`, {
        method: 'POST',
        headers: { authorization: `Bearer ${harness.issueToken()}` },
        body: JSON.stringify({ ref: 'main', inputs: { run: '1' } }),
      });
      await harness.waitUntilIdle({ mayFail: true });
      expect(harness.getComments(2).at(-1).body).toContain(message);
      expect(harness.runGit('rev-parse', STATE_REF)).toBe(commit);
    }
    expect(harness.relayJobs.map(({ conclusion }) => conclusion)).toEqual(['failure', 'failure']);
    expect(harness.model.requests).toEqual([]);
  },
);

e2eTest(
  'completes over three jobs with cached notes but no cached logs, despite a corrupt cache entry and a lost dispatch',
  { with: { gate: 'off', 'job-minutes': 60 } },
  async (harness) => {
    const handOffNearDeadline = () => {
      harness.advanceClock(55 * 60_000);
      return writeHandoff();
    };
    const waitForNotesScript = 'for i in $(seq 300); do test -f .marathon/notes.md && break; sleep 0.1; done';
    harness.model.script = scriptLegs(
      [callShell('echo remember > .marathon/notes.md; echo output > .marathon/test.log; touch a'), handOffNearDeadline],
      [
        callShell(`${waitForNotesScript}; cat .marathon/notes.md .marathon/test.log > seen`),
        () => {
          harness.server.cache.mode = 'damaged';
          return handOffNearDeadline();
        },
      ],
      [callWriteFile('c', '3'), reportComplete()],
    );
    harness.github.faults.add({ on: /dispatches/, kind: 'lost', after: 1 });
    harness.requestTask('/marathon Take three jobs');
    await harness.waitUntilIdle();

    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '3' });
    expect(harness.readJournal().filter(({ type }) => type === 'job-started')).toHaveLength(3);
    expect(harness.readFile('seen')).toBe('remember\n');
  },
);
