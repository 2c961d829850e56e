import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import { readExampleWorkflow } from '../harness/harness.ts';
import { scriptRoles } from '../harness/model/index.ts';
import {
  getDispatchedRunIds,
  getMarathonRefs,
  getReplies,
  getStartEvent,
  intakeTest,
  readStoredText,
} from './intake-harness.ts';

const MINIMAL_INPUTS = { gate: 'off', setup: undefined, check: undefined };
const useAsMainWorkflow = (name: string, edit?) => ({ 'marathon.yml': readExampleWorkflow(name, edit) });

intakeTest('handles each manual dispatch of a task or a run number exactly once', {}, async (harness) => {
  harness.github.faults.add({ on: /POST .*\/issues$/, kind: 'lost-reply' });
  harness.maintainer.dispatchWorkflow({ task: 'Port the parser. Mode solo.' });
  await harness.waitUntilIdle();
  harness.maintainer.rerunWorkflow(harness.jobs[0]);
  await harness.waitUntilIdle();
  expect(harness.github.threads.issues.map(({ title }) => title)).toEqual(['Port the parser', 'Port the parser']);
  expect(getStartEvent(harness)).toMatchObject({ by: 'maintainer', overrides: { mode: 'solo' } });

  harness.maintainer.dispatchWorkflow({ run: '#2' });
  await harness.waitUntilIdle();
  harness.maintainer.rerunWorkflow(harness.jobs.at(-1));
  await harness.waitUntilIdle();
  expect(getReplies(harness, 2)).toEqual([expect.stringContaining('for the run to go on')]);
  expect(getDispatchedRunIds(harness)).toEqual(['1', '1', '1', '1']);

  harness.maintainer.dispatchWorkflow({ run: '77' });
  await harness.waitUntilIdle({ mayFail: true });
  expect(harness.jobs.at(-1).annotations.at(-1).message).toContain("number of the run's issue or pull request");
});

intakeTest(
  'starts a run when a user with write permission adds the label',
  { workflows: useAsMainWorkflow('label.yml') },
  async (harness) => {
    const [firstIssue, secondIssue] = ['First', 'Second'].map((title) => harness.maintainer.openIssue(title));
    harness.getUser('reader').addLabel(firstIssue, 'marathon');
    harness.maintainer.addLabel(firstIssue, 'bug');
    harness.maintainer.addLabel(secondIssue, 'marathon');
    await harness.waitUntilIdle();
    expect(getDispatchedRunIds(harness)).toEqual([String(secondIssue)]);
    expect(harness.getPullRequest().title).toBe('Second');
  },
);

e2eTest(
  'starts a scheduled run only when the previous one is finished',
  { workflows: useAsMainWorkflow('nightly.yml'), with: MINIMAL_INPUTS, model: scriptRoles() },
  async (harness) => {
    const runScheduleAndCountRuns = async () => {
      harness.github.actions.triggerSchedules();
      await harness.waitUntilIdle();
      return getMarathonRefs(harness).filter((ref) => ref.includes('/runs/')).length;
    };
    harness.github.faults.add({ on: /dispatches$/, kind: 'lost' });
    expect(await runScheduleAndCountRuns()).toBe(1);
    expect(await runScheduleAndCountRuns()).toBe(1);
    expect(harness.jobs.at(-1).log).toContain('#1, is unfinished');

    harness.maintainer.postComment(2, 'As the docs say, `/marathon` starts a run.');
    harness.maintainer.postComment(2, '/marathon continue');
    await harness.waitUntilIdle();
    expect(harness.outputs.status).toBe('complete');
    expect(getStartEvent(harness).overrides).toEqual({ budget: { usd: 10, hours: 2 } });

    harness.github.faults.add({ on: /dispatches$/, kind: 'lost' });
    expect(await runScheduleAndCountRuns()).toBe(2);
  },
);

const CI_WORKFLOW = `name: CI
on: { push: { branches: [main] } }
jobs: { test: { runs-on: ubuntu-latest, steps: [{ run: "exit 1" }] } }`;

