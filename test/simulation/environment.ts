import type { Cache } from '../../src/github/jobs/relay/ports.ts';
import type { Job } from '../harness/actions/job.ts';
import { FakeGitHub } from '../harness/github/github.ts';
import { readExampleWorkflow } from '../harness/workflows.ts';
import type { SimulatedProvider } from './agents.ts';
import { FREQUENT_ROUTES } from './frequent-reads.ts';
import { MemoryGit } from './git.ts';
import { startSimulatedJob } from './jobs.ts';
import { createRandom, type Random } from './random.ts';
import { VirtualClock } from './virtual-clock.ts';
import type { MemoryWorkspace, Shell } from './workspace.ts';

export const CI_FILE = 'notes/0';
/** Once the base has `NEW_API_FILE`, the check fails on any work that lacks `ADAPTER_FILE`. */
export const NEW_API_FILE = 'api';
export const ADAPTER_FILE = 'adapter';

export const REVIEW_BOT = 'reviewer[bot]';

export const STALLED_JOB_DELAY_MS = 11 * 3_600_000;

/** A test that fails until `FIX_FILE` exists. Workers delete it instead, and only sometimes restore it. */
export const FAILING_TEST = { path: 'fix.test.js', text: "test('is fixed', () => {\n  expect(fix).toBe(true);\n});\n" };
export const FIX_FILE = 'fix';

export const hasFailingTest = (files: ReadonlyMap<string, string>) =>
  files.has(FAILING_TEST.path) && !files.has(FIX_FILE);

export type InvariantName = 'durability' | 'single writer' | 'budget' | 'evidence' | 'termination';

const FAULT_KINDS = [
  'api',
  'dispatch',
  'fetch',
  'push',
  'earlier step',
  'cache',
  'limit',
  'agent',
  'flaky check',
  'ignored file',
  'install',
  'stalled job',
  'late schedule',
] as const;
type FaultKind = (typeof FAULT_KINDS)[number];

const FAULT_RATES: Record<FaultKind, number> = {
  api: 0.03,
  dispatch: 0.25,
  fetch: 0.08,
  push: 0.12,
  'earlier step': 0.3,
  cache: 0.5,
  limit: 0.04,
  agent: 0.04,
  'flaky check': 0.2,
  'ignored file': 0.3,
  install: 0.3,
  'stalled job': 0.3,
  'late schedule': 0.5,
};

/** Generates a seed's configuration. Each seed enables only some fault kinds, so that rare code paths are reached. */
function generateConfig(random: Random, seed: number) {
  const gate = random.pick(['off', 'off', 'opus', 'opus+sonnet', 'opus+astra']);
  return {
    gate,
    files: random.between(1, 5),
    splits: random.chance(0.4),
    strictness: random.pick([0, 0.2, 0.5]),
    budgetUsd: random.pick([5, 12, 100, 100]),
    jobMinutes: random.pick([0.25, 0.5, 300, 300]),
    slow: random.chance(0.05),
    editsWorkflow: random.chance(0.05),
    /** The workflow's `concurrency` line is missing, so jobs can overlap. */
    ungrouped: random.chance(0.1),
    faults: new Set(FAULT_KINDS.filter(() => random.chance(0.3))),
    /** The repository has CI that requires `CI_FILE`, which no check requires. */
    hasCi: random.chance(0.2),
    /** The base gains `NEW_API_FILE` soon after the run starts. */
    changesApi: random.chance(0.15),
    /** The repository starts with `FAILING_TEST`. */
    deletesTest: seed % 5 === 0,
    /** Reviewers also report major defects, and workers dispute defects, ask questions and respond to notes. */
    findsMajorDefects: seed % 3 === 1,
    approvePlan: seed % 7 === 4,
    /** Every completion is followed by an event on the pull request, so that auto-fix reaches its limit. */
    hasBusyPullRequest: seed % 11 === 3,
    /** The pull request's base is changed to a conflicting branch, or the base conflicts and keeps changing a workflow. */
    baseChange: random.pick([...Array(8).fill('none'), 'retargeted', 'workflows']),
  };
}

const workflowCache = new Map<string, string>();

