import {
  getBestRound,
  getConcludedRounds,
  getLatestVerdict,
  getOpenQuestions,
  hasNoChanges,
  isGated,
  isUnverified,
} from '../run/selectors.ts';
import type { State, Status } from '../run/state.ts';
import { formatScore } from '../text/format.ts';
import { isCostEstimated } from './sections/budget.ts';
import { RESTORE_COMMAND } from './sections/command-hints.ts';
import { getOpenDefects } from './sections/gate.ts';
import { formatStopDetail } from './stop-detail.ts';

export interface Summary {
  run: string;
  title: string;
  status: Status;
  /** True if the run is complete but no check or gate verified it. */
  unverified: boolean;
  changed: boolean;
  cause: string | null;
  detail: string | null;
  legs: number;
  costUsd: number;
  costIsEstimate: boolean;
  activeSeconds: number;
  score: number | null;
  bestScore: number | null;
  passMark: number | null;
  rounds: number;
  openDefects: number;
  openQuestions: number;
  checks: Array<{ command: string; passed: boolean }>;
  budget: State['settings']['budget'];
  /** Local runs only: the command that restores the directory's initial contents. */
  restore?: string;
}

const toDisplayedScore = (total: number | undefined): number | null =>
  total === undefined ? null : Number(formatScore(total));

/** Builds the content of `summary.json`. Like the budget, its values cover only the current task. */
export function buildSummary(state: State): Summary {
  const { task, settings, stop } = state;
  return {
    run: state.start.run,
    title: task.title,
    status: state.status,
    unverified: state.status === 'complete' && isUnverified(state),
    changed: !hasNoChanges(state),
    cause: stop?.cause ?? null,
    detail: stop ? formatStopDetail(stop) : (state.parked?.reason ?? null),
    legs: task.usage.legsUsed,
    costUsd: Number(task.usage.usd.toFixed(6)),
    costIsEstimate: isCostEstimated(state),
    activeSeconds: Math.round(task.usage.activeMs / 1000),
    score: toDisplayedScore(getLatestVerdict(state)?.total),
    bestScore: toDisplayedScore(getBestRound(state)?.verdict?.total),
    passMark: isGated(state) ? settings.passMark : null,
    rounds: getConcludedRounds(state).length,
    openDefects: getOpenDefects(state).length,
    openQuestions: getOpenQuestions(state).length,
    checks: task.verification.latestResults.map(({ command, exitCode }) => ({ command, passed: exitCode === 0 })),
    budget: { ...settings.budget },
    ...(state.start.github ? {} : { restore: RESTORE_COMMAND }),
  };
}

export function buildActionOutputs(state: State): Record<string, string> {
  const summary = buildSummary(state);
  return {
    status: summary.status,
    run: summary.run,
    'pull-request': String(state.pullRequest ?? ''),
    branch: state.start.github?.branch ?? '',
    legs: String(summary.legs),
    'cost-usd': summary.costUsd.toFixed(2),
    score: String(summary.score ?? ''),
  };
}
