// State fixtures for the view tests. Each is built by folding events, as in production.

import { createHash } from 'node:crypto';
import { parseCommand } from '../../../src/commands/parse.ts';
import { appendEvent, startJournal } from '../../../src/run/journal/append.ts';
import { resolveRunSettings } from '../../../src/settings/run-settings.ts';

export const START = Date.UTC(2027, 0, 4, 21, 0);
export const MINUTE_MS = 60_000;
export const REPOSITORY_URL = 'https://github.com/acme/shop';

const KEYS = [
  ['Correct totals', 40, 'Every invoice in the fixtures adds up to the cent, in all three currencies.'],
  ['Tests', 25, 'Each rounding rule has a test that fails without it.'],
  ['Migration safety', 20, 'Old invoices read the same before and after.'],
  ['Fits the code', 15, 'One `Money` type, used wherever an amount is passed.'],
];

export const QUESTIONS = [
  {
    number: 1,
    text: 'How should half a cent be rounded?',
    options: [{ text: 'Half up, as today' }, { text: 'Half to even' }],
    fallback: 'A',
  },
  {
    number: 2,
    text: 'Keep the `amount` column for old clients?',
    options: [{ text: 'Yes, read-only' }, { text: 'No' }],
    fallback: 'A',
  },
];

const QUESTION_WITHOUT_DEFAULT = {
  number: 3,
  text: 'May the staging invoices be deleted?',
  options: [{ text: 'Yes' }, { text: 'No' }],
  fallback: null,
};

const createCommitId = (seed) => createHash('sha1').update(String(seed)).digest('hex');

