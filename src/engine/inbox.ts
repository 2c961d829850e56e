import type { State } from '../run/state.ts';
import { createMutex } from '../system/mutex.ts';
import type { Journal } from './journal.ts';
import type { HostEvent, HostEventSource, Ports } from './ports.ts';

/** Whether `state` already reflects `hostEvent`. Appending duplicates would make every checkpoint trigger another. */
export function isDuplicateEvent(state: State, hostEvent: HostEvent): boolean {
  switch (hostEvent.type) {
    case 'command-received':
      return hostEvent.id === state.start.command || state.commands.some(({ id }) => id === hostEvent.id);
    case 'stop-requested':
      return state.stop !== undefined || state.stopping?.cause === hostEvent.stop.cause;
    case 'published':
      return hostEvent.commit === state.published;
    case 'branch-moved':
      return hostEvent.tip === state.movedTo || hostEvent.tip === state.published;
    case 'push-rejected':
      return state.rejectedPaths.length > 0;
    case 'pull-request-opened':
      return hostEvent.number === state.pullRequest;
  }
}

export interface Inbox {
  /** Polls once. Errors are ignored, because the host returns a command again until it is applied. */
  poll(): Promise<void>;
  /** Starts polling every `host.pollMs`. */
  open(): void;
  close(): void;
}

export function createInbox({ clock, host }: Ports<HostEventSource>, journal: Journal): Inbox {
  const closed = new AbortController();
  const runExclusive = createMutex();
  let cancelPoll = (): void => {};

  const pollOnce = async (): Promise<void> => {
    const hostEvents = await host.pollEvents(journal.state).catch(() => []);
    for (const hostEvent of hostEvents)
      if (!closed.signal.aborted && !isDuplicateEvent(journal.state, hostEvent)) journal.append(hostEvent);
  };
  const poll = (): Promise<void> => runExclusive(pollOnce);
  function schedulePoll(): void {
    if (closed.signal.aborted) return;
    // Polling continues after a failure, or a later `stop` would never be read.
    cancelPoll = clock.after(host.pollMs, () => {
      poll().then(schedulePoll, schedulePoll);
    });
  }
  function close(): void {
    closed.abort();
    cancelPoll();
  }
  return { poll, open: schedulePoll, close };
}
