import type { Event } from '../run/journal/events.ts';
import type { Confirmation } from '../run/journal/schemas.ts';
import { isFailed } from '../run/selectors.ts';
import type { State } from '../run/state.ts';
import { formatDollars, formatTokenCount, pluralize } from '../text/format.ts';
import { sumAgentUsage } from './sections/usage.ts';

const CONFIRMATION_TEXT: Readonly<Record<Confirmation['outcome'], string>> = {
  unchanged: '',
  'merge-passed': 'The base has moved, and the checks pass on the merge',
  merged: 'The base has moved and breaks the work, so it is merged and goes to a worker',
  'base-failed': 'The checks fail on the merge, but also on the base alone',
  inconclusive: 'The checks fail on the merge and on the base alone, so a worker looks for the cause',
  edited: 'The directory has changed, so it is verified again',
  unsettled: 'Changed again after verification',
};

function formatOutcome(event: Event): string {
  switch (event.type) {
    case 'step-aborted':
      return 'Cut short';
    case 'step-failed':
      return `Failed: ${event.error}`;
    case 'leg-ended': {
      const { ending, detail, turns, diff, handoff } = event;
      const handoffStatus = handoff?.recovery ? 'recovery' : (handoff?.status ?? 'none');
      return `Ended: ${ending}${detail ? ` (${detail})` : ''}; handoff: ${handoffStatus}; ${pluralize(turns, 'turn')}; ${pluralize(diff.files, 'file')} changed`;
    }
    case 'checked':
      if (event.results.length === 0) return '';
      return `${event.results.filter((result) => !isFailed(result)).length} of ${pluralize(event.results.length, 'check')} green`;
    case 'test-integrity-checked':
      return `${pluralize(event.result.changes.length, 'change')} to the original tests`;
    case 'merged':
      if (event.position.conflict) return 'A conflict goes back to the worker';
      return event.failedChecks.length > 0 ? 'A check turned red, and goes back to the worker' : 'Merged';
    case 'setup-completed':
      return event.failure ? 'Failed' : 'Done';
    case 'planned':
      return pluralize(Math.max(event.briefs.length, 1), 'brief');
    case 'work-recovered':
      return event.position.unfinished || event.handoff ? 'Took up what the last job left' : '';
    case 'reverted':
      return event.commit ? 'Back at the tree that passed' : 'Not reverted, since the base was merged after that tree';
    case 'synced':
      return event.position.conflict ? 'The base has moved into conflict, which goes to a worker' : '';
    case 'confirmed':
      return CONFIRMATION_TEXT[event.confirmation.outcome];
    case 'ci-completed':
      return event.ci.verdict === 'absent' ? '' : event.ci.verdict;
    default:
      return 'Done';
  }
}

/** Formats a step's final log line: its outcome and usage. Empty for a routine step with nothing to report. */
export function describeStepEnd(state: State, event: Event): string {
  if (!('step' in event) || typeof event.step !== 'string' || !state.agents[event.step]) return formatOutcome(event);
  const { input, output, cacheRead, cacheWrite, usd, estimated } = sumAgentUsage(state, [event.step]);
  const tokenSummary = `${formatTokenCount(input + cacheRead + cacheWrite)} tokens in, ${formatTokenCount(output)} out`;
  return `${formatOutcome(event)}; ${tokenSummary}; ${estimated ? '≈' : ''}${formatDollars(usd)}`;
}