const addFailedBuildTrigger = (job, workflow) => {
  workflow.on.workflow_run = { workflows: ['CI'], types: ['completed'] };
  job.if += " || github.event.workflow_run.conclusion == 'failure'";
  job.steps[0].with.file = 'tasks/fix the build.md';
};

intakeTest(
  'starts a run from a task file with a BOM and CRLF on a failed build, up to the size limit',
  {
    files: { 'tasks/fix the build.md': '\ufeff# Fix the build\r\n\r\nKeep the tests.\r\n' },
    workflows: { 'ci.yml': CI_WORKFLOW },
    edit: addFailedBuildTrigger,
  },
  async (harness) => {
    harness.maintainer.pushFiles('main', { 'a.txt': 'a' });
    await harness.waitUntilIdle();
    expect(harness.getPullRequest().title).toBe('Fix the build');
    expect(readStoredText(harness, 'task.md')).toBe('# Fix the build\n\nKeep the tests.');

    harness.maintainer.closeIssue(2);
    harness.maintainer.pushFiles('main', { 'tasks/fix the build.md': 'x'.repeat(200_001) });
    await harness.waitUntilIdle({ mayFail: true });
    expect(harness.jobs.at(-1).annotations.at(-1).message).toContain('the limit is 200000');
    expect(harness.github.threads.issues).toHaveLength(2);
  },
);

const CALLER_WORKFLOW = `name: Weekly
on:
  schedule: [{ cron: "0 3 * * 1" }]
  workflow_dispatch: { inputs: { run: { description: Continue this run } } }
permissions: { contents: write, pull-requests: write, issues: write, actions: write, checks: read, statuses: read }
jobs:
  weekly:
    uses: ./.github/workflows/shared.yml
    with: { task: Update the dependencies, run: "\${{ inputs.run }}" }
    secrets: inherit`;

const reusableWorkflow = readExampleWorkflow('marathon.yml', (job, workflow) => {
  workflow.on = { workflow_call: { inputs: { task: { type: 'string' }, run: { type: 'string' } } } };
  job.if = undefined;
  job.steps[0].with.task = '${{ inputs.task }}';
});

e2eTest(
  'dispatches the calling workflow for a run started by a reusable workflow',
  {
    workflows: { 'weekly.yml': CALLER_WORKFLOW, 'shared.yml': reusableWorkflow },
    with: MINIMAL_INPUTS,
    model: scriptRoles(),
  },
  async (harness) => {
    harness.github.faults.add({ on: /dispatches$/, kind: 'lost' });
    harness.github.actions.triggerSchedules();
    await harness.waitUntilIdle();
    harness.maintainer.postComment(harness.getPullRequest().number, '/marathon continue');
    await harness.waitUntilIdle();
    expect(harness.outputs.status).toBe('complete');
    expect(harness.model.requests[0].firstMessage).toContain('Update the dependencies');
    const dispatchCalls = harness.github.api.calls.filter(({ route }) => route.endsWith('/dispatches'));
    expect(new Set(dispatchCalls.map(({ url }) => url.pathname.split('/').at(-2)))).toEqual(new Set(['weekly.yml']));
  },
);

intakeTest(
  "starts a run from the `task` input only when the event's actor has write permission",
  {
    edit(job, workflow) {
      workflow.on.issues = { types: ['opened'] };
      job.if += " || github.event_name == 'issues'";
      job.steps[0].with.task = 'Reproduce #${{ github.event.issue.number }}';
    },
  },
  async (harness) => {
    harness.getUser('stranger').openIssue('It crashes');
    await harness.waitUntilIdle();
    expect(getMarathonRefs(harness)).toEqual([]);
    harness.maintainer.openIssue('It hangs');
    await harness.waitUntilIdle();
    expect(readStoredText(harness, 'attachments/issue-2.md', 3)).toContain('It hangs');
  },
);
