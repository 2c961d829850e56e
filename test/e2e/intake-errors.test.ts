import { describe, expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import type { Harness, HarnessOptions } from '../harness/harness.ts';
import { getDispatchedRunIds, getMarathonRefs, getReplies, intakeTest } from './intake-harness.ts';

const createRuleInstaller = (type: string, parameters?: object) => (harness: Harness) =>
  harness.github.rules.push({ branches: /^marathon/, type, parameters });
const withPermission = (name: string, level: string): HarnessOptions => ({
  edit: (_, workflow) => Object.assign(workflow.permissions, { [name]: level }),
});

const VALIDATION_CASES: Array<[mistake: string, fix: string, HarnessOptions, prepare?: (harness: Harness) => unknown]> =
  [
    ['a missing API key', 'Add the secret `ANTHROPIC_API_KEY`', { secrets: { ANTHROPIC_API_KEY: '' } }],
    ['a budget with no unit', 'budget cannot be "20". Write dollars', { with: { budget: 20 } }],
    ['a model without an API key', 'needs an OpenAI API key', { with: { gate: 'astra' } }],
    ['a base that does not exist', 'there is no such branch', { with: { base: 'mian' } }],
    ['a check that needs Docker', '`services:`', { with: { check: 'docker compose run tests' } }],
    [
      'Bedrock',
      '`provider: bedrock`',
      { edit: (job) => Object.assign(job, { env: { CLAUDE_CODE_USE_BEDROCK: '1' } }) },
    ],
    ['Mantle', 'cannot meter', { edit: (job) => Object.assign(job, { env: { CLAUDE_CODE_USE_MANTLE: '1' } }) }],
    ['`app-id` without `app-private-key`', '`app-private-key` is empty', { with: { 'app-id': 7 } }],
    [
      'a `timeout-minutes` that is not a literal',
      '`job-minutes`',
      { edit: (job) => Object.assign(job, { 'timeout-minutes': '${{ 30 }}' }) },
    ],
    ['no permission to push', '`contents: write`', withPermission('contents', 'read')],
    ['a rule for required workflows', 'The rule `workflows`', {}, createRuleInstaller('workflows')],
    ['a rule for signed commits', '`signing-key`', {}, createRuleInstaller('required_signatures')],
    [
      'a rule for branch names',
      '`branch-prefix`',
      {},
      createRuleInstaller('branch_name_pattern', { operator: 'starts_with', pattern: 'feature/' }),
    ],
  ];

describe('a configuration error is reported with its fix before any ref is created', () => {
  for (const [title, fix, options, prepare] of VALIDATION_CASES) {
    intakeTest(title, options, async (harness) => {
      prepare?.(harness);
      const issue = harness.requestTask('/marathon Do it');
      await harness.waitUntilIdle({ mayFail: true });
      expect(getReplies(harness, issue).map((reply) => reply.replaceAll('\\', ''))).toEqual([
        expect.stringContaining(fix),
      ]);
      expect(harness.jobs[0].conclusion).toBe('failure');
      expect(getMarathonRefs(harness)).toEqual([]);
      expect(getDispatchedRunIds(harness)).toEqual([]);
    });
  }
});

const API_REJECTION_CASES: Array<[mistake: string, fix: string, HarnessOptions]> = [
  ['no permission to open a pull request', '`pull-requests: write`', withPermission('pull-requests', 'read')],
  ['no permission to dispatch', '`actions: write`', withPermission('actions', 'read')],
  [
    'undeclared dispatch inputs',
    'Declare the inputs',
    { edit: (_, workflow) => Object.assign(workflow.on, { workflow_dispatch: null }) },
  ],
];

describe('a request that GitHub rejects is reported with its fix before any relay job starts', () => {
  for (const [title, fix, options] of API_REJECTION_CASES) {
    e2eTest(title, options, async (harness) => {
      const issue = harness.requestTask('/marathon Do it');
      await harness.waitUntilIdle({ mayFail: true });
      expect(getReplies(harness, issue)).toEqual([expect.stringContaining(fix)]);
      expect(harness.relayJobs).toEqual([]);
    });
  }
});

intakeTest('finishes a partial start on `continue` once Actions may open pull requests', {}, async (harness) => {
  harness.github.settings.actionsMayOpenPulls = false;
  const issue = harness.requestTask('/marathon Do it');
  await harness.waitUntilIdle({ mayFail: true });
  expect(getReplies(harness, issue)).toEqual([
    expect.stringContaining('Allow GitHub Actions to create and approve pull requests'),
  ]);
  expect(getDispatchedRunIds(harness)).toEqual([]);

  harness.github.settings.actionsMayOpenPulls = true;
  harness.maintainer.postComment(issue, '/marathon continue');
  await harness.waitUntilIdle();
  expect(harness.getBoard(harness.getPullRequest().number)).not.toBe('');
  expect(getDispatchedRunIds(harness)).toEqual(['1']);
});

intakeTest("reports an unsatisfiable commit message rule on an existing pull request's branch", {}, async (harness) => {
  const pull = harness.maintainer.openPullRequest('marathon-notes', { 'a.txt': 'a' });
  createRuleInstaller('commit_message_pattern', { operator: 'regex', pattern: '(?i)^ABC-\\d+' })(harness);
  harness.maintainer.postComment(pull, '/marathon Finish it');
  await harness.waitUntilIdle({ mayFail: true });
  expect(getReplies(harness, pull)).toEqual([expect.stringContaining('Commit messages must fit')]);
  expect(getDispatchedRunIds(harness)).toEqual([]);
});
