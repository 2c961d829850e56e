import { getChargeableMs } from '../budget.ts';
import type { Event, EventOf } from '../journal/events.ts';
import { DECISION_TYPES } from '../journal/events.ts';
import type { State } from '../state.ts';
import { applyAutoFixConfigured, applyAutoFixStarted } from './auto-fix.ts';
import { applyBranchEvent, applyUncommittedUpdate } from './branch.ts';
import { applyBriefConcluded, applyBriefRebased, applyBriefsDecision, applySnapshot } from './briefs.ts';
import { applyCommand } from './commands.ts';
import { applyExtraRoundDecision } from './extra-rounds.ts';
import { applyRoundDecision } from './gate.ts';
import { applyJobEvent } from './jobs.ts';
import { applyHostDenied, applyHostsLearned } from './network.ts';
import { applyDefaultAnswers } from './questions.ts';
import { applyModelUnavailable, applyUsageRecorded } from './spend.ts';
import { applyStatusEvent } from './status.ts';
import { endStep, startStep } from './steps.ts';
import { applyNotesDelivered, createInitialState, inheritDefects } from './task.ts';

/** Reduces `events` to a state. `events[0]` must be `started`, which `parseJournal` guarantees. */
export function foldJournal(events: readonly Event[]): State {
  const state = createInitialState(events[0] as EventOf<'started'>);
  for (const event of events.slice(1)) applyEvent(state, event);
  return state;
}

/** Mutates `state`, so that folding a journal takes linear time. Does not mutate `event`. */
export function applyEvent(state: State, event: Event): void {
  if (event.type !== 'job-started' && event.type !== 'jobs-lost') {
    state.task.usage.activeMs += getChargeableMs(state, event.at);
  }
  dispatchEvent(state, event);
  if (!DECISION_TYPES.has(event.type)) state.events += 1;
  state.updatedAt = Math.max(state.updatedAt, event.at);
}

function dispatchEvent(state: State, event: Event): void {
  switch (event.type) {
    case 'started':
    case 'tick':
      break;
    case 'job-started':
    case 'job-ended':
    case 'jobs-lost':
      applyJobEvent(state, event);
      break;
    case 'stop-requested':
    case 'stopped':
    case 'parked':
    case 'resumed':
      applyStatusEvent(state, event);
      break;
    case 'pull-request-opened':
    case 'published':
    case 'branch-moved':
    case 'push-rejected':
      applyBranchEvent(state, event);
      break;
    case 'command-received':
      applyCommand(state, event);
      break;
    case 'auto-fix-configured':
      applyAutoFixConfigured(state, event);
      break;
    case 'auto-fix-started':
      applyAutoFixStarted(state, event);
      break;
    case 'defaults-taken':
      applyDefaultAnswers(state, event.at);
      break;
    case 'notes-delivered':
      applyNotesDelivered(state, event);
      break;
    case 'usage-recorded':
      applyUsageRecorded(state, event);
      break;
    case 'model-unavailable':
      applyModelUnavailable(state, event);
      break;
    case 'uncommitted-updated':
      applyUncommittedUpdate(state, event);
      break;
    case 'host-denied':
      applyHostDenied(state, event);
      break;
    case 'hosts-learned':
      applyHostsLearned(state, event);
      break;
    case 'brief-rebased':
      applyBriefRebased(state, event);
      break;
    case 'snapshot':
      applySnapshot(state, event);
      break;
    case 'disputes-changed':
    case 'round-concluded':
      applyRoundDecision(state, event);
      break;
    case 'defects-inherited':
      inheritDefects(state);
      break;
    case 'brief-concluded':
      applyBriefConcluded(state, event);
      break;
    case 'notes-handled':
      state.task.guidance.handledNoteCount = event.count;
      break;
    case 'extra-round-started':
    case 'extra-rounds-ended':
      applyExtraRoundDecision(state, event);
      break;
    case 'plan-discarded':
    case 'planning-skipped':
    case 'work-reopened':
      applyBriefsDecision(state, event);
      break;
    case 'step-started':
      startStep(state, event);
      break;
    default:
      endStep(state, event);
  }
}
