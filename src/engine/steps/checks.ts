import type { Measurement } from '../../gate/charter.ts';
import type { CheckResult, DiffSize } from '../../run/journal/schemas.ts';
import { getChecks, getTargets, isFailed } from '../../run/selectors.ts';
import { MAIN_WORKTREE } from '../../workspace/workspace.ts';
import { prepareNextCopies } from '../copy-forecast.ts';
import { runOpenDefectCommands } from '../defect-commands.ts';
import type { StepContext, StepResult } from '../step-context.ts';
import { recordUncommitted } from '../uncommitted.ts';
import { checkCommit, type PreparedDirectory, runPreparedChecks, withCheckDirectory } from '../verification.ts';
import { commitUserEdits, measureTargets } from '../worktree-operations.ts';
import { detectTestChanges } from './test-integrity.ts';

/** Returns the diff size from the start commit to `commit`, or from the base tip if a rebase removed the start commit. */
async function getTaskDiffSize({ state, workspace, host }: StepContext, commit: string): Promise<DiffSize> {
  const start = await workspace.withBaseChanges(state.task.startCommit, commit);
  return workspace.getDiffSize(start, commit).catch(async (error: unknown) => {
    const base = await host.fetchBaseTip();
    if (base === undefined) throw error;
    return workspace.getDiffSize(base, commit);
  });
}

/** A check that rewrites a file in every run cannot be told from a user's edits before the third run. */
const MAX_IN_PLACE_RUNS = 3;

interface Evidence {
  results: CheckResult[];
  measurements: Measurement[];
  /** The results hold for the in-place directory's current files, which may differ from the head. */
  coversDirectory?: boolean;
}

async function gatherEvidence(context: StepContext, prepared: PreparedDirectory): Promise<Evidence> {
  // `setup` has just run, and the reviewers need its output.
  if (prepared.checkout) prepareNextCopies(context);
  const results = await runPreparedChecks(context, prepared, MAIN_WORKTREE);
  const targets = results.some(isFailed) ? [] : getTargets(context.state);
  return { results, measurements: await measureTargets(context, prepared.directory, targets) };
}

/** Whether the checks pass in a copy of the in-place directory, which the user cannot edit while they run. */
async function passesInCopy(context: StepContext, { directory }: PreparedDirectory): Promise<boolean> {
  const listChangedPaths = await context.workspace.trackChanges();
  const { commit, unfinished = commit } = await directory.snapshot();
  const { failedSetup, results } = await checkCommit(context, unfinished, undefined, () => true);
  return !failedSetup && !results.some(isFailed) && (await listChangedPaths()).length === 0;
}

/** Repeats passing checks until no file changes while they run, apart from files that change in every run. */
async function gatherInPlaceEvidence(context: StepContext, prepared: PreparedDirectory): Promise<Evidence> {
  let repeatedPaths: Set<string> | undefined;
  for (let runCount = 1; ; runCount++) {
    const listChangedPaths = await context.workspace.trackChanges();
    const evidence = await gatherEvidence(context, prepared);
    if (evidence.results.some(isFailed) || evidence.results.length + evidence.measurements.length === 0)
      return evidence;
    const changedPaths = new Set(await listChangedPaths());
    repeatedPaths = repeatedPaths?.intersection(changedPaths) ?? changedPaths;
    if (changedPaths.size === 0) return { ...evidence, coversDirectory: true };
    if (runCount === MAX_IN_PLACE_RUNS) {
      // A file that changed in every run is the output of a check, or a file that the user keeps editing.
      const coversDirectory = changedPaths.isSubsetOf(repeatedPaths) && (await passesInCopy(context, prepared));
      return { ...evidence, coversDirectory };
    }
    context.log(
      `Running the checks again, since files changed while they ran: ${[...changedPaths].slice(0, 5).join(', ')}`,
    );
  }
}

export async function runChecksStep(context: StepContext): Promise<StepResult> {
  const { state, workspace } = context;
  const { head } = state;
  const formatCriteria = (): string => JSON.stringify([getChecks(state), getTargets(state).length]);
  const initialCriteria = formatCriteria();
  const main = await workspace.enter(MAIN_WORKTREE, { commit: head });
  const { results, measurements, coversDirectory } = await withCheckDirectory(context, { commit: head }, (prepared) =>
    prepared.checkout ? gatherEvidence(context, prepared) : gatherInPlaceEvidence(context, prepared),
  );
  // An ignored file that the checks have just written is build output, and is no longer reported.
  if (state.uncommitted?.length) await recordUncommitted(context, main, { includeUpdates: false });
  const edits = coversDirectory ? (await main.snapshot()).unfinished : undefined;
  const havePassed = !results.some(isFailed);
  const [diff, hasTestChanges, defectResults] = await Promise.all([
    getTaskDiffSize(context, edits ?? head),
    havePassed && detectTestChanges(context, edits ?? head),
    havePassed ? runOpenDefectCommands(context, edits ?? head) : [],
  ]);
  // The results are discarded if the user changed the checks or targets while they ran.
  if (formatCriteria() !== initialCriteria) return { type: 'step-aborted' };
  // The commit is the last action: if the step ended without reporting it, the next step would revert the edits.
  const isCommitDue = edits !== undefined && (await main.snapshot()).unfinished === edits;
  const commit = isCommitDue ? (await commitUserEdits(main)).commit : head;
  return {
    type: 'checked',
    commit,
    results,
    measurements,
    diff,
    hasTestChanges,
    defectResults,
    ...(commit !== head && { isNewHead: true }),
  };
}

export async function runCiStep({ host, state, signal, setActivity }: StepContext): Promise<StepResult> {
  const commit = state.head;
  setActivity("Waiting for the repository's CI");
  const result = await host.waitForCi(commit, signal);
  return signal.aborted ? { type: 'step-aborted' } : { type: 'ci-completed', commit, ci: result };
}
