import { rmSync } from 'node:fs';
import { createAgentPool } from '../../agents/agent-pool.ts';
import { runJob } from '../../engine/run-job.ts';
import { UsageError } from '../../errors.ts';
import type { Repository } from '../../git/repository.ts';
import { archiveHandoff } from '../../project-state/handoff-file.ts';
import type { JobCapabilities } from '../../run/journal/schemas.ts';
import { getMainBrief } from '../../run/phase.ts';
import { foldJournal } from '../../run/reducers/fold.ts';
import type { State } from '../../run/state.ts';
import { systemClock } from '../../system/clock.ts';
import { freezeYoungGenerationSize } from '../../system/heap.ts';
import { getWorkerCapacity } from '../../system/worker-capacity.ts';
import { sanitizeForTerminal } from '../../text/sanitize.ts';
import type { TimeInterval } from '../../workspace/in-place/edit-tracker.ts';
import type { InPlaceWorkspace } from '../../workspace/in-place/in-place-workspace.ts';
import { EXIT_CODES, type Invocation, printLines } from '../invocation.ts';
import { enqueueMessage } from '../store/inbox.ts';
import type { ProjectStore } from '../store/project-store.ts';
import { listWriterIntervals, resolveEditLog, resolveLastResult } from '../store/run-change.ts';
import type { StoredRun } from '../store/stored-run.ts';
import { TerminalConsole } from '../terminal/console.ts';
import { TerminalDisplay } from '../terminal/display.ts';
import { isInteractive } from '../terminal/prompt.ts';
import { QuestionPrompter } from '../terminal/question-prompter.ts';
import { watchBranch } from './branch-watcher.ts';
import { createCommandApprover } from './command-approval.ts';
import { createLocalHost } from './host.ts';
import { formatChangedIgnoredNotices } from './ignored-file-notices.ts';
import { getAgentPoolDirectory, type Isolation, withCliAdapters } from './isolation.ts';
import { formatUnusableReason, type JobPlan } from './plan.ts';
import { createSandboxConflictFinder } from './sandbox-conflict.ts';
import { createJobRedactor } from './secrets.ts';
import { watchSignals } from './signals.ts';
import { withEditTracking } from './track-edits.ts';
import { withUserTools } from './user-tools.ts';

export interface LocalJob {
  invocation: Invocation;
  project: ProjectStore;
  workspace: InPlaceWorkspace;
  isolation: Isolation;
  repository: Repository;
  run: StoredRun;
  plan: JobPlan;
  /** Whether the job runs in the background, where the user answers questions through `marathon say`. */
  detached: boolean;
}

const IN_PLACE_INSTRUCTIONS =
  "This is the user's own directory: leave your changes uncommitted, and push nothing. Do not run `git add`, `git commit` or `git stash`; `git mv` and `git show HEAD:<path>` work.";

const listNetworkRules = ({ inputSettings: { network } }: JobPlan): string[] => (Array.isArray(network) ? network : []);

/** Applies the stored `state` to the protected paths and to the network filter. */
async function prepareProtection({ workspace, isolation, repository, plan }: LocalJob, state: State): Promise<void> {
  const hasInterruptedLeg =
    state.running.some(({ step }) => step.kind === 'leg' && !step.worker) || getMainBrief(state)?.interrupted === true;
  await workspace.protectPaths(plan.overrides.protect ?? state.settings.protect, { hasInterruptedLeg });
  isolation.network?.setRules('setting', { explicit: listNetworkRules(plan) });
  isolation.network?.setRegistryCommit({ repository, commit: state.start.head, subdirectory: workspace.subdirectory });
}

async function startEditTracking({ workspace, run }: LocalJob, state: State): Promise<void> {
  const writerIntervals: TimeInterval[] = state.job ? listWriterIntervals(run, state) : [[0, Date.now()]];
  run.writeMetadata('writer-intervals', writerIntervals);
  const tree = state.job ? await resolveLastResult(workspace, run, state) : state.start.head;
  const log = await resolveEditLog(workspace, run, state, tree);
  if (log.unattributedPaths.length > 0) run.writeMetadata('edits', log);
  workspace.trackEdits({
    tree,
    log,
    storeLog: (nextLog) => run.writeMetadata('edits', nextLog),
    storeWriterInterval(interval) {
      writerIntervals.push(interval);
      try {
        run.writeMetadata('writer-intervals', writerIntervals);
      } catch {
        // The next call stores it. If the disk stays full, the journal's write reports that.
      }
    },
  });
}

function getJobCapabilities({ invocation, isolation, plan, detached }: LocalJob): JobCapabilities {
  return {
    access: plan.access,
    capacity: getWorkerCapacity(),
    attended: detached || isInteractive(invocation),
    tools: [`node ${process.versions.node}`],
    network: isolation.network && { rules: listNetworkRules(plan), servicePorts: [...isolation.network.servicePorts] },
    withheldVariables: isolation.withheldNames,
    notices: plan.notices,
  };
}

