// The only way in which events enter a journal, whichever job or command writes them.

import { commandSchema, overridesSchema } from '../../commands/command.ts';
import { UsageError } from '../../errors.ts';
import { mapStrings } from '../../text/json.ts';
import { applyEvent, foldJournal } from '../reducers/fold.ts';
import { DECISION_RULES } from '../scheduler/decisions.ts';
import type { State } from '../state.ts';
import { type Event, type EventInput, eventSchema, JOURNAL_FORMAT, OUT_OF_RANGE_COMMAND } from './events.ts';

export interface AppendOptions {
  /** The event's time. An earlier time than `state.updatedAt` is raised to it. */
  at: number;
  redact(text: string): string;
}

/** Stamps, redacts and validates `input`. One invalid event would make the whole journal unreadable. */
function createEvent(input: EventInput, { at, redact }: AppendOptions): Event {
  return eventSchema.parse(mapStrings({ ...input, at }, redact));
}

/** Replaces a command that fails validation, which would otherwise stay in the inbox and fail every job. */
function toStorableInput(input: EventInput): EventInput {
  if (input.type !== 'command-received' || commandSchema.safeParse(input.command).success) return input;
  return { ...input, command: OUT_OF_RANGE_COMMAND };
}

function appendDecisions(state: State, cause: Event, options: AppendOptions): Event[] {
  return DECISION_RULES.flatMap((decide) => {
    const decision = state.status === 'running' && decide(state, cause);
    if (!decision) return [];
    const event = createEvent(decision, options);
    applyEvent(state, event);
    return event;
  });
}

/**
 * Applies `input` to `state`, and returns the events to store: its own, then the decisions that follow from it.
 * Throws, with `state` unchanged, if `input` could not be read back.
 */
export function appendEvent(state: State, input: EventInput, { at, redact }: AppendOptions): [Event, ...Event[]] {
  if (input.type === 'started') throw new Error('A `started` event is valid only as the first event of a journal.');
  const options = { at: Math.max(at, state.updatedAt), redact };
  const event = createEvent(toStorableInput(input), options);
  applyEvent(state, event);
  if (event.type === 'usage-recorded' || event.type === 'tick') return [event];
  return [event, ...appendDecisions(state, event, options)];
}

/** Returns the first events of a new run, and their state. */
export function startJournal(
  start: Omit<EventInput<'started'>, 'type' | 'format'>,
  options: AppendOptions,
): { state: State; events: Event[] } {
  if (!overridesSchema.safeParse(start.overrides).success) throw new UsageError(OUT_OF_RANGE_COMMAND.ask);
  const event = createEvent({ type: 'started', ...start, format: JOURNAL_FORMAT }, options);
  const state = foldJournal([event]);
  return { state, events: [event, ...appendDecisions(state, event, options)] };
}
