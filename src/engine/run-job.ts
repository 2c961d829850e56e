import type { Event } from '../run/journal/events.ts';
import { planNextSteps } from '../run/scheduler/scheduler.ts';
import type { Clock } from '../system/clock.ts';
import { CheckpointScheduler } from './checkpoints.ts';
import { createInbox } from './inbox.ts';
import { openJournal } from './journal.ts';
import type { JobResult, Ports } from './ports.ts';
import { createStepRunner } from './step-runner.ts';

/** Attempts at the claiming save, during which no step is running and another job can take over. */
const MAX_CLAIM_ATTEMPTS = 5;

/** Timers pause while the machine is suspended, so the loop reads the clock at least this often. */
const MAX_WAIT_MS = 60_000;

/** Creates a notifier whose `wait` resolves on `notify` or at the time `until`. */
function createNotifier(clock: Clock): { notify(): void; wait(until: number): Promise<void> } {
  let isNotified = false;
  let resolveWait = (): void => {};
  return {
    notify() {
      isNotified = true;
      resolveWait();
    },
    async wait(until) {
      let cancel = (): void => {};
      if (!isNotified) {
        await new Promise<void>((resolve) => {
          resolveWait = resolve;
          const ms = Math.min(Math.max(until - clock.now(), 0), MAX_WAIT_MS);
          if (until < Infinity) cancel = clock.after(ms, resolve);
        });
      }
      cancel();
      isNotified = false;
    },
  };
}

/** Resumes a run from its stored `events` until it stops, parks or reaches the job's deadline. */
export async function runJob(ports: Ports, events: readonly Event[]): Promise<JobResult> {
  const { clock, host } = ports;
  const notifier = createNotifier(clock);
  const journal = openJournal(ports, events, (event) => {
    checkpoints.onEvent(event);
    host.setHostRules?.({ explicit: state.overrides.network ?? [], public: state.network.learnedHosts });
    notifier.notify();
  });
  const { state, stored } = journal;
  const checkpoints = new CheckpointScheduler(ports, journal, notifier.notify);
  const inbox = createInbox(ports, journal);
  const steps = createStepRunner(ports, journal);
  host.abortSignal.addEventListener('abort', notifier.notify);

  async function saveUntil(isDone: () => boolean, maxAttempts: number): Promise<boolean> {
    while (
      !isDone() &&
      !checkpoints.fatalResult &&
      checkpoints.failureCount < (host.abortSignal.aborted ? 1 : maxAttempts)
    ) {
      await notifier.wait(checkpoints.saveIfDue(true));
    }
    return isDone();
  }

  async function runLoop(): Promise<void> {
    let eventCountAtLastPoll = -1;
    while (!checkpoints.fatalResult && !host.abortSignal.aborted) {
      const plan = planNextSteps(state, clock.now());
      steps.reconcile(plan.steps);
      if (plan.event?.type === 'stopped' && eventCountAtLastPoll !== state.events) {
        // Poll once more, so that a command sent just before the stop is not treated as a follow-up task.
        eventCountAtLastPoll = state.events;
        await inbox.poll();
      } else if (plan.event) {
        journal.append(plan.event);
        if (plan.event.type === 'parked' && !host.shouldWaitWhileParked(state)) return;
      } else if (plan.isJobDone && !(state.parked && host.shouldWaitWhileParked(state))) {
        // Wait for the save, because the push that stores a stop can report events that resume the run.
        if (state.status === 'running' || checkpoints.isFlushed) return;
        await notifier.wait(checkpoints.saveIfDue(true));
      } else {
        steps.refresh();
        const publish = plan.publish === true;
        await notifier.wait(Math.min(plan.replanAt ?? Infinity, checkpoints.saveIfDue(publish, publish)));
      }
    }
  }

  const eventCountBeforeClaim = stored.events;
  journal.append({ type: 'job-started', ...host.job });
  await inbox.poll();
  if (!(await saveUntil(() => stored.events > eventCountBeforeClaim, MAX_CLAIM_ATTEMPTS))) {
    return {
      outcome: checkpoints.fatalResult?.outcome === 'superseded' ? 'superseded' : 'unclaimed',
      state: stored,
      error: checkpoints.error,
    };
  }

  inbox.open();
  try {
    await runLoop();
  } finally {
    inbox.close();
    steps.reconcile([]);
    await steps.waitUntilIdle();
  }
  if (state.stopping && host.abortSignal.aborted) journal.append({ type: 'stopped', stop: state.stopping });
  journal.append({ type: 'job-ended' });
  const saved = await saveUntil(() => checkpoints.isFlushed, Infinity);
  if (!saved) return { outcome: 'unsaved', error: checkpoints.error, ...checkpoints.fatalResult, state: stored };
  host.show(stored, {});
  await checkpoints.waitForAnnouncements();
  return { outcome: 'ended', state: stored };
}
