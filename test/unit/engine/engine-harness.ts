// Runs one job of the real engine with the simulation's git, agents and clock, and an in-memory host.
import type { AgentRequest } from '../../../src/agents/agent.ts';
import type { Checkpoint, Host, HostEvent, SaveResult } from '../../../src/engine/ports.ts';
import { runJob } from '../../../src/engine/run-job.ts';
import type { Event } from '../../../src/run/journal/events.ts';
import { type AgentBehavior, MemoryAgent } from '../../simulation/agents.ts';
import { getChangedPaths, MemoryClone, MemoryGit, type Tree } from '../../simulation/git.ts';
import { ProcessClock, VirtualClock } from '../../simulation/virtual-clock.ts';
import { type MemoryDirectory, MemoryWorkspace, type Shell } from '../../simulation/workspace.ts';
import { createCharter, StateDriver } from '../run/state-driver.ts';

interface TestJobOptions {
  settings?: Record<string, string>;
  /** Creates the behavior of each agent. `leg` is the 1-based index of the agent. */
  agent(directory: MemoryDirectory, leg: number, request: AgentRequest): AgentBehavior;
  title?: string;
  taskText?: string;
  /** The files of the start commit. */
  files?: Record<string, string>;
  runCommand?: Shell['run'];
  /** Simulates a rebase that removed the run's first commit from the repository. */
  rebased?: boolean;
  /** Whether the agent process crashes on this request. `request` is 1-based. */
  shouldCrash?(request: number): boolean;
  priceUsd?: number;
  jobMs?: number;
  minSaveIntervalMs?: number;
  save?(checkpoint: Checkpoint, elapsedMs: number): SaveResult | Promise<SaveResult> | undefined;
  inbox?(elapsedMs: number): HostEvent[];
  /** Replaces `runCommand` for commands without output. */
  getExitCode?(command: string, files: Tree, workspace: MemoryWorkspace): number;
  /** Returns the files of the base's tip at the `fetchCount`th fetch, which is 1-based. */
  getBaseFiles?(fetchCount: number): Record<string, string>;
  /** The workspace has no verification checkout. */
  inPlace?: boolean;
}

export const KICKOFF_ANSWER = {
  title: 'Task',
  keys: createCharter().keys,
  targets: [],
  checks: [],
  redOutsideTask: [],
  limit: { usd: null, hours: null },
  hasTask: true,
  answers: [],
  questions: [],
  splits: false,
};

export const TURN_MS = 10_000;

export async function runTestJob({
  settings,
  agent,
  title = 'Task',
  taskText = 'The words',
  files = {},
  runCommand = () => ({ exitCode: 0, output: '' }),
  rebased,
  shouldCrash,
  priceUsd = 0.01,
  jobMs,
  minSaveIntervalMs = 0,
  save,
  inbox,
  getExitCode,
  getBaseFiles,
  inPlace,
}: TestJobOptions) {
  const clock = new ProcessClock(new VirtualClock());
  const clone = new MemoryClone(new MemoryGit());
  const startedAt = clock.now();
  const workspace = new MemoryWorkspace(clone, clock, {
    run: getExitCode
      ? (command, tree) => ({ exitCode: getExitCode(command, tree, workspace), output: '' })
      : runCommand,
    getDurationMs: () => 10,
  });
  const [start, job] = new StateDriver({ gate: 'off', ...settings }).events.filter(({ type }) =>
    type.endsWith('started'),
  ) as [Event & { type: 'started' }, Event & { type: 'job-started' }];
  const [base, head] = [clone.commit([], new Map([['base', '']])), clone.commit([], new Map(Object.entries(files)))];
  if (inPlace) workspace.withVerificationCheckout = undefined;
  let [baseTip, fetchCount] = [head, 0];
  function fetchMovingBase() {
    const tree = new Map(Object.entries(getBaseFiles?.(++fetchCount) ?? {}));
    if (getChangedPaths(clone.getTree(baseTip), tree).length > 0) baseTip = clone.commit([baseTip], tree);
    return getBaseFiles && baseTip;
  }
  const { getDiffSize } = workspace;
  workspace.getDiffSize = (from, to) =>
    rebased && from === head ? Promise.reject(new Error(`bad object ${from}`)) : getDiffSize(from, to);
  const texts = new Map([['text.md', taskText]]);
  const storedEvents: Event[] = [];
  const requestTimesMs: number[] = [];
  const prompts: string[] = [];

  const host: Host = {
    job: { ...job, deadline: jobMs ? startedAt + jobMs : null },
    abortSignal: new AbortController().signal,
    shouldWaitWhileParked: () => false,
    minSaveIntervalMs,
    pollMs: 1000,
    instructions: '',
    texts: {
      read: async (file) => Buffer.from(texts.get(file) ?? ''),
      write: (file, text) => void texts.set(file, text),
    },
    async save(checkpoint) {
      const saveResult = await save?.(checkpoint, clock.now() - startedAt);
      if (saveResult) return saveResult;
      storedEvents.push(...checkpoint.events);
      return { outcome: 'saved', hostEvents: [{ type: 'published', commit: checkpoint.branch.commit }] };
    },
    pollEvents: async () => inbox?.(clock.now() - startedAt) ?? [],
    show() {},
    log() {},
    announce: async () => {},
    isCommandAllowed: async () => true,
    fetchBaseTip: async () => (rebased ? base : fetchMovingBase()),
    redact: (text) => text.replaceAll('made-up-secret', '***'),
    waitForCi: async () => ({ verdict: 'absent', failures: [] }),
  };
  let requestCount = 0;
  const provider = {
    priceUsd,
    getLatencyMs: () => TURN_MS,
    selectFault: () => (shouldCrash?.(++requestCount) ? ('crash' as const) : undefined),
    charge: () => requestTimesMs.push(clock.now() - startedAt),
  };
  const agents = {
    async start(request: AgentRequest) {
      const leg = prompts.push('');
      const behavior = agent(workspace.directories.get(request.directory) as MemoryDirectory, leg, request);
      const recordingBehavior: AgentBehavior = (prompt) => {
        prompts[leg - 1] = prompt;
        return behavior(prompt);
      };
      return new MemoryAgent(request, recordingBehavior, clock, provider);
    },
  };
  const jobPromise = runJob({ clock, agents, workspace, host }, [{ ...start, title, at: startedAt, head }]);
  await clock.virtualClock.runUntilIdle(86_400_000);
  const result = await jobPromise;
  return {
    ...result,
    stored: storedEvents,
    texts,
    told: prompts,
    requestsAt: requestTimesMs,
    files: clone.getTree(result.state.head),
  };
}
