// One source mutation per invariant, applied at module load, to prove that the simulation detects a violation.
import { registerHooks } from 'node:module';
import type { InvariantName, SimulationEnvironment } from './environment.ts';

interface Mutation {
  violates: InvariantName;
  /** Replaces part of each seed's configuration, so that one of the first seeds detects the mutation. */
  config: Partial<SimulationEnvironment['config']>;
  file: string;
  from: string;
  to: string;
}

const SHORT_RUN = { files: 1, budgetUsd: 100, jobMinutes: 300, deletesTest: false, baseChange: 'none' };
const BUSY_PULL_REQUEST = { ...SHORT_RUN, gate: 'off', hasBusyPullRequest: true };
const MAJOR_DEFECTS = { ...SHORT_RUN, gate: 'opus', strictness: 0, findsMajorDefects: true };

export const MUTATIONS: Record<string, Mutation> = {
  'unfinished work is not kept': {
    violates: 'durability',
    config: { slow: true, gate: 'off', files: 5, budgetUsd: 100, jobMinutes: 300, faults: new Set() },
    file: 'src/engine/checkpoints.ts',
    from: 'position?.commit, position?.unfinished',
    to: 'position?.commit',
  },
  'a superseded job writes on': {
    violates: 'single writer',
    config: { ungrouped: true, jobMinutes: 0.25 },
    file: 'src/github/state/state-ref.ts',
    from: 'tip === undefined || !this.#unconfirmedWrites.has(tip)',
    to: 'tip === undefined',
  },
  'a request is admitted while any money is left': {
    violates: 'budget',
    config: { budgetUsd: 5, files: 5 },
    file: 'src/engine/budget-tracker.ts',
    from: 'const remainingUsd = getRemainingUsd(state, role);',
    to: 'const remainingUsd = getRemainingUsd(state, role) > 0 ? Infinity : 0;',
  },
  'a plan needs no approval': {
    violates: 'evidence',
    config: { approvePlan: true },
    file: 'src/run/scheduler/phase-steps.ts',
    from: "currentPhase === 'work' && needsPlanApproval(state)",
    to: 'false',
  },
  'a red check is ignored': {
    violates: 'evidence',
    config: { gate: 'off', files: 5 },
    file: 'src/run/phase.ts',
    from: 'task.verification.checked.results.some(isFailed)',
    to: 'false',
  },
  'a deleted test needs no approval': {
    violates: 'evidence',
    config: { deletesTest: true },
    file: 'src/run/scheduler/stop-rules.ts',
    from: 'getUnapprovedTestChanges(state).length > 0',
    to: 'false',
  },
  'a failure on the merge with the base is ignored': {
    violates: 'evidence',
    config: { changesApi: true, baseChange: 'none' },
    file: 'src/engine/steps/confirm.ts',
    from: 'if (failedChecks.length === 0)',
    to: 'if (true)',
  },
  'auto-fix has no limit': {
    violates: 'budget',
    config: BUSY_PULL_REQUEST,
    file: 'src/run/auto-fix.ts',
    from: 'countUnrequestedFixes(state) < MAX_UNREQUESTED_FIXES',
    to: 'true',
  },
  'auto-fix continues after a close': {
    violates: 'budget',
    config: BUSY_PULL_REQUEST,
    file: 'src/github/jobs/find-auto-fix.ts',
    from: 'await wasClosedSinceCompletion(job, state, pull)',
    to: 'false',
  },
  'red CI starts no auto-fix': {
    violates: 'evidence',
    config: BUSY_PULL_REQUEST,
    file: 'src/github/jobs/find-auto-fix.ts',
    from: 'await hasOwnCiFailure(job, state, pull)',
    to: 'false',
  },
  'a major defect gets no extra round': {
    violates: 'evidence',
    config: MAJOR_DEFECTS,
    file: 'src/run/scheduler/extra-rounds.ts',
    from: 'MAX_EXTRA_ROUNDS = 2',
    to: 'MAX_EXTRA_ROUNDS = 0',
  },
  'extra rounds have no limit': {
    violates: 'budget',
    config: MAJOR_DEFECTS,
    file: 'src/run/scheduler/extra-rounds.ts',
    from: 'MAX_EXTRA_ROUNDS = 2',
    to: 'MAX_EXTRA_ROUNDS = Infinity',
  },
  'a parked run is never due': {
    violates: 'termination',
    config: { faults: new Set(['limit']) },
    file: 'src/github/jobs/run-handle.ts',
    from: '(state.parked && state.parked.until <= now) || isShortPause(state, now)',
    to: 'false',
  },
};

export function getMutation(name: string) {
  const mutation = MUTATIONS[name];
  if (!mutation) throw new Error(`Unknown mutation "${name}". Expected one of: ${Object.keys(MUTATIONS).join('; ')}`);
  return mutation;
}

/** Returns `source` with the mutation applied. Whitespace in `from` matches any whitespace, so formatting may change. */
export function mutateSource(source: string, { file, from, to }: Mutation) {
  const pattern = new RegExp(from.split(/\s+/).map(RegExp.escape).join('\\s+'));
  if (!pattern.test(source)) throw new Error(`${file} does not contain the text to mutate: ${from}`);
  return source.replace(pattern, () => to);
}

/** Registers a load hook that applies the mutation `name`, and returns the mutation. */
export function injectMutation(name: string) {
  const mutation = getMutation(name);
  registerHooks({
    load(url, context, nextLoad) {
      const loaded = nextLoad(url, context);
      return url.endsWith(mutation.file)
        ? { ...loaded, source: mutateSource(String(loaded.source), mutation) }
        : loaded;
    },
  });
  return mutation;
}
