import { appendEvent } from '../../../run/journal/append.ts';
import type { EventInput } from '../../../run/journal/events.ts';
import { JournalError } from '../../../run/journal/serialization.ts';
import type { State } from '../../../run/state.ts';
import { renderJobSummary } from '../../../views/board.ts';
import { renderNotice } from '../../../views/posts.ts';
import { buildActionOutputs } from '../../../views/summary.ts';
import { enableWakeWorkflow } from '../../actions/dispatch.ts';
import { CommentStore } from '../../display/comment-store.ts';
import { findPullRequest } from '../../display/open-pull-request.ts';
import { createInbox } from '../../inbox/inbox.ts';
import { getStateRef } from '../../state/layout.ts';
import { readRunAtCommit } from '../../state/stored-run.ts';
import { findAutoFix } from '../find-auto-fix.ts';
import { isDue, RunHandle } from '../run-handle.ts';
import { detectAutoFixSettings } from './auto-fix.ts';

import type { RelayContext, RelayJob } from './ports.ts';
import { retryRead } from './retry.ts';

/** Runs one relay job. Relay jobs are interchangeable: state comes from the state ref, and commands from comments. */
export async function runRelay(job: RelayJob, stepStartedAt: number): Promise<void> {
  const run = await restoreRun(job, job.context.run ?? '');
  if (!run) return;
  const inbox = createInbox(job, run.ref.texts);
  let { state } = run;
  const { isIdle, events } = await readInitialEvents(job, state, inbox);
  if (isIdle) await handleIdleRun(job, run, events);
  else state = await (await import('./run-engine.ts')).processRun(job, { run, inbox, stepStartedAt }, events);
  job.log.setOutputs(buildActionOutputs(state));
  await job.page.writeSummary(job.redact(renderJobSummary(state, run.display.board.getRenderContext(state))));
}

async function restoreRun(job: RelayJob, id: string): Promise<RunHandle | undefined> {
  const { remote, log } = job;
  const tip = await retryRead(job, () => remote.fetch(getStateRef(id), 'tip'));
  if (tip === undefined) {
    log.info(`There is no run ${id}: ${getStateRef(id)} does not exist.`);
    return undefined;
  }
  try {
    return new RunHandle(job, remote, await readRunAtCommit(remote, id, tip));
  } catch (error) {
    if (!(error instanceof JournalError)) throw error;
    const message = `${error.message} The run is stored in ${getStateRef(id)}.`;
    log.fail(message);
    const key = `unreadable-${tip}`;
    const pullRequest = await findPullRequest(job, `${job.settings.branchPrefix ?? 'marathon/'}${id}`);
    const comments = new CommentStore(job, id, { ids: {}, at: 0 });
    await comments.post(pullRequest ?? Number.parseInt(id, 10), key, renderNotice(id, key, message));
    return undefined;
  }
}

/** Returns whether the run needs no engine, and the events that this job must append first. */
async function readInitialEvents(
  job: RelayJob,
  state: State,
  inbox: RelayContext['inbox'],
): Promise<{ isIdle: boolean; events: EventInput[] }> {
  const settingsEvents = await detectAutoFixSettings(job, state);
  if (isDue(state, job.clock.now())) return { isIdle: false, events: settingsEvents };
  // Enabling auto-fix affects only a later completion, so an idle run is not written to for that.
  const events = [...(state.autoFix ? settingsEvents : []), ...(await retryRead(job, () => inbox(state)))];
  const at = job.clock.now();
  const nextState = events.length > 0 ? structuredClone(state) : state;
  for (const event of events) appendEvent(nextState, event, { at, redact: job.redact });
  // The engine reads the inbox itself.
  if (isDue(nextState, at)) return { isIdle: false, events: settingsEvents };
  const { cause } = await retryRead(job, () => findAutoFix(job, nextState));
  return cause ? { isIdle: false, events: [...events, { type: 'auto-fix-started', cause }] } : { isIdle: true, events };
}

/** For a run that needs no agent: stores `events` and posts missing comments. Queues no successor job. */
async function handleIdleRun(job: RelayJob, run: RunHandle, events: readonly EventInput[]): Promise<void> {
  const { state, display } = run;
  if (events.length > 0) {
    run.appendEventsNow(events);
    if (!(await run.store())) return;
  }
  if (state.parked) display.board.hasWakeWorkflow = await enableWakeWorkflow(job);
  if (!(await display.completeAnnouncement(state))) job.log.fail('Not all that the run has to say could be posted.');
  job.log.info(`Run ${state.start.run} is ${state.status}, and there is nothing to do.`);
}
