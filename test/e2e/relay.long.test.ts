import { describe, expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import {
  callShell,
  callWriteFile,
  hangRequest,
  replyHttpError,
  replyText,
  reportComplete,
  scriptLegs,
  scriptTurns,
  writeHandoff,
} from '../harness/model/index.ts';

const MINUTE_MS = 60_000;
const SHORT_JOB_INPUTS = { gate: 'off', 'job-minutes': 8 };

/** Returns `action` after advancing the clock into the job's last quarter, in which no leg starts. */
const respondNearDeadline =
  (harness, action = replyText('Handed over.')) =>
  () => {
    harness.advanceClock(6 * MINUTE_MS);
    return action;
  };
const getLegPrompt = (harness, leg) => harness.model.requests.find((request) => request.leg === leg).firstMessage;
const countLegLogGroups = (job) =>
  job.commands.filter(({ name, value }) => name === 'group' && /Leg \d/.test(value)).length;
const getLegEndedEvents = (harness) => harness.readJournal().filter(({ type }) => type === 'leg-ended');
const getChangedFiles = (harness) =>
  harness.runGit('diff', '--name-only', `main...${harness.getPullRequest().head.sha}`).split('\n');

describe('a run over three jobs', () => {
  for (const cache of ['working', 'evicted', 'stale']) {
    const files = {
      'check.sh': 'for part in a b c d; do test -f $part.txt || { echo "part $part is missing"; exit 1; }; done',
    };
    e2eTest(
      `ends with a ready pull request when the cache is ${cache}`,
      { files, with: { ...SHORT_JOB_INPUTS, check: 'sh check.sh' } },
      async (harness) => {
        harness.server.cache.mode = cache;
        harness.model.script = scriptLegs(
          scriptTurns(
            callWriteFile('a.txt', 'a'),
            writeHandoff({ nextSteps: 'Write part b, in lower case.' }),
            respondNearDeadline(harness),
          ),
          scriptTurns(
            callWriteFile('b.txt', 'b'),
            writeHandoff({ nextSteps: 'Write part c, then d.' }),
            respondNearDeadline(harness),
          ),
          [callWriteFile('c.txt', 'c'), reportComplete('Write three parts\nThat should do.')],
          [callWriteFile('d.txt', 'd'), reportComplete('Write the four parts\nEach part has a file of its own.')],
        );
        const issue = harness.requestTask('/marathon Write the four parts,\none file each.', {
          title: 'Parts',
          body: 'We need a, b, c and d.',
        });
        await harness.waitUntilIdle();

        const pull = harness.getPullRequest();
        expect(harness.outputs).toMatchObject({ status: 'complete', run: '1', branch: 'marathon/1', legs: '4' });
        expect(Number(harness.outputs['cost-usd'])).toBeCloseTo(harness.model.sumUsage().usd, 1);
        expect(pull).toMatchObject({ draft: false, state: 'open', title: 'Write the four parts' });
        expect(pull.body).toContain(`Closes #${issue}`);
        expect(pull.body).toContain('sh check.sh');
        expect(getChangedFiles(harness)).toEqual(['a.txt', 'b.txt', 'c.txt', 'd.txt']);

        expect(getLegPrompt(harness, 2)).toContain('Write part b, in lower case.');
        expect(getLegPrompt(harness, 3)).toContain('Write part c, then d.');
        expect(getLegPrompt(harness, 3)).not.toContain('Write part b, in lower case.');
        for (const text of ['one file each.', 'We need a, b, c and d.', 'part d is missing'])
          expect(getLegPrompt(harness, 4)).toContain(text);

        const jobsWithLegs = harness.relayJobs.filter((job) => countLegLogGroups(job) > 0);
        expect(jobsWithLegs.map(countLegLogGroups)).toEqual([1, 1, 2]);
        expect(jobsWithLegs.at(-1).summary).toMatch(/complete/i);
        for (const job of jobsWithLegs) expect(harness.getBoard()).toContain(`/actions/runs/${job.run.id}`);
        expect(harness.getComments().filter(({ body }) => body.includes('@maintainer'))).toHaveLength(1);
        expect(harness.getReactions(harness.getComments(issue)[0])).not.toEqual([]);

        const cacheWriterJobIds = harness.server.cache.lookups.map(
          ({ matched }) => harness.server.cache.entries.find(({ key }) => key === matched)?.job.id,
        );
        const [firstJobId, secondJobId] = jobsWithLegs.map(({ id }) => id);
        expect(cacheWriterJobIds.filter(Boolean).slice(0, 2)).toEqual(
          { working: [firstJobId, secondJobId], evicted: [], stale: [firstJobId] }[cache],
        );
      },
    );
  }
});

const prependUserSteps = (job) =>
  job.steps.unshift(
    { if: 'inputs.run', uses: 'actions/checkout@v7' },
    { if: 'inputs.run', run: 'echo "made by a step" > notes-of-a-step.txt; echo "GREETING=hello" >> "$GITHUB_ENV"' },
  );

e2eTest(
  "pushes only the agent's commits when user steps run before Marathon",
  {
    files: { '.gitignore': 'built/\n', 'CLAUDE.md': 'Sign every file with a heron.\n' },
    with: {
      ...SHORT_JOB_INPUTS,
      setup: 'mkdir -p built && ls > built/seen-by-setup',
      check: 'grep -q first.txt built/seen-by-setup',
    },
    edit: prependUserSteps,
  },
  async (harness) => {
    const createCommitAction = (name, message) =>
      callShell(`echo $GREETING > ${name} && git add -A && git commit -qm '${message}'`);
    harness.model.script = scriptLegs(
      scriptTurns(
        createCommitAction('first.txt', 'Greet once'),
        createCommitAction('second.txt', 'Greet twice'),
        writeHandoff(),
        respondNearDeadline(harness),
      ),
      [callShell('git branch --show-current'), reportComplete()],
    );
    harness.requestTask('/marathon Greet twice');
    await harness.waitUntilIdle();

    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '2' });
    expect(harness.getCommitSubjects().slice(1)).toEqual(['Greet once', 'Greet twice']);
    expect(harness.runGit('log', '--format=', '--name-only', 'main..marathon/1').split('\n').sort()).toEqual([
      'first.txt',
      'second.txt',
    ]);
    expect(harness.readFile('first.txt')).toBe('hello\n');
    expect(harness.model.requests[0].raw).toContain('Sign every file with a heron.');
    expect(harness.model.requests.at(-1).toolResults[0].trim()).toBe('marathon/1');
  },
);

