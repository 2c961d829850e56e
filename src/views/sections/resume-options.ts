import { formatCommand } from '../../commands/format-command.ts';
import { isPassingVerdict } from '../../gate/scores.ts';
import { getExhaustedLimit } from '../../run/budget.ts';
import { listAllowableHosts } from '../../run/network.ts';
import { getLatestVerdict, getOpenQuestions } from '../../run/selectors.ts';
import type { State } from '../../run/state.ts';
import { formatDollarLimit, HOUR_MS, pluralize } from '../../text/format.ts';
import { quoteShellArguments } from '../../text/shell-quote.ts';
import { type Doc, joinInline, link, paragraph, strong } from '../document.ts';
import { parseUntrustedMarkdown } from '../from-markdown.ts';
import { formatStopDetail } from '../stop-detail.ts';
import { isGitHubRun } from './command-hints.ts';

export function renderStopReason(state: State): Doc {
  if (!state.stop) return undefined;
  const { cause, links = [] } = state.stop;
  const logs = links.slice(0, 5).map((url, index) => link(`log ${index + 1}`, url));
  return [
    cause === 'agent' && paragraph(strong('The agent needs a person. It says:')),
    parseUntrustedMarkdown(formatStopDetail(state.stop), 2000),
    logs.length > 0 && paragraph('See ', joinInline(logs, ', '), '.'),
  ];
}

/** One option for resuming a run. Each of `commands` is the exact text of one comment or shell command. */
interface ResumeOption {
  purpose: string;
  commands: string[];
}

const ROUND_AMOUNTS = [1, 2, 5, 10, 20, 25, 50, 100, 250, 500, 1000];

/** Suggests a round increase of about half of `limit`, or more if that is not enough to start a leg. */
function suggestBudgetIncrease(state: State, unit: 'usd' | 'hours' | 'legs', limit: number): number {
  const isSufficient = (increase: number): boolean => {
    const budget = { usd: null, hours: null, legs: Infinity, [unit]: limit + increase };
    const task = { ...state.task, budgetExhausted: { workers: false, others: false } };
    return !getExhaustedLimit({ ...state, task, settings: { ...state.settings, budget } }, state.updatedAt, 'worker');
  };
  const half = ROUND_AMOUNTS.findLast((amount) => amount <= limit / 2) ?? 1;
  return ROUND_AMOUNTS.find((amount) => amount >= half && isSufficient(amount)) ?? Math.ceil(limit);
}

/** Formats the `continue` command, with an increase for each limit that stopped the run or is at least 90% used. */
function formatContinueCommand(state: State): string {
  const { task, stop, settings } = state;
  const formatIncrease = (
    unit: 'usd' | 'hours' | 'legs',
    used: number,
    formatAmount: (amount: number) => string,
  ): string[] => {
    const limit = settings.budget[unit];
    return limit !== null && (stop?.cause === unit || used >= limit * 0.9)
      ? [formatAmount(suggestBudgetIncrease(state, unit, limit))]
      : [];
  };
  const amounts = [
    ...formatIncrease('usd', task.usage.usd, formatDollarLimit),
    ...formatIncrease('hours', task.usage.activeMs / HOUR_MS, (hours) => pluralize(hours, 'hour')),
    ...formatIncrease('legs', task.usage.legsUsed, (legs) => pluralize(Math.max(legs, 5), 'leg')),
  ];
  return amounts.length === 0 ? 'continue' : `continue with ${amounts.join(' and ')} more`;
}

/** Returns a lower pass mark only if the latest verdict would pass with it. */
function suggestLowerPassMark(state: State): number | undefined {
  const verdict = getLatestVerdict(state);
  if (!verdict || verdict.total >= state.settings.passMark) return undefined;
  const passMark = Math.floor(verdict.total);
  return isPassingVerdict(verdict, passMark) ? passMark : undefined;
}

