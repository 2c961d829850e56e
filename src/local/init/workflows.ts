import { stringify } from 'yaml';
import { filterEnvironment } from '../../sandbox/environment.ts';
import { getAuthentication, type KeyInput } from './authentication.ts';
import type { Toolchain } from './toolchain.ts';

export const WORKFLOWS_DIRECTORY = '.github/workflows';
export const DEFAULT_ACTION_REF = 'OWNER/marathon-action@v1';

export interface WorkflowPlan extends Toolchain {
  readonly action: string;
  readonly key: KeyInput;
}

const renderYaml = (value: unknown, indent: string): string =>
  stringify(value, { lineWidth: 0 }).replace(/^(?=.)/gm, indent);

/** Renders the job's `services` and `env`, if it has any. */
function renderJobEnvironment({ services = {}, env = {} }: WorkflowPlan): string {
  // With an empty image no container starts, so an intake job stays quick.
  const relayServices = Object.entries(services).map(([name, service]) => [
    name,
    { ...service, image: `\${{ inputs.run && '${service.image.replaceAll("'", "''")}' || '' }}` },
  ]);
  const sections = Object.entries({ services: Object.fromEntries(relayServices), env });
  const usedSections = sections.filter(([, section]) => Object.keys(section).length > 0);
  return usedSections.length > 0 ? renderYaml(Object.fromEntries(usedSections), '    ') : '';
}

function renderSteps({ steps, setup, check, action, key, env: jobEnv = {} }: WorkflowPlan): string {
  const { inputs: keyInputs, env, login } = getAuthentication(key);
  // Toolchain steps read version files, and a login may write into the work tree. An intake job needs neither.
  const setupSteps = [...steps, ...(login ? [login] : [])];
  const relaySteps = setupSteps.length > 0 ? [{ uses: 'actions/checkout@v7' }, ...setupSteps] : [];
  const inputs = {
    ...keyInputs,
    setup: setup.join('\n') || undefined,
    check: check.join('\n') || undefined,
    // These values are written out in the repository's CI, where agents can read them anyway.
    'pass-env': filterEnvironment(jobEnv).withheld.join('\n') || undefined,
  };
  const allSteps = [...relaySteps.map((step) => ({ if: 'inputs.run', ...step })), { uses: action, env, with: inputs }];
  return renderYaml(allSteps, '      ');
}

export const renderMainWorkflow = (plan: WorkflowPlan): string => `name: Marathon
run-name: Marathon \${{ inputs.run }}
on:
  issue_comment: { types: [created] }
  pull_request_review: { types: [submitted] }
  workflow_dispatch:
    inputs:
      task: { description: Start a new run with this task }
      run: { description: Or continue the run on this issue or PR number }
permissions: { contents: write, pull-requests: write, issues: write, actions: write, checks: read, statuses: read${getAuthentication(plan.key).trustInstruction ? ', id-token: write' : ''} }
jobs:
  marathon:
    if: >-
      github.event_name == 'workflow_dispatch' || github.event.review.state == 'changes_requested' ||
      contains(github.event.comment.body || github.event.review.body, '/marathon')
    runs-on: ubuntu-latest
    concurrency: marathon-\${{ github.actor == 'github-actions[bot]' && inputs.run || github.run_id }}
${renderJobEnvironment(plan)}    steps:
${renderSteps(plan)}`;

/** `workflow_run` requires at least one name, and takes each for a pattern: `C++` would invalidate the workflow. */
const formatNameList = (names: string[]): string =>
  JSON.stringify(names.length > 0 ? names.map((name) => name.replace(/[\\*?+[\]!]/g, '\\$&')) : ['CI']);

export const renderWakeWorkflow = (
  { action }: Pick<WorkflowPlan, 'action'>,
  ciWorkflows: string[] = [],
): string => `# Save as .github/workflows/marathon-wake.yml; Marathon finds it by that name.
# It resumes parked runs, replaces lost jobs and starts auto-fix, and disables itself while no run needs it.
name: Marathon wake
on:
  schedule: [{ cron: "37 * * * *" }]
  # Name your CI workflows here. The schedule finds whatever these events miss.
  workflow_run: { workflows: ${formatNameList(ciWorkflows)}, types: [completed], branches: ["marathon/**"] }
  check_suite: { types: [completed] }
  pull_request_review: { types: [submitted] }
  workflow_dispatch:
permissions: { contents: write, pull-requests: write, issues: write, actions: write, checks: read, statuses: read }
jobs:
  wake:
    if: >-
      github.event_name == 'schedule' || github.event_name == 'workflow_dispatch' ||
      github.event.workflow_run.conclusion == 'failure' ||
      (github.event.check_suite.conclusion == 'failure' && startsWith(github.event.check_suite.head_branch, 'marathon/')) ||
      (github.event.review.user.type == 'Bot' && startsWith(github.event.pull_request.head.ref, 'marathon/'))
    runs-on: ubuntu-slim
    timeout-minutes: 10
    concurrency: marathon-wake
    steps:
      - uses: ${action}
        with:
          wake: marathon.yml
`;
