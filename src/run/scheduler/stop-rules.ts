import { isPassingRound, isPlateau } from '../../gate/scores.ts';
import { DEFAULT_BUDGET } from '../../settings/run-settings.ts';
import type { EventInput } from '../journal/events.ts';
import type { Stop } from '../journal/schemas.ts';
import { LIMITS } from '../limits.ts';
import { listAllowableHosts } from '../network.ts';
import { getPhase, MAX_IDLE_LEGS, MAX_LEGS_PER_ROUND } from '../phase.ts';
import { countLegsWithoutProgress } from '../progress.ts';
import { getConcludedRounds, getOpenQuestions, isGated } from '../selectors.ts';
import type { State } from '../state.ts';
import { getUnapprovedTestChanges } from '../test-integrity.ts';

const MAX_JOBS_WITHOUT_PROGRESS = 3;
/** The pause after each consecutive job that cannot start its agents, about a day in total. */
const START_RETRY_MINUTES = [0, 0, 5, 15, 45, 60, 60, 120, 120, 240, 360, 480];
const MAX_STEP_FAILURES = 3;
const MAX_CONSECUTIVE_CONFLICTS = 5;
const MAX_OUTAGE_MS = 8 * 24 * 3_600_000;

export const createBlockedStop = (cause: Stop['cause'], detail: string): Stop => ({ status: 'blocked', cause, detail });

/** Returns the pause in milliseconds after the latest job's start failure, or `undefined` if no retry is left. */
export function getStartRetryDelay({ jobs }: State): number | undefined {
  const jobsSinceProgress = jobs.slice(jobs.findLastIndex(({ madeProgress }) => madeProgress) + 1);
  const minutes = START_RETRY_MINUTES[jobsSinceProgress.filter(({ isStartFailure }) => isStartFailure).length - 1];
  return minutes === undefined ? undefined : minutes * 60_000;
}

/** Returns the stop for repeated failures. The scheduler applies it without running steps that could fail the same way. */
export function getFailureStop(state: State): Stop | undefined {
  const endedJobs = state.job?.open ? state.jobs.slice(0, -1) : state.jobs;
  // `getStartRetryDelay` limits start failures.
  const recentJobs = endedJobs
    .filter(({ isStartFailure, madeProgress }) => madeProgress || !isStartFailure)
    .slice(-MAX_JOBS_WITHOUT_PROGRESS);
  if (recentJobs.length === MAX_JOBS_WITHOUT_PROGRESS && recentJobs.every(({ madeProgress }) => !madeProgress)) {
    const detail = 'Three jobs in a row ended without finishing a step. Their logs show why.';
    return { ...createBlockedStop('crashes', detail), links: recentJobs.flatMap(({ url }) => url ?? []) };
  }
  if (state.events >= LIMITS.journalEvents) {
    return createBlockedStop(
      'size',
      `The journal has reached its limit of ${LIMITS.journalEvents} events. Start a new run.`,
    );
  }
  for (const [key, { count, error }] of Object.entries(state.failures)) {
    const [kind] = key.split(' ');
    // A leg gets one extra attempt for each fallback model.
    const fallbackCount = kind === 'leg' ? state.settings.workers.length - 1 : 0;
    if (count >= MAX_STEP_FAILURES + fallbackCount) {
      return createBlockedStop('host', `The ${kind} step failed ${count} times in a row. The last time: ${error}`);
    }
  }
  return undefined;
}

function createUnsettledStop(source: 'base' | 'directory'): Stop {
  const detail = {
    base: 'The base branch has broken the finished work several times in a row, and does so again. Continue to have it merged and fixed once more.',
    directory:
      'The directory has changed after its checks several times in a row. Continue once nothing is editing it.',
  }[source];
  return createBlockedStop('unsettled', detail);
}

/** Returns the stop for the `done` phase: `complete`, or `blocked` on withheld changes, test changes or open questions. */
export function getCompletionStop(state: State): Stop {
  const { confirmation } = state.task.verification;
  if (confirmation?.outcome === 'unsettled') return createUnsettledStop(confirmation.base ? 'base' : 'directory');
  const { withheld } = state.task.paths;
  if (withheld.length > 0) {
    const paths = withheld.map(({ path }) => path).join(', ');
    return createBlockedStop('withheld', `The work is done, but these changes could not be pushed: ${paths}.`);
  }
  if (getOpenQuestions(state).some(({ fallback }) => fallback === null)) {
    return createBlockedStop('questions', 'All other work is done. What is left needs your answer.');
  }
  if (getUnapprovedTestChanges(state).length > 0) {
    return createBlockedStop(
      'tests',
      'The checks pass, but the work changes tests or checks in a way that needs your approval.',
    );
  }
  return { status: 'complete', cause: 'done', detail: '' };
}

