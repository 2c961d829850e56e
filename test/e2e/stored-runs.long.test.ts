import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { getStateDirectory } from '../../src/project-state/state-directory.ts';
import { JOURNAL_FORMAT } from '../../src/run/journal/events.ts';
import { parseJournal, serializeJournal } from '../../src/run/journal/serialization.ts';
import { cliTest } from '../harness/cli-harness.ts';
import { e2eTest } from '../harness/e2e-test.ts';
import type { Harness } from '../harness/harness.ts';
import {
  callShell,
  callWriteFile,
  parseBriefId,
  reportComplete,
  scriptLeg,
  scriptRoles,
} from '../harness/model/index.ts';
import { getFixturePath } from '../harness/stored-runs.ts';

const HOUR_MS = 3_600_000;

const readFixture = (name: string) => JSON.parse(readFileSync(getFixturePath(name), 'utf8'));
const finishingModel = scriptRoles({
  worker: (conversation) =>
    scriptLeg(callShell(`echo resumed >> ${parseBriefId(conversation) ?? 'c'}.txt`), reportComplete())(conversation),
});

/** Recreates the refs, the pull request and the comments of the stored run `name`, posts `comment`, and checks that no event was lost. */
async function resumeRun(harness: Harness, name: string, comment: string, format = 1) {
  harness.runGit('fetch', '-q', getFixturePath(`${name}.bundle`, format), 'refs/*:refs/*');
  harness.advanceClock(Math.max(0, harness.readJournal().at(-1).at + 4 * HOUR_MS - Date.now()));
  // New ids must not collide with the ids of the stored jobs and comments.
  while (harness.github.allocateId() < 5000);
  harness.maintainer.openIssue('A task');
  harness.maintainer.sendRequest('POST ~/pulls', { title: 'A task', head: 'marathon/1', base: 'trunk', draft: true });
  const { threads } = harness.github;
  const commentsFile = `${name}.comments.json`;
  for (const stored of existsSync(getFixturePath(commentsFile, format)) ? readFixture(commentsFile) : []) {
    threads.comments.push({
      ...stored,
      issue_url: threads.buildApiUrl(`issues/${stored.issue_url.split('/').at(-1)}`),
    });
  }
  const storedEvents = parseJournal(serializeJournal(harness.readJournal()));
  harness.maintainer.postComment(2, comment);
  await harness.waitUntilIdle();
  expect(harness.readJournal().slice(0, storedEvents.length)).toEqual(storedEvents);
}

function expectNoRepeatedComment(harness: Harness) {
  const markers = harness.getComments(2).flatMap(({ body }) => body.match(/^<!-- marathon .*?-->/) ?? []);
  expect(markers.length).toBeGreaterThan(1);
  expect(markers).toEqual([...new Set(markers)]);
}

const countStopComments = (harness: Harness) =>
  harness.getComments(2).filter(({ body }) => /^<!-- [^>]*key=stop/.test(body)).length;

const CASES = [
  { name: 'disputed', comment: 'continue with 5 more legs', legs: '3', stopCount: 2, paths: ['c.txt', 'done.txt'] },
  { name: 'parallel', comment: 'continue', stopCount: 1, paths: ['a.txt', 'b.txt', 'c.txt'] },
  { name: 'parked', comment: 'continue', legs: '1', stopCount: 1, paths: ['a.txt', 'c.txt'] },
  {
    name: 'follow-up',
    comment: 'continue with 5 more legs',
    legs: '2',
    stopCount: 3,
    paths: ['a.txt', 'b.txt', 'c.txt'],
  },
];

for (const { name, comment, legs, stopCount, paths } of CASES) {
  e2eTest(
    `resumes the ${name} run of format 1`,
    { with: { base: 'trunk' }, model: finishingModel },
    async (harness) => {
      await resumeRun(harness, name, `/marathon ${comment}`);

      expect(harness.outputs).toMatchObject({ status: 'complete', ...(legs && { legs }) });
      expect(Number(harness.outputs['cost-usd'])).toBeGreaterThanOrEqual(
        Number(readFixture(`${name}.state.json`).usd.toFixed(2)),
      );
      expect(harness.listFiles()).toEqual(['README.md', ...paths]);
      expect(harness.model.requests.map(({ role }) => role)).not.toContain('kickoff');
      expect(countStopComments(harness)).toBe(stopCount);
      expectNoRepeatedComment(harness);
      if (name === 'parallel') expect(harness.readFile('b.txt')).toBe('unfinished\nresumed\n');
    },
  );
}

// Each `interrupted` run ended in its second leg, after a kickoff, a failed round and a note, with two.txt uncommitted.
for (let format = 1; format <= JOURNAL_FORMAT; format++) {
  e2eTest(
    `resumes the interrupted run of format ${format} with its charter, defects, note, handoff and unfinished work`,
    { with: { base: 'trunk' }, model: finishingModel },
    async (harness) => {
      await resumeRun(harness, 'interrupted', '/marathon continue', format);

      expect(harness.outputs.status).toBe('complete');
      expect(harness.listFiles()).toEqual(['README.md', 'c.txt', 'one.txt', 'two.txt']);
      expect(harness.model.requests.map(({ role }) => role)).not.toContain('kickoff');
      for (const text of ['Write three.txt.', 'Use lower case', 'Two and three are missing']) {
        expect(harness.model.requests[0].firstMessage).toContain(text);
      }
    },
  );
}

e2eTest(
  'takes a follow-up task on a run that format 1 damaged with an oversized limit',
  { with: { base: 'trunk' }, model: finishingModel },
  async (harness) => {
    await resumeRun(harness, 'oversized-limit', '/marathon Write c.txt');

    expect(harness.outputs.status).toBe('complete');
    expect(harness.readFile('c.txt')).toBe('resumed\n');
    expect(countStopComments(harness)).toBe(2);
    expectNoRepeatedComment(harness);
  },
);

cliTest(
  'resumes a stopped local run of format 1',
  { model: scriptRoles({ worker: scriptLeg(callWriteFile('c.txt', 'c\n'), reportComplete()) }) },
  async (machine) => {
    execFileSync('tar', ['xzf', getFixturePath('local-stopped.tar.gz'), '--no-same-owner', '-C', machine.root]);
    cpSync(join(machine.root, 'project'), machine.project, { recursive: true });
    cpSync(join(machine.root, 'state'), getStateDirectory(machine.project, machine.env), { recursive: true });

    expect(await machine.marathon(['continue'])).toMatchObject({ exitCode: 0 });
    expect(machine.readSummary()).toMatchObject({ status: 'complete', legs: 3, budget: { usd: 20 } });
    expect(machine.read('b.txt')).toBe('b\n');
    expect(machine.model.requests[0].firstMessage).toContain('Use lower case');
    expect(machine.model.requests[0].firstMessage).toContain('b and c are missing');
  },
);
