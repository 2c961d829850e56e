import { appendEvent } from '../run/journal/append.ts';
import type { Event, EventInput } from '../run/journal/events.ts';
import { applyEvent, foldJournal } from '../run/reducers/fold.ts';
import type { State } from '../run/state.ts';
import type { Ports } from './ports.ts';

/** A job's in-memory journal: the current state, the stored state, and the events between them. */
export interface Journal {
  readonly state: State;
  readonly stored: State;
  readonly unsaved: readonly Event[];
  append(eventInput: EventInput): Event;
  /** Returns the unsaved events and excludes them from coalescing, because a save that reports failure may have succeeded. */
  beginSave(): Event[];
  markStored(count: number): void;
}

export function openJournal(
  { clock, host }: Ports,
  events: readonly Event[],
  onAppend: (event: Event) => void,
): Journal {
  const state = foldJournal(events);
  const stored = structuredClone(state);
  const unsaved: Event[] = [];
  let inFlightCount = 0;

  /** Removes the previous unsaved `usage-recorded` event of `agent` if only `usage-recorded` events follow it, since usage is cumulative. */
  function dropSupersededUsage(agent: string): void {
    for (let index = unsaved.length - 1; index >= inFlightCount; index--) {
      const older = unsaved[index];
      if (older?.type !== 'usage-recorded') return;
      if (older.agent !== agent) continue;
      unsaved.splice(index, 1);
      state.events -= 1;
      return;
    }
  }

  return {
    state,
    stored,
    unsaved,
    append(eventInput) {
      const [event, ...decisions] = appendEvent(state, eventInput, {
        at: clock.now(),
        redact: (text) => host.redact(text),
      });
      if (event.type === 'usage-recorded') dropSupersededUsage(event.agent);
      unsaved.push(event, ...decisions);
      onAppend(event);
      return event;
    },
    beginSave() {
      inFlightCount = unsaved.length;
      return [...unsaved];
    },
    markStored(count) {
      for (const event of unsaved.splice(0, count)) applyEvent(stored, event);
      inFlightCount = 0;
    },
  };
}