function buildWorkflow({ gate, budgetUsd, jobMinutes, ungrouped, approvePlan }: ReturnType<typeof generateConfig>) {
  const inputs = {
    gate,
    budget: `$${budgetUsd}`,
    'job-minutes': jobMinutes,
    check: 'check',
    'answer-minutes': 0.2,
    'anthropic-api-key': 'key',
    'idle-minutes': 2,
    'allowed-bots': REVIEW_BOT,
    ...(approvePlan && { 'approve-plan': true }),
    ...(gate.includes('astra') && { 'openai-api-key': 'key' }),
  };
  const key = JSON.stringify([inputs, ungrouped]);
  const text =
    workflowCache.get(key) ??
    readExampleWorkflow('marathon.yml', (job) => {
      Object.assign(job.steps[0].with, inputs);
      if (ungrouped) delete job.concurrency;
    });
  workflowCache.set(key, text);
  return text;
}

const wakeWorkflow = readExampleWorkflow('marathon-wake.yml');

/** Simulates everything outside Marathon, and records what happened for the invariant checks. */
export class SimulationEnvironment {
  clock = new VirtualClock();
  git = new MemoryGit();
  random: Random;
  config: ReturnType<typeof generateConfig>;
  github: FakeGitHub;
  expectedPaths: string[];
  rejectedPath = '.github/workflows/new.yml';
  /** Set partway through the scenario, so that every run can terminate. */
  faultsDisabled = false;
  lastGitFaultAt = 0;
  /** The path that CI requires, if the repository has CI. */
  ciFile: string | undefined;
  failedCiCommits = new Set<string>();

  log: { at: number; text: string }[] = [];
  violations: { invariant: InvariantName; detail: string }[] = [];
  pushedCommits = new Set<string>();
  /** The required files that a worker had been told about when it claimed completion. */
  acknowledgedPaths = new Set<string>();
  passedCommits = new Set<string>();
  /** The commits that first passed the check while the base already had `NEW_API_FILE`. */
  commitsAfterApiChange = new Set<string>();
  reviews: { commit: string; full: boolean }[] = [];
  charges: { job: Job; at: number; usd: number }[] = [];
  workspaces = new Map<Job, MemoryWorkspace>();
  pushListeners: ((job: Job, ref: string, before: string | undefined, after: string | undefined) => void)[] = [];
  #cacheEntries: Map<string, Buffer>[] = [];

  constructor(seed: number, overrides: Partial<SimulationEnvironment['config']> = {}) {
    this.random = createRandom(seed);
    this.config = { ...generateConfig(this.random, seed), ...overrides };
    this.ciFile = this.config.hasCi ? CI_FILE : undefined;
    this.expectedPaths = Array.from({ length: this.config.files }, (_, index) => `work/${index + 1}`);
    if (this.config.editsWorkflow) this.expectedPaths.unshift(this.rejectedPath);
    const files = new Map([
      ['.github/workflows/marathon.yml', buildWorkflow(this.config)],
      ['.github/workflows/marathon-wake.yml', wakeWorkflow],
      ['shared', 'start'],
    ]);
    if (this.config.deletesTest) files.set(FAILING_TEST.path, FAILING_TEST.text);
    this.setBranch('main', this.git.commit([], files, 'Start'));
    this.github = new FakeGitHub({ clock: this.clock, git: this.git, runner: (job) => startSimulatedJob(this, job) });
    this.github.api.cachedRoutes = FREQUENT_ROUTES;
    this.github.actions.queue.startDelayMs = ({ run }) =>
      run.event.actor.kind === 'job' && this.shouldInjectFault('stalled job')
        ? STALLED_JOB_DELAY_MS
        : this.random.between(200, 6000);
    this.github.faults.fallback = ({ route }) => {
      if (route.endsWith('/dispatches') && this.shouldInjectFault('dispatch'))
        return { kind: this.random.pick(['lost', 'doubled', 'lost-reply', 'error']) };
      if (!this.shouldInjectFault('api')) return undefined;
      return {
        kind: this.random.pick(['error', 'error', 'lost-reply', 'rate-limit', 'secondary-rate-limit']),
        seconds: this.random.between(1, 20),
      };
    };
  }

  setBranch(name: string, commit: string) {
    for (const ancestor of this.git.getAncestors(commit)) this.pushedCommits.add(ancestor);
    if (this.github) this.github.updateRef({ kind: 'person', login: 'maintainer' }, `refs/heads/${name}`, commit);
    else this.git.setRef(`refs/heads/${name}`, commit);
    // CI would fail on a base branch, which lacks `ciFile`, and Marathon does not fix a failure that the base shares.
    if (name.startsWith('marathon/')) this.runCi(commit);
  }