function createLocalAgentPool({
  invocation,
  project,
  workspace,
  isolation,
  plan,
}: LocalJob): ReturnType<typeof createAgentPool> {
  const poolDirectory = getAgentPoolDirectory(project);
  rmSync(poolDirectory, { recursive: true, force: true });
  return createAgentPool({
    launcher: withCliAdapters(workspace.launcher, isolation, plan),
    clock: systemClock,
    environment: invocation.env,
    settings: plan.inputSettings,
    toolPolicy: 'restricted',
    privateDirectory: poolDirectory,
    credentialsByProvider: Object.fromEntries(
      plan.clis.map(({ provider, accounts }) => [provider, accounts.map(({ credential }) => credential)]),
    ),
    async resolveExecutable(provider) {
      const cli = plan.clis.find((candidate) => candidate.provider === provider);
      if (!cli?.executable)
        throw new UsageError(formatUnusableReason({ provider, executable: undefined, accounts: [] }));
      return cli.executable;
    },
  });
}

/** Runs the engine in this process until the run stops. Returns the exit code. */
export async function runLocalJob(requestedJob: LocalJob): Promise<number> {
  freezeYoungGenerationSize();
  const inputSettings = withUserTools(
    requestedJob.plan,
    requestedJob.invocation.env,
    requestedJob.isolation.launcher.sandboxed,
  );
  const job = { ...requestedJob, plan: { ...requestedJob.plan, inputSettings } };
  const { invocation, project, workspace, isolation, run, plan } = job;
  const events = run.readEvents();
  const storedState = foldJournal(events);
  await prepareProtection(job, storedState);
  await startEditTracking(job, storedState);
  if (isolation.withheldNames.length > 0) {
    const names = sanitizeForTerminal(isolation.withheldNames.join(', '));
    printLines(invocation, `Withheld from commands and checks: ${names}.`, 'To pass one on: --pass-env NAME');
  }
  const pollBranch = await watchBranch(workspace.readBranch);
  const console = new TerminalConsole(invocation);
  const display = new TerminalDisplay(invocation, console, run, {
    quiet: plan.inputSettings.quiet ?? false,
    printedPosts: storedState.posts,
  });
  const questionPrompter = isInteractive(invocation)
    ? new QuestionPrompter(invocation, console, (message) => enqueueMessage(run, message))
    : undefined;
  const stopController = new AbortController();
  stopController.signal.addEventListener('abort', () => questionPrompter?.close());
  const signals = watchSignals(() => {
    stopController.abort();
    console.print('\nWrapping up. Press Ctrl-C again to stop at once.');
    enqueueMessage(run, { text: 'stop', command: { kind: 'stop' } });
  });
  const host = createLocalHost({
    job: {
      job: { id: `${Date.now()}-${process.pid}` },
      deadline: null,
      settings: plan.settings,
      capabilities: getJobCapabilities(job),
      previousEndedAt: run.getLastActivityTime(),
    },
    abortSignal: signals.abortSignal,
    instructions: [IN_PLACE_INSTRUCTIONS, plan.inputSettings.instructions].filter(Boolean).join('\n\n'),
    redact: createJobRedactor(invocation.env, plan.clis),
    isCommandAllowed: createCommandApprover({
      invocation,
      console,
      run,
      plan,
      stopSignal: AbortSignal.any([stopController.signal, signals.abortSignal]),
    }),
    workDir: project.path,
    pollBranch,
    setHostRules: (rules) => isolation.network?.setRules('run', rules),
    findSandboxConflict: createSandboxConflictFinder(invocation.env, project, run),
    run,
    display,
    questionPrompter,
  });

  const agentPool = await createLocalAgentPool(job);
  const { outcome, state, error } = await agentPool
    .verifyProviders(plan.providers, project.path)
    .then(() =>
      runJob(
        { clock: systemClock, agents: withEditTracking(agentPool, workspace, project.path), workspace, host },
        events,
      ),
    )
    .finally(async () => {
      stopController.abort();
      display.close();
      await agentPool.close();
      signals.dispose();
    });

  if (outcome !== 'ended') {
    throw new Error(`The run could not be saved in ${run.path}: ${error}. Fix that, then run "marathon continue".`);
  }
  const ignoredFileNotices = formatChangedIgnoredNotices(run);
  if (ignoredFileNotices.length > 0) printLines(invocation, ...ignoredFileNotices);
  if (state.status === 'complete') archiveHandoff(project.path);
  if (!state.stop)
    printLines(invocation, 'Interrupted. The work so far is in place; "marathon continue" goes on with it.');
  return state.status === 'complete' ? EXIT_CODES.ok : (signals.getExitCode() ?? EXIT_CODES.unfinished);
}