/** Returns the `marathon continue` command with the flag that removes the cause of a local run's stop, if any. */
function getFlagOption({ stop, task }: State): ResumeOption | undefined {
  const createOption = (purpose: string, ...flag: string[]): ResumeOption => ({
    purpose,
    commands: [`marathon continue ${quoteShellArguments(flag)}`],
  });
  if (stop?.cause === 'denied') return createOption('Allow these tools', '--allowed-tools', task.deniedTools.join(','));
  return stop?.failedSetup && createOption('Use another setup command', '--setup', '<command>');
}

/** Returns two or three resume options, the most likely first. */
export function getResumeOptions(state: State): ResumeOption[] {
  const github = isGitHubRun(state);
  const createOption = (purpose: string, ...commands: string[]): ResumeOption => ({
    purpose,
    commands: commands.map((command) => formatCommand(github, command)),
  });
  const createContinueOption = (purpose: string): ResumeOption => createOption(purpose, formatContinueCommand(state));
  const askOption = createOption('Ask about it', 'what is left to do?');
  const progressOption = createOption('See where it stands', 'progress');
  const hintOption = createOption('Give it a hint, then let it go on', '<what to try>', formatContinueCommand(state));
  const passMark = suggestLowerPassMark(state);
  const acceptScoreOptions =
    passMark === undefined
      ? []
      : [createOption('Accept this score', `pass mark ${passMark}`, formatContinueCommand(state))];
  const [question] = getOpenQuestions(state);

  if (state.status === 'complete') {
    if (!github)
      return [
        { purpose: 'Start a new task', commands: ['marathon "<what to change>"'] },
        createOption('Ask about it', 'what changed, and why?'),
      ];
    return [
      createOption('Ask for more', '<what to change>'),
      { purpose: 'Leave review comments, then have them addressed', commands: ['/marathon'] },
    ];
  }
  const deniedHosts = state.stop?.hosts ?? listAllowableHosts(state, { isRecent: true });
  const allowOptions =
    deniedHosts.length > 0
      ? [createOption('Allow what the network filter denied', `allow ${deniedHosts.slice(-5).join(' ')}`)]
      : [];
  const flagOption = github ? undefined : getFlagOption(state);
  if (flagOption) return [flagOption, createContinueOption('Or put it right another way, then')];
  switch (state.stop?.cause) {
    case 'network':
      return [...allowOptions, createContinueOption('Or go on without it')];
    case 'usd':
    case 'hours':
    case 'legs':
      return [
        createContinueOption('Go on with more budget'),
        createOption('Or say, with that, what matters most', `${formatContinueCommand(state)}. <what to do first>`),
        ...acceptScoreOptions,
      ];
    case 'plateau':
      return [createContinueOption('Let it try more rounds'), hintOption, acceptScoreOptions[0] ?? askOption];
    case 'no-change':
    case 'same-failure':
      return [createContinueOption('Let it try again'), hintOption, askOption];
    case 'questions':
      return [createOption('Answer', `${question?.number ?? 1}: <your answer>`), askOption];
    case 'agent':
      return [
        ...allowOptions,
        createOption('Answer it', '<your answer>'),
        createContinueOption('Or see to it yourself, then'),
      ];
    case 'plan':
      return [createOption('Start the work', 'approve'), createOption('Or have the plan revised', '<what to change>')];
    case 'tests':
      return [
        createOption('Accept these changes', 'approve'),
        createOption('Or have them undone', 'Restore the tests, and fix the code'),
      ];
    case 'withheld':
      return [createContinueOption('Once that is pushed, or to finish without it'), askOption];
    case 'asked':
    case 'cancelled':
      return [
        createContinueOption('Pick up where it left off'),
        createOption('Change course, then let it go on', '<what to do differently>', formatContinueCommand(state)),
      ];
    case 'closed':
      return [
        createContinueOption('Unless it was merged, reopen the pull request with its branch, then'),
        createOption('Or start afresh, on an issue', '<the task>'),
      ];
    case 'size':
      return [createOption('Start a new run, on a new issue', '<what is left>'), progressOption];
    default:
      return [createContinueOption('Once that is put right'), progressOption];
  }
}