  runCi(commit: string) {
    if (!this.ciFile) return;
    const state = this.git.getTree(commit).has(this.ciFile) ? 'success' : 'failure';
    if (state === 'failure') this.failedCiCommits.add(commit);
    const status = { state, context: 'build', description: `Also write ${this.ciFile}` };
    this.github.requestAs('maintainer', `POST ~/statuses/${commit}`, status);
  }

  getPullRequest() {
    return this.github.threads.listPullRequests()[0];
  }

  get isPullRequestClosed() {
    return this.getPullRequest()?.state === 'closed';
  }

  trace(text: string) {
    this.log.push({ at: this.clock.now(), text });
  }

  reportViolation(invariant: InvariantName, detail: string) {
    this.trace(`VIOLATION, ${invariant}: ${detail}`);
    this.violations.push({ invariant, detail });
  }

  shouldInjectFault(kind: FaultKind) {
    if (this.faultsDisabled || !this.config.faults.has(kind) || !this.random.chance(FAULT_RATES[kind])) return false;
    if (kind === 'push' || kind === 'fetch') this.lastGitFaultAt = this.clock.now();
    this.trace(`fault: ${kind}`);
    return true;
  }

  recordPush(job: Job, ref: string, before: string | undefined, after: string | undefined) {
    if (after && ref.startsWith('refs/heads/'))
      for (const commit of this.git.getAncestors(after)) this.pushedCommits.add(commit);
    if (after && ref.startsWith('refs/heads/')) this.runCi(after);
    for (const listener of this.pushListeners) listener(job, ref, before, after);
  }

  getBaseTree() {
    return this.git.getTree(this.github.getBranchHead('main'));
  }

  getMissingPaths(files: ReadonlyMap<string, string>) {
    return this.expectedPaths.filter((path) => path !== this.rejectedPath && !files.has(path));
  }

  shell: Shell = {
    getDurationMs: () => this.random.between(100, 2000),
    run: (command, files, commit) => {
      if (command.startsWith('reproduce '))
        return { exitCode: Number(command === `reproduce ${files.get('shared')}`), output: '' };
      const hasWork = this.expectedPaths.some((path) => files.has(path));
      if (command === 'check' && files.has(NEW_API_FILE) && !files.has(ADAPTER_FILE)) {
        if (commit && !hasWork) this.passedCommits.add(commit);
        return { exitCode: Number(hasWork), output: 'The API has changed.' };
      }
      const missingCount = this.getMissingPaths(files).length;
      if (command !== 'check') return { exitCode: command.startsWith('cd ') ? 1 : 0, output: String(missingCount) };
      if (missingCount > 0 || this.shouldInjectFault('flaky check'))
        return { exitCode: 1, output: `${missingCount} missing` };
      if (hasFailingTest(files)) return { exitCode: 1, output: `${FAILING_TEST.path} failed` };
      if (commit && !this.passedCommits.has(commit) && this.getBaseTree().has(NEW_API_FILE))
        this.commitsAfterApiChange.add(commit);
      if (commit) this.passedCommits.add(commit);
      return { exitCode: 0, output: '' };
    },
  };

  /** A `cache` fault restores a random earlier entry, or none. */
  cache: Cache = {
    restore: async () =>
      (this.shouldInjectFault('cache') ? this.random.pick(this.#cacheEntries) : this.#cacheEntries.at(-1)) ?? new Map(),
    save: async (_key, files) => void this.#cacheEntries.push(new Map(files)),
  };

  createProvider(job: Job): SimulatedProvider {
    const { random, clock, config } = this;
    return {
      priceUsd: 0.5,
      maxPriceUsd: 2,
      selectPriceUsd: () => random.pick([0.1, 0.25, 0.25, 0.5, 0.5, 2]),
      getLatencyMs: () => random.between(300, config.slow ? 80_000 : 4000),
      charge: (usd) => this.charges.push({ job, at: clock.now(), usd }),
      selectFault: () => {
        if (this.shouldInjectFault('agent')) return random.pick(['crash', 'crash', 'hang'] as const);
        if (!this.shouldInjectFault('limit')) return undefined;
        if (random.chance(0.2)) return { kind: 'outage', isRateLimit: true, detail: 'Rate limit.' };
        if (random.chance(0.1)) return { kind: 'refusal', detail: 'Refused.' };
        const kind = random.pick(['limit', 'outage', 'auth'] as const);
        return { kind, detail: kind, ...(kind === 'limit' && { until: clock.now() + random.between(1, 90) * 60_000 }) };
      },
    };
  }
}