/** Starts a run fixture. `transformText` transforms every user or model text, to make it adversarial or very long. */
export function startRun({
  local = false,
  ownPullRequest = false,
  access = { anthropic: 'key' },
  capabilities = {},
  transformText = (text) => text,
  ...settingsInput
} = {}) {
  const settings = resolveRunSettings({ check: ['npm test'], ...settingsInput }, access);
  const texts = new Map();
  const store = (text) => {
    const file = `stored/${texts.size + 1}.md`;
    texts.set(file, text);
    return { file, excerpt: text.slice(0, 600) };
  };
  const github = { url: REPOSITORY_URL, issue: 7, branch: 'marathon/7', base: 'main', ownPullRequest, since: START };
  const redact = (text: string) => text;
  const { state } = startJournal(
    {
      run: '7',
      by: 'maintainer',
      settings,
      overrides: {},
      head: createCommitId('base'),
      title: transformText('Store money as integer cents'),
      task: store(transformText('Store money as integer cents, and migrate the old invoices.')),
      attachments: [],
      notices: [],
      github: local ? undefined : github,
    },
    { at: START, redact },
  );
  let now = START;
  let idCount = 0;

  const add = (type, fields = {}) => {
    appendEvent(state, { type, ...fields }, { at: fields.at ?? now, redact });
    return run;
  };
  const begin = (kind, fields = {}) => {
    const id = `${kind}-${++idCount}`;
    add('step-started', { step: { id, kind, ...fields } });
    return id;
  };
  const recordUsage = (agent, role, model, usd, estimated = false) => {
    const usage = {
      input: usd * 4000,
      output: usd * 12_000,
      cacheRead: usd * 900_000,
      cacheWrite: usd * 50_000,
      usd,
      estimated,
    };
    add('usage-recorded', { agent, role, models: { [model]: usage }, requestUsd: 0.05 });
  };
  const createCheckResult = (command, failedChecks) => {
    if (!failedChecks) return { command, exitCode: 0, ms: 12_000 };
    const output = store(transformText('FAIL test/invoice.test.ts\n  expected 1999, got 1998'));
    return { command, exitCode: 1, ms: 9000, output, fingerprint: 'f' };
  };

  const run = {
    state,
    texts,
    add,
    begin,
    store,
    getRenderContext: (extra = {}) => ({ now, ...extra }),
    findPost: (kind) => state.posts.findLast((post) => post.kind === kind),

    advanceClock(minutes) {
      for (let remainingMinutes = minutes; remainingMinutes > 0; remainingMinutes -= 5) {
        now += Math.min(remainingMinutes, 5) * MINUTE_MS;
        add('tick');
      }
      return run;
    },

    startJob() {
      const id = String(100 + state.jobs.length);
      const defaultCapabilities = {
        access,
        capacity: 4,
        attended: true,
        tools: ['node 24.1.0', 'npm 11.3.0'],
        withheldVariables: [],
        notices: [],
      };
      const job = { id, url: local ? undefined : `${REPOSITORY_URL}/actions/runs/${id}` };
      add('job-started', {
        job,
        deadline: local ? null : now + 340 * MINUTE_MS,
        settings,
        capabilities: { ...defaultCapabilities, ...capabilities },
      });
      return add('work-recovered', {
        step: begin('recover'),
        position: { commit: state.head },
        withheld: [],
        cleared: [],
      });
    },

    runKickoff({ questions = [], answers = [], splits = false, charter = {} } = {}) {
      const step = begin('kickoff', { model: 'opus' });
      run.advanceClock(2);
      recordUsage(step, 'planner', 'claude-opus-5-5', 0.6);
      const keys = KEYS.map(([name, weight, eight]) => ({
        ...{
          name: name === 'Tests' ? transformText(name).slice(0, 60) : name,
          weight,
          eight: transformText(eight).slice(0, 400),
        },
        ...{ five: 'It works for the common case.', ten: 'Nothing is left to improve.' },
      }));
      const targets = [
        {
          number: 1,
          text: transformText('No float amounts left').slice(0, 300),
          command: 'grep -rc parseFloat src',
          goal: { compare: 'at most', value: 0 },
        },
        { number: 2, text: 'The migration can be undone', command: null, goal: null },
      ];
      return add('kicked-off', {
        ...{ step, splits, notices: [], answers: answers.map(transformText) },
        questions: questions.map((question) => ({
          ...question,
          text: transformText(question.text),
          options: question.options.map(({ text }) => ({ text: transformText(text) })),
        })),
        charter: { keys, targets, checks: [], fallback: false, ...charter },
        baseline: settings.check.map((command) => createCheckResult(command, false)),
        measurements: [{ target: 1, met: false, value: 14 }],
      });
    },

    beginLeg: ({ brief = 'task', worker = 0, model = 'sonnet' } = {}) =>
      begin('leg', { model, leg: state.legs.length + 1, brief, worker }),

    runLeg({
      status = 'working',
      usd = 2.1,
      minutes = 14,
      changes = true,
      estimated = false,
      statement,
      ...rest
    } = {}) {
      const step = run.beginLeg();
      run.advanceClock(minutes);
      recordUsage(step, 'worker', 'claude-sonnet-5', usd, estimated);
      const summary =
        'Store money as integer cents\n\nAmounts are now a `Money` value in cents.\n\n- `src/money.ts` holds the type and its rounding\n- A reversible migration converts old invoices';
      const handoff = {
        ...{ text: store('handoff'), status, recovery: false },
        statement: transformText(statement ?? (status === 'complete' ? summary : '')),
        progress: transformText('- `Money` is in place for invoices and refunds\n- The migration runs on the fixtures'),
        nextSteps: transformText('1. Convert `src/tax.ts`\n2. Test the way back of the migration'),
      };
      const diff = changes ? { files: 6, added: 212, removed: 87 } : { files: 0, added: 0, removed: 0 };
      const position = { commit: changes ? createCommitId(step) : state.head };
      const lists = { undone: [], denied: [], withheld: [], cleared: [] };
      return add('leg-ended', {
        step,
        ending: 'finished',
        turns: 40,
        position,
        diff,
        handoff,
        notes: state.task.guidance.notes.length,
        ...lists,
        ...rest,
      });
    },

    runChecks({ failedChecks = false, left = 0 } = {}) {
      add('synced', { step: begin('sync'), position: { commit: state.head } });
      const files = state.head === state.task.startCommit ? 0 : 19;
      return add('checked', {
        ...{ step: begin('checks'), commit: state.head, diff: { files, added: 640, removed: 255 } },
        results: settings.check.map((command) => createCheckResult(command, failedChecks)),
        measurements: state.task.gate.charter ? [{ target: 1, met: left === 0, value: left }] : [],
      });
    },

    /** Adds a review. A `null` in `scores` omits that key, so its previous score is carried over. */
    runReview(
      reviewerIndex,
      scores,
      { model = settings.gate[reviewerIndex], defects = [], fixes = false, met = false } = {},
    ) {
      const round = state.task.gate.rounds.filter(({ verdict }) => verdict).length + 1;
      const step = begin('review', { model, round, reviewerIndex, full: !scores.includes(null) });
      run.advanceClock(2);
      recordUsage(step, 'reviewer', reviewerIndex === 0 ? 'claude-opus-5-5' : 'claude-sonnet-5', 0.7);
      const evidence = transformText('Ran the suite and read the diff.').slice(0, 1500);
      const answer = {
        scores: scores.flatMap((score, index) =>
          score === null ? [] : { key: state.task.gate.charter.keys[index].name, score, evidence },
        ),
        targets: [{ target: 2, met, evidence }],
        openDefects: state.task.gate.defects
          .filter(({ status }) => status === 'open')
          .map(({ id }) => ({ id, fixed: fixes, evidence })),
        newDefects: defects.map(([severity, title]) => ({
          ...{
            severity,
            title: transformText(title).slice(0, 200),
            location: transformText('src/tax.ts:41').slice(0, 200),
          },
          ...{
            reproduce: transformText('Refund 3 items at $0.335 each.').slice(0, 1500),
            reopens: null,
            newEvidence: null,
          },
        })),
        assessment: transformText(
          met ? 'Sound and well tested.' : 'Invoices are right now. Tax lines still round twice.',
        ).slice(0, 600),
        checkByHand: [transformText('Open an old invoice in staging and compare its PDF.').slice(0, 300)],
      };
      return add('reviewed', { step, answer });
    },

    runRound(first, second = first, { left = 3, ...options } = {}) {
      run.runLeg({ status: 'complete' }).runChecks({ left: options.met ? 0 : left });
      return run.runReview(0, first, options).runReview(1, second, { ...options, defects: [] });
    },

    runRuling(point, score) {
      const step = begin('adjudicate', { model: 'opus', round: state.task.gate.rounds.at(-1).number });
      recordUsage(step, 'adjudicator', 'claude-opus-5-5', 0.4);
      const [reason, evidence] = ['The test does cover refunds.', '`npm test -- refund` exited 0.'].map(transformText);
      return add('ruled', { step, rulings: [{ point, overturned: true, score, reason, evidence }] });
    },

    sendCommand(words, command = parseCommand(words)) {
      const id = `comment-${++idCount}`;
      const url = local ? undefined : `${REPOSITORY_URL}/pull/8#issuecomment-${idCount}`;
      return add('command-received', {
        id,
        by: 'maintainer',
        url,
        writtenAt: now,
        text: store(transformText(words)),
        command,
      });
    },

    stopRun: (status, cause, detail = '', links = undefined) =>
      add('stopped', { stop: { status, cause, detail: transformText(detail), links } }),
  };
  return local ? run : add('pull-request-opened', { number: 8 });
}