/** Returns a `blocked`, `plateau` or `stalled` stop if more legs would make no progress. */
export function getStallStop(state: State): Stop | undefined {
  if (state.task.verification.conflictCount > MAX_CONSECUTIVE_CONFLICTS) return createUnsettledStop('base');
  const stop = findStall(state);
  const hosts = stop?.status === 'stalled' ? listAllowableHosts(state, { isRecent: true }) : [];
  return hosts.length > 0 ? { ...createBlockedStop('network', stop?.detail ?? ''), hosts } : stop;
}

function findStall(state: State): Stop | undefined {
  const { task, settings } = state;
  const isStalled = getPhase(state) === 'stalled';
  const blockedBriefs = task.plan.briefs.filter(({ status }) => status === 'blocked');
  if (isStalled && blockedBriefs.length > 0) {
    const blockReasons = blockedBriefs.map(
      ({ handoff }) => handoff?.statement || 'The agent needs a person; see its handoff.',
    );
    return createBlockedStop('agent', [...new Set(blockReasons)].join('\n\n'));
  }
  if (isStalled && task.plan.briefs.some(({ denied, idleLegs }) => denied && idleLegs >= MAX_IDLE_LEGS)) {
    return createBlockedStop('denied', `The agents cannot go on without these tools: ${task.deniedTools.join(', ')}.`);
  }

  const rounds = isGated(state) ? getConcludedRounds(state).slice(task.gate.plateauFrom) : [];
  const latestRound = rounds.at(-1);
  // A note added after the latest round may unblock the work, so it defers the plateau.
  const hasFailedGate =
    latestRound && !isPassingRound(latestRound, settings.passMark) && latestRound.notes >= task.guidance.notes.length;
  if (hasFailedGate && isPlateau(rounds.map(({ verdict }) => verdict))) {
    return { status: 'plateau', cause: 'plateau', detail: 'The last three rounds added under 3 points.' };
  }
  const failureHistories = [task.verification.failures, ...task.plan.briefs.map(({ mergeFailures }) => mergeFailures)];
  const legsWithoutProgress = Math.max(...failureHistories.map(countLegsWithoutProgress));
  if (legsWithoutProgress >= MAX_LEGS_PER_ROUND) {
    const detail = `The checks have failed in the same way for ${legsWithoutProgress} legs.`;
    return { status: 'stalled', cause: 'same-failure', detail };
  }
  return isStalled
    ? { status: 'stalled', cause: 'no-change', detail: 'Three legs in a row changed nothing.' }
    : undefined;
}

export function createBudgetStop({ settings, task }: State, cause: 'usd' | 'hours' | 'legs'): Stop {
  const { usd, legs } = settings.budget;
  if (cause === 'usd' && usd === null) {
    const detail = `The subscription has drawn $${task.usage.creditUsd?.toFixed(2)} of paid credits, for which the default budget is $${DEFAULT_BUDGET.usd}. Set a dollar budget to go on.`;
    return { status: 'budget', cause, detail };
  }
  const detail = {
    usd: `$${task.usage.usd.toFixed(2)} of $${usd?.toFixed(2)} is spent, and what is left would not pay for the next step.`,
    hours: 'The time in the budget is used up.',
    legs: legs === 1 ? 'The one leg is used.' : `All ${legs} legs are used.`,
  }[cause];
  return { status: 'budget', cause, detail };
}

/** Handles a step whose models are all unavailable: parks until the earliest transient outage ends, or else blocks. */
export function handleUnavailableModels(
  state: State,
  now: number,
  outages: Array<State['outages'][string]>,
): EventInput<'parked'> | Stop {
  const [transientOutage] = outages
    .filter(({ kind }) => kind === 'limit' || kind === 'outage')
    .sort((a, b) => a.until - b.until);
  if (transientOutage) {
    const retryDeadline = (state.failingSince ?? now) + MAX_OUTAGE_MS;
    if (now >= retryDeadline)
      return createBlockedStop('outage', `No request has succeeded for eight days. ${transientOutage.detail}`);
    return {
      type: 'parked',
      until: Math.min(transientOutage.until, retryDeadline),
      reason: transientOutage.detail,
      fresh: false,
    };
  }
  const reason = [...new Set(outages.map(({ detail }) => detail))].join('\n');
  if (!reason)
    return createBlockedStop(
      'access',
      'There is no API key or sign-in for the models of this run. Add one, or name others.',
    );
  // A new job would be refused again.
  return state.retriedAccess || outages.some(({ kind }) => kind === 'refusal')
    ? createBlockedStop('access', reason)
    : { type: 'parked', until: now, reason, fresh: true };
}
