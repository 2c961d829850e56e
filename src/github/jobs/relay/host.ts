import type {
  Host,
  HostEvent,
  HostEventSource,
  RunDisplay,
  RunStore,
  TargetRepository,
} from '../../../engine/ports.ts';
import { getErrorMessage } from '../../../errors.ts';
import type { State } from '../../../run/state.ts';
import { createStateFileWriter } from '../../../views/state-files.ts';
import { isWorkflowPath } from '../../../workspace/filter/paths.ts';
import { waitForCi } from '../../ci/wait-for-ci.ts';
import { getCurrentBaseBranch } from '../../repository/base-branch.ts';
import { canPushWorkflows } from '../../repository/workflow-permission.ts';
import { Publisher } from '../../state/publisher.ts';
import { getBranchRef } from '../../state/remote.ts';
import { createWorkflowConflictStop } from '../../state/stop-reasons.ts';
import { isShortPause, type RunHandle } from '../run-handle.ts';
import type { SuccessorJob } from '../successor-job.ts';
import { createStepLogger } from './job-log.ts';
import type { RelayJob } from './ports.ts';
import type { PreparedJob } from './prepare.ts';
import { retryRead } from './retry.ts';

const POLL_INTERVAL_MS = { min: 500, max: 8000 };
/** A push detects a moved branch anyway; this periodic check only avoids a leg building on a stale tip. */
const POLLS_PER_BRANCH_CHECK = 8;

export interface HostOptions {
  run: RunHandle;
  prepared: PreparedJob;
  successorJob: SuccessorJob;
  inbox(state: State): Promise<HostEvent[]>;
  /** Called once, at the first agent activity, after which background work no longer delays start-up. */
  onFirstAgentActivity(): void;
}

/** GitHub recommends at most six pushes a minute to a repository. */
const MIN_PUSH_INTERVAL_MS = 10_000;

function createRunStore(job: RelayJob, { run, successorJob }: HostOptions, publisher: Publisher): RunStore {
  return {
    texts: run.ref.texts,
    minSaveIntervalMs: MIN_PUSH_INTERVAL_MS,
    async save(checkpoint) {
      const saveResult = await publisher.save(checkpoint);
      if (saveResult.outcome === 'failed')
        job.log.info(`A checkpoint failed, and will be tried again: ${saveResult.error}`);
      if (saveResult.outcome === 'saved') successorJob.queueOnce();
      return saveResult;
    },
  };
}

function createEventSource(job: RelayJob, { prepared, inbox }: HostOptions, publisher: Publisher): HostEventSource {
  const remainingMs = (prepared.started.deadline ?? Infinity) - job.clock.now();
  let pollCount = 0;
  return {
    pollMs: Math.min(Math.max(remainingMs / 40, POLL_INTERVAL_MS.min), POLL_INTERVAL_MS.max),
    async pollEvents(state) {
      pollCount += 1;
      // With no step running, this may be the last poll before a stop.
      const isBranchCheckDue = state.running.length === 0 || pollCount % POLLS_PER_BRANCH_CHECK === 0;
      const shouldCheckBranch = pollCount > 1 && state.status === 'running' && isBranchCheckDue;
      // `pollBranch` returns each event once, so it runs after the read that can reject.
      const inboxEvents = await inbox(state);
      return [...inboxEvents, ...(shouldCheckBranch ? await publisher.pollBranch().catch(() => []) : [])];
    },
  };
}

function createRunDisplay(job: RelayJob, options: HostOptions): RunDisplay {
  const { run, prepared, successorJob, onFirstAgentActivity } = options;
  const { ref, display } = run;
  const writeStateFiles = createStateFileWriter({
    read: ref.texts.read,
    write: async (name, text) => prepared.agentRuntime.marathonDirectory.write(name, text),
  });
  const log = createStepLogger(job);
  let hasAgentActivity = false;
  return {
    show: (state, activity) => display.board.scheduleUpdate(state, activity),
    appendTranscript: job.transcript?.append,
    log(entry) {
      log(entry);
      if (hasAgentActivity || entry.kind !== 'detail' || !('model' in entry.step)) return;
      hasAgentActivity = true;
      onFirstAgentActivity();
    },
    async announce(state) {
      // The status files are read only by the workflow's later steps and from the cache, so the last checkpoint suffices.
      const renderContext = state.job?.open ? undefined : display.board.getRenderContext(state);
      const pendingWrite = writeStateFiles(state, renderContext).catch((error) =>
        job.log.info(`The files in .marathon/ could not be written: ${getErrorMessage(error)}`),
      );
      if (state.parked) await successorJob.waitUntilQueued();
      await Promise.all([pendingWrite, display.announce(state)]);
    },
  };
}

function createTargetRepository(job: RelayJob, { run }: HostOptions, publisher: Publisher): TargetRepository {
  function fetchBaseTip(signal?: AbortSignal): Promise<string | undefined> {
    const read = async (): Promise<string | undefined> =>
      job.remote.fetch(getBranchRef(await getCurrentBaseBranch(job, run.state)), 'history');
    return retryRead(job, read, signal);
  }
  return {
    fetchBaseTip,
    async checkBaseConflicts(conflictedPaths) {
      const workflowPath = conflictedPaths.find(isWorkflowPath);
      if (workflowPath === undefined || (await canPushWorkflows(job.client))) return undefined;
      return createWorkflowConflictStop(run.state, workflowPath);
    },
    waitForCi: (commit, signal) =>
      waitForCi(job, {
        commit,
        fetchBaseTip: () => fetchBaseTip(signal),
        publishedAt: publisher.publishedAt,
        waitingSince: getCiWaitStart(run, job.clock.now(), commit),
        texts: run.ref.texts,
        signal,
        onChecks: (checks) => run.display.board.recordChecks(commit, checks),
      }),
  };
}

export function createHost(job: RelayJob, options: HostOptions): Host {
  const { clock, remote, client } = job;
  const { run, prepared } = options;
  const publisher = new Publisher({
    remote,
    clock,
    ref: run.ref,
    state: run.state,
    tip: prepared.tip,
    onlyWhenDue: client.getAppToken !== undefined,
    getCommentIndex: () => run.comments.index,
  });
  return {
    ...createRunStore(job, options, publisher),
    ...createEventSource(job, options, publisher),
    ...createRunDisplay(job, options),
    ...createTargetRepository(job, options, publisher),
    job: prepared.started,
    abortSignal: job.abortSignal,
    shouldWaitWhileParked: (state) =>
      isShortPause(state, clock.now()) && clock.now() < (prepared.started.deadline ?? Infinity),
    instructions: job.settings.instructions ?? '',
    commitInstructions: prepared.commitInstructions,
    pullRequestTemplate: prepared.pullRequestTemplate,
    redact: job.redact,
    // The sandbox replaces command approval, and `sandbox: off` is the user's explicit consent.
    isCommandAllowed: async () => true,
    setHostRules: (rules) => prepared.agentRuntime.network?.setRules('run', rules),
  };
}

/** Returns when the CI wait for `commit` began. The timeout is per run, so it continues across jobs. */
function getCiWaitStart({ events, state }: RunHandle, now: number, commit: string): number {
  if (commit !== state.published) return now;
  const boundaryIndex = events.findLastIndex(
    ({ type }) => type === 'published' || type === 'ci-completed' || type === 'stopped',
  );
  return (
    events.slice(boundaryIndex + 1).find((event) => event.type === 'step-started' && event.step.kind === 'ci')?.at ??
    now
  );
}