/** Creates a run with three completed rounds and a fourth in progress. */
export function createRunInProgress(options) {
  const run = startRun(options).startJob().runKickoff({ questions: QUESTIONS }).sendCommand('1B').sendCommand('agree');
  run.runRound([5, 5, 6, 7], [6, 5, 6, 7], { left: 9, defects: [['major', 'Tax is rounded twice']] });
  run.runRound([7, 6, 7, 8], [7, 9, 7, 8], { left: 5 }).runRuling(run.state.task.gate.charter.keys[1].name, 7);
  run
    .add('job-ended')
    .startJob()
    .sendCommand('Keep the CSV export byte for byte the same')
    .add('notes-delivered', { count: 1 });
  return run.runRound([8, null, 7, 9], [8, 8, 7.5, 9], { defects: [['minor', 'A debug line is left in']] });
}

const createPassedRun = (options) =>
  createRunInProgress(options).runRound([9, 9, 9, 9], [9, 8, 9, 10], { met: true, fixes: true });
const createUngatedRun = (options) => startRun({ gate: [], ...options }).startJob();

/** Factories for a run in each status and with each stop cause. */
export const STATE_FIXTURES = {
  queued: (options) => startRun(options),
  asking: (options) =>
    startRun(options)
      .startJob()
      .runKickoff({
        questions: [...QUESTIONS, QUESTION_WITHOUT_DEFAULT],
        answers: ['Yes: `refund()` has the same bug, so it is included.'],
      }),
  running(options) {
    const run = createRunInProgress({ capabilities: { withheldVariables: ['NPM_TOKEN'] }, ...options });
    run.beginLeg();
    return run.advanceClock(6);
  },
  disputed: (options) => createRunInProgress(options).runRound([9, 5, 9, 9], [9, 9, 9, 9]),
  parked: (options) =>
    createRunInProgress(options)
      .add('parked', {
        until: START + 300 * MINUTE_MS,
        reason: 'The usage limit of the Claude plan is reached.',
        fresh: false,
      })
      .add('job-ended'),
  complete: (options) => createPassedRun(options).stopRun('complete', 'done'),
  unverified: (options) =>
    createUngatedRun({ check: [], ...options })
      .runLeg({ status: 'complete' })
      .runChecks()
      .stopRun('complete', 'done'),
  unchanged: (options) =>
    createUngatedRun(options)
      .runLeg({ status: 'complete', changes: false, statement: 'Nothing to do\n\nAmounts have been cents since `v3`.' })
      .runChecks()
      .stopRun('complete', 'done'),
  plateau: (options) =>
    createRunInProgress(options)
      .runRound([8, 8, 8, 9])
      .runRound([8, 8, 7, 9])
      .runRound([8, 8, 7, 8])
      .stopRun('plateau', 'plateau', 'The last three rounds added under 3 points.'),
  budget: (options) =>
    createRunInProgress({ budget: { usd: 12 }, ...options })
      .runLeg({ usd: 0.8, ending: 'budget' })
      .stopRun('budget', 'usd', '$12.30 of $12.00 is spent, and what is left would not pay for the next step.'),
  stalled: (options) =>
    createUngatedRun(options)
      .runLeg()
      .runLeg({ status: 'complete' })
      .runChecks({ failedChecks: true })
      .stopRun('stalled', 'same-failure', 'The checks have failed in the same way for 5 legs.'),
  blocked: (options) =>
    createUngatedRun(options)
      .runLeg({ status: 'blocked' })
      .stopRun('blocked', 'agent', 'I need a test key for the payment sandbox in `PAY_KEY`.'),
  withheld(options) {
    const run = createUngatedRun(options);
    const withheld = [
      { path: '.github/workflows/ci.yml', reason: 'workflow', patch: run.store('patch') },
      { path: 'dump.sql', reason: 'size' },
    ];
    return run
      .runLeg({ status: 'complete', withheld })
      .runChecks()
      .stopRun('blocked', 'withheld', 'The work is done, but some changes could not be pushed.');
  },
  stopped: (options) =>
    createRunInProgress(options).sendCommand('stop').stopRun('stopped', 'asked', 'Stopped by maintainer.'),
};
