// Renders verified results, as opposed to agent claims: targets, checks and the repository's CI.
import type { Target } from '../../gate/charter.ts';
import type { CheckResult } from '../../run/journal/schemas.ts';
import { getChecks, getLatestVerdict, getTargets } from '../../run/selectors.ts';
import type { State } from '../../run/state.ts';
import { formatDuration } from '../../text/format.ts';
import { truncateEnd } from '../../text/truncate.ts';
import {
  code,
  codeBlock,
  type Doc,
  details,
  type Inline,
  joinInline,
  link,
  paragraph,
  statusIcon,
} from '../document.ts';
import { formatInlineText } from '../from-markdown.ts';
import type { RenderContext } from '../render-context.ts';
import { isGitHubRun } from './command-hints.ts';
import { truncateList } from './truncate-list.ts';

export const formatCommandSpan = (command: string): Inline => code(truncateEnd(command, 200));

export function formatCheckResult({ command, exitCode, ms, flaky }: CheckResult): Inline {
  if (exitCode === 0)
    return [
      statusIcon('good'),
      formatCommandSpan(command),
      ` passed in ${formatDuration(ms)}`,
      flaky && ', on a retry',
    ];
  return [
    statusIcon('bad'),
    formatCommandSpan(command),
    exitCode === null ? ' timed out' : ` failed (exit ${exitCode})`,
  ];
}

const listCheckResults = (state: State): Array<[command: string, result: CheckResult | undefined]> =>
  getChecks(state).map((command) => [
    command,
    state.task.verification.latestResults.find((result) => result.command === command),
  ]);

/** Returns a suffix for check results that were not produced on the head commit. */
function formatResultAge({ task, head }: State): string {
  if (task.verification.checked?.commit === head) return '';
  return task.verification.checked ? ', on an earlier commit' : ', before the work';
}

export function renderInstallLines({ installCommand, settings }: State): Inline[] {
  if (!installCommand || settings.setup.length > 0) return [];
  return [['Installed with ', code(installCommand), ', which an agent named, since ', code('setup'), ' is not set']];
}

/** Renders the result of the checks on the merge of the head with a base that has moved. */
function renderBaseLines(state: State): Inline[] {
  const { outcome, position, base, failedChecks = [] } = state.task.verification.confirmation ?? {};
  if (!base || position?.commit !== state.head || outcome === 'merged') return [];
  const merge = ['the merge with the base at ', code(base.slice(0, 7))];
  if (outcome === 'merge-passed') return [[statusIcon('good'), 'The checks also pass on ', merge]];
  return failedChecks
    .slice(0, 5)
    .map(({ command }) => [
      statusIcon(outcome === 'unsettled' ? 'bad' : 'warn'),
      formatCommandSpan(command),
      ' fails on ',
      merge,
      outcome !== 'unsettled' && ', and on the base alone',
    ]);
}

export function renderCheckLines(state: State): Inline[] {
  const age = formatResultAge(state);
  const checkLines = truncateList(listCheckResults(state), 15, ([command, result]) =>
    result ? [formatCheckResult(result), age] : [statusIcon('open'), formatCommandSpan(command), ' has not run yet'],
  );
  return [...checkLines, ...renderInstallLines(state), ...renderBaseLines(state)];
}

export function renderFailedCheckOutput(state: State): Doc {
  const failedResults = listCheckResults(state).flatMap(([, result]) =>
    result?.output && result.exitCode !== 0 ? [result] : [],
  );
  return details(
    'Output of the failing checks',
    failedResults
      .slice(0, 3)
      .map(({ command, output }) => [paragraph(formatCommandSpan(command)), codeBlock(output?.excerpt ?? '')]),
  );
}

/** Returns the target's latest measurement or, if it has none, the reviewers' latest verdict on it. */
export function getTargetStatus(state: State, { number }: Target): { met: boolean; value: number | null } | undefined {
  const matchesTarget = ({ target }: { target: number }): boolean => target === number;
  return state.task.gate.measurements.find(matchesTarget) ?? getLatestVerdict(state)?.targets.find(matchesTarget);
}

export const formatGoal = ({ goal }: Target): string => (goal ? `${goal.compare} ${goal.value}` : '');

export function renderTargetLines(state: State): Inline[] {
  return truncateList(getTargets(state), 20, (target) => {
    const { met, value } = getTargetStatus(state, target) ?? {};
    const progressSuffix =
      target.goal !== null && typeof value === 'number' && ` (now ${value}; needs ${formatGoal(target)})`;
    return [
      statusIcon(met ? 'good' : 'open'),
      `Target ${target.number}: `,
      formatInlineText(target.text),
      progressSuffix,
    ];
  });
}

const APP_INPUTS_HINT: Inline = [code('app-id'), ' and ', code('app-private-key')];

export function renderCiLine(state: State, renderContext: RenderContext): Inline {
  const recorded = state.task.verification.ci?.commit === state.head ? state.task.verification.ci : undefined;
  const ci: RenderContext['ci'] = renderContext.ci ?? recorded;
  if (!ci || !isGitHubRun(state)) return undefined;
  switch (ci.verdict) {
    case 'passed':
      return [statusIcon('good'), 'CI is green'];
    case 'pending':
      return [statusIcon('open'), state.stop ? 'CI was still running' : 'CI is running'];
    case 'failed': {
      const failedOnBaseNames = new Set(
        state.task.verification.ci?.failures.flatMap(({ name, failsOnBase }) => (failsOnBase ? [name] : [])),
      );
      const names = truncateList(ci.failures, 5, ({ name, url, failsOnBase }) => [
        link(truncateEnd(name, 80), url),
        (failsOnBase ?? failedOnBaseNames.has(name)) && ' (also red on the base)',
      ]);
      return [statusIcon('bad'), joinInline(['CI is red', joinInline(names, ', ')], ': ')];
    }
    case 'absent':
      return [
        statusIcon('open'),
        'CI did not run. If it should, set ',
        APP_INPUTS_HINT,
        // Closing the pull request would stop an active run.
        state.stop && ', or close and reopen the pull request',
        state.stop && state.autoFix?.activeUntil !== undefined ? ', which ends auto-fix.' : '.',
      ];
    case 'awaiting-approval':
      return [
        statusIcon('needed'),
        'CI is awaiting approval. Approve its workflows in the merge box, or set ',
        APP_INPUTS_HINT,
        '.',
      ];
    case 'cancelled':
      return [statusIcon('needed'), 'CI was cancelled before it finished. Run it again from the Checks tab.'];
    case 'unknown':
      return [
        statusIcon('open'),
        'CI is unknown: it could not be read. The workflow needs ',
        code('checks: read'),
        ' and ',
        code('statuses: read'),
        '.',
      ];
  }
}