e2eTest(
  'completes a manually dispatched run without interruption by comments that are not commands',
  { with: { gate: 'off' } },
  async (harness) => {
    const postNonCommandComments = () => {
      harness.maintainer.postComment(harness.getPullRequest().number, 'Looking good so far.');
      harness.maintainer.postComment(harness.getPullRequest().number, 'Someone wrote:\n\n> /marathon stop');
      harness.getUser('stranger').postComment(harness.getPullRequest().number, '/marathon stop');
      return harness
        .waitUntil(() => harness.jobs.every((job) => job.conclusion || job.run.event.name !== 'issue_comment'))
        .then(() => reportComplete());
    };
    harness.model.script = scriptLegs([callWriteFile('a.txt', 'a'), postNonCommandComments]);
    harness.maintainer.dispatchWorkflow({ task: 'Write part a' });
    await harness.waitUntilIdle();

    expect(harness.github.threads.getIssue(1).body).toContain('Write part a');
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '1' });
    expect(harness.getBoard()).toMatch(/unverified/i);
    expect(harness.jobs.filter((job) => job.interruption)).toEqual([]);
    expect(harness.relayJobs).toHaveLength(2);
    expect(harness.readJournal().filter(({ type }) => type === 'command-received')).toEqual([]);
  },
);

e2eTest(
  'starts another leg when a leg crashes or ends without a handoff',
  { with: { gate: 'off' } },
  async (harness) => {
    harness.model.script = scriptLegs(
      // Claude Code reports this with `subtype: "success"` and `is_error: true`.
      scriptTurns(callWriteFile('a.txt', 'a'), replyHttpError(400), replyHttpError(400), replyHttpError(400)),
      scriptTurns(
        callShell('echo b > b.txt; sleep 600 >/dev/null 2>&1 &'),
        replyText('It runs in the background. I will wait for it.'),
      ),
      scriptTurns(
        callWriteFile('c.txt', 'c'),
        replyText('That is all for now.'),
        writeHandoff({ nextSteps: 'Only say that it is done.' }),
      ),
      [reportComplete()],
    );
    harness.requestTask('/marathon Write three parts');
    await harness.waitUntilIdle();

    expect(getLegEndedEvents(harness)).toMatchObject([
      { ending: 'crashed', handoff: { recovery: true, status: 'working' } },
      { ending: 'finished', handoff: { recovery: true, status: 'working' } },
      { ending: 'finished', handoff: { recovery: false, status: 'working' } },
      { ending: 'finished', handoff: { recovery: false, status: 'complete' } },
    ]);
    expect(getLegPrompt(harness, 3)).toContain('b.txt');
    expect(getLegPrompt(harness, 4)).toContain('Only say that it is done.');
    expect(getChangedFiles(harness)).toEqual(['a.txt', 'b.txt', 'c.txt']);
    expect(harness.outputs.status).toBe('complete');
  },
);

e2eTest(
  'keeps the work of legs that wrap up or are interrupted at the job deadline',
  { with: SHORT_JOB_INPUTS },
  async (harness) => {
    const hangPastDeadline = () => {
      harness.advanceClock(8 * MINUTE_MS, { timers: true });
      return hangRequest();
    };
    const sleepActions = Array.from({ length: 20 }, () => callShell('sleep 0.1'));
    harness.model.script = scriptLegs(
      [respondNearDeadline(harness, callWriteFile('a.txt', 'a')), ...sleepActions],
      scriptTurns(
        callShell('echo b > b.txt && git add b.txt && git commit -qm "Write part b" && echo c > c.txt'),
        hangPastDeadline,
      ),
      [reportComplete()],
    );
    harness.requestTask('/marathon Write three parts');
    await harness.waitUntilIdle();

    expect(getLegEndedEvents(harness)).toMatchObject([
      { ending: 'deadline', handoff: { recovery: false } },
      { ending: 'deadline', handoff: { recovery: true } },
      { ending: 'finished', handoff: { recovery: false } },
    ]);
    expect(harness.getCommitSubjects()).toContain('Write part b');
    expect(getChangedFiles(harness)).toEqual(['a.txt', 'b.txt', 'c.txt']);
    expect(harness.outputs.status).toBe('complete');
  },
);
