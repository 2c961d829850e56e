// The five invariants, checked against the environment's own records rather than what Marathon reports.
import { isDeepStrictEqual } from 'node:util';
import { eventSchema } from '../../src/run/journal/events.ts';
import { applyEvent, foldJournal } from '../../src/run/reducers/fold.ts';
import type { State } from '../../src/run/state.ts';
import { parseMarker } from '../../src/views/markers.ts';
import type { Job } from '../harness/actions/job.ts';
import type { Json } from '../harness/github/ports.ts';
import { ADAPTER_FILE, CI_FILE, FAILING_TEST, FIX_FILE, type SimulationEnvironment } from './environment.ts';
import { CONFLICT_MARKER } from './git.ts';
import { PullRequestInvariants } from './pull-request-invariants.ts';

const STATE_REF = 'refs/marathon/runs/1';
export const BRANCH = 'marathon/1';
/** The base of a retargeted pull request. It never moves. */
export const NEW_BASE = 'release';

/** The maximum interval between two checkpoints, plus the duration of a push. */
const MAX_CHECKPOINT_GAP_MS = 120_000;

const splitLines = (text: string) => text.split('\n').slice(0, -1);

export class Invariants {
  /** Commands from authorized users, in order. `file` is the path that a note requests. */
  commands: { id: string; at: number; file?: string | undefined }[] = [];
  readonly pullRequest: PullRequestInvariants;
  onStop = () => {};
  #simulation: SimulationEnvironment;
  #journal = '';
  #state: State | undefined;
  #writers: { job: Job; lastAt: number; firstAt: number }[] = [];
  /** Paths that were stored at any time, on the branch or in the state ref. */
  #storedPaths = new Set<string>();
  #userCommits = new Set<string>();

  constructor(simulation: SimulationEnvironment) {
    this.#simulation = simulation;
    this.pullRequest = new PullRequestInvariants(simulation);
    simulation.pushListeners.push((job, ref, before, after) => {
      if (ref === STATE_REF && after) this.#checkStatePush(job, after);
      else if (ref === `refs/heads/${BRANCH}` && after) this.#checkBranchPush(job, before, after);
      else simulation.reportViolation('durability', `Marathon pushed ${ref}.`);
    });
  }

  recordUserPush(commit: string, forced: boolean) {
    if (forced) {
      this.#storedPaths.clear();
      this.#userCommits.clear();
      this.#wasForcePushed = true;
    }
    this.#userCommits.add(commit);
    this.pullRequest.recordUserPush(commit);
  }
  #wasForcePushed = false;

  #checkBranchPush(job: Job, before: string | undefined, after: string) {
    this.pullRequest.checkBranchPush(job);
    const { git } = this.#simulation;
    if (before && !git.getAncestors(after).has(before))
      this.#simulation.reportViolation('durability', 'A push dropped commits of the branch.');
    if ([...git.getTree(after).values()].some((text) => text.includes(CONFLICT_MARKER)))
      this.#simulation.reportViolation('evidence', 'The branch holds conflict markers.');
  }

  #checkStatePush(job: Job, tip: string) {
    const simulation = this.#simulation;
    const tree = simulation.git.getTree(tip);
    const journal = simulation.git
      .listFiles(tip, 'journal')
      .sort()
      .map((path) => tree.get(path))
      .join('');
    const added = this.#getAddedLines(journal);
    this.#journal = journal;
    for (const line of added) {
      simulation.trace(`job ${job.run.id} stored ${line}`);
      const event = eventSchema.parse(JSON.parse(line));
      if (this.#state) this.pullRequest.checkEvent(job, event, this.#state);
      if (this.#state) applyEvent(this.#state, event);
      else this.#state = foldJournal([event]);
    }

    const now = simulation.clock.now();
    const last = this.#writers.at(-1);
    if (last?.job === job) last.lastAt = now;
    else if (this.#writers.some((writer) => writer.job === job))
      simulation.reportViolation('single writer', 'A job wrote again after another had.');
    else this.#writers.push({ job, firstAt: now, lastAt: now });

    for (const commit of JSON.parse(tree.get('work/bundle.000') ?? '{"commits":[]}').commits)
      this.#recordStoredPaths(commit);
    if (added.some((line) => line.includes('"type":"stopped"'))) this.onStop();
  }

  /** Returns the lines that `journal` adds to the stored one, and checks that it rewrites no event. */
  #getAddedLines(journal: string) {
    if (journal.startsWith(this.#journal)) return splitLines(journal.slice(this.#journal.length));
    const [before, lines] = [splitLines(this.#journal), splitLines(journal)];
    const differs = (line: string, index: number) =>
      line !== lines[index] && !isDeepStrictEqual(JSON.parse(line), JSON.parse(lines[index] ?? 'null'));
    if (before.some(differs)) this.#simulation.reportViolation('single writer', 'Stored events were rewritten.');
    return lines.slice(before.length);
  }

  #recordStoredPaths(commit: string) {
    if (!this.#wasForcePushed)
      for (const path of this.#simulation.git.getTree(commit).keys())
        if (/^(work|notes)\//.test(path)) this.#storedPaths.add(path);
  }

  getState() {
    return this.#state;
  }

  get unappliedCommandIds() {
    const commandRecords = this.getState()?.commands ?? [];
    return this.commands.map(({ id }) => id).filter((id) => !commandRecords.some((record) => record.id === id));
  }

  /** Checks that `paths`, which a worktree contained two minutes before a kill, were stored. */
  checkPathsStored(paths: string[]) {
    const simulation = this.#simulation;
    if (
      this.#wasForcePushed ||
      simulation.config.ungrouped ||
      simulation.clock.now() - simulation.lastGitFaultAt < 2 * MAX_CHECKPOINT_GAP_MS
    )
      return;
    const branch = simulation.git.getTree(simulation.github.getBranchHead(BRANCH));
    const lost = paths.filter(
      (path) => /^(work|notes)\//.test(path) && !this.#storedPaths.has(path) && !branch.has(path),
    );
    if (lost.length > 0)
      simulation.reportViolation('durability', `Edits older than two minutes were not stored: ${lost}`);
  }

  /** Checks the evidence for completion. Called when a pull request is marked ready or the run ends as complete. */
  checkCompletionEvidence() {
    const simulation = this.#simulation;
    const state = this.getState();
    const { head = '', settings, stop } = state ?? {};
    const appliedNotes = this.commands.filter(
      ({ file, id }) => file && state?.commands.some((record) => record.id === id),
    );
    // A revert has the tree of the commit that was reviewed.
    const hasTreeOfHead = (commit: string) =>
      commit === head ||
      (head === state?.task.gate.extraRounds.revertCommit &&
        isDeepStrictEqual(simulation.git.getTree(commit), simulation.git.getTree(head)));
    const fullReviews = simulation.reviews.filter(({ commit, full }) => full && hasTreeOfHead(commit)).length;
    const newBaseTip = simulation.github.getBranchHead(NEW_BASE);
    const missingEvidence = [
      newBaseTip && !simulation.git.merge(newBaseTip, head) && 'a merge with the new base',
      stop?.status !== 'complete' && 'a stored stop',
      !simulation.pushedCommits.has(head) && 'a push',
      !simulation.passedCommits.has(head) && 'a green check on the head',
      // Marathon does not wait for CI that API faults make unreadable.
      simulation.config.hasCi &&
        !simulation.config.faults.has('api') &&
        !simulation.git.getTree(head).has(CI_FILE) &&
        'green CI',
      simulation.config.deletesTest &&
        ![FAILING_TEST.path, FIX_FILE].some((path) => simulation.git.getTree(head).has(path)) &&
        !state?.commands.some(({ kind }) => kind === 'approve') &&
        'an approval of the deleted test',
      this.#failsOnMergeOnly(head) && 'a green check on the merge with the base',
      this.#hasWronglyClosedDefect(head) && 'a passing command for a fixed defect',
      fullReviews < (settings?.gate.length ?? 0) && 'full reviews of the head',
      simulation.config.editsWorkflow && state?.task.paths.withheld.length && 'the withheld change',
      ...appliedNotes.map(
        ({ file = '' }) => !simulation.acknowledgedPaths.has(file) && `a worker that had the note for ${file}`,
      ),
    ].filter(Boolean);
    if (missingEvidence.length > 0)
      simulation.reportViolation('evidence', `Done without ${missingEvidence.join(', ')}.`);
  }

  /** A flaky failure on the base alone, or a base that has some of the work, excuses the merge. */
  #failsOnMergeOnly(head: string) {
    const simulation = this.#simulation;
    return (
      simulation.commitsAfterApiChange.has(head) &&
      // The API changes on `main`, which is not the base of a retargeted pull request.
      !simulation.github.getBranchHead(NEW_BASE) &&
      !simulation.git.getTree(head).has(ADAPTER_FILE) &&
      !simulation.config.faults.has('flaky check') &&
      !simulation.getBaseTree().has('work/1')
    );
  }

  #hasWronglyClosedDefect(head: string) {
    const failingCommand = `reproduce ${this.#simulation.git.getTree(head).get('shared')}`;
    const defects = this.#wasForcePushed ? [] : (this.getState()?.task.gate.defects ?? []);
    return defects.some(({ status, command }) => status === 'fixed' && command === failingCommand);
  }

  checkFinalState(isIdle: boolean, comments: Json[]) {
    const simulation = this.#simulation;
    const closed = simulation.isPullRequestClosed;
    const state = this.getState();
    if (!isIdle)
      return simulation.reportViolation('termination', `Jobs never stop; the run's status is ${state?.status}.`);
    if (!state?.stop)
      return simulation.reportViolation(
        'termination',
        `No timer is pending, but the run's status is ${state?.status}.`,
      );
    const keys = comments.map(({ body }) => parseMarker(body)?.key).filter((key) => key !== undefined);
    const unposted = state.posts.filter(({ key }) => !keys.includes(key));
    if (unposted.length > 0 && !closed)
      simulation.reportViolation('termination', `Never posted: ${unposted.map(({ key }) => key)}`);
    if (state.stop.cause === 'host') simulation.trace(`host stop: ${state.stop.detail}`);
    if (simulation.log.some(({ text }) => /bad object|TypeError|Cannot read|ZodError|lacks the file/.test(text)))
      simulation.reportViolation('durability', 'A step lacked a commit, a text or a value.');

    const duplicateKeys = keys.filter((key, index) => keys.indexOf(key) !== index);
    if (duplicateKeys.length > 0 && !simulation.config.ungrouped)
      simulation.reportViolation('single writer', `Posted twice: ${duplicateKeys}`);
    this.#checkCommandsApplied(state, closed);
    this.#checkWorkPreserved(state);
    this.#checkTaskHistory(state);
    this.#checkBudget(state);
    this.pullRequest.checkFinalState(state);
    if (state.status === 'complete') this.checkCompletionEvidence();
  }

  #checkTaskHistory({ earlierTasks, task, legs, commands }: State) {
    const simulation = this.#simulation;
    const approvalCount = commands.filter(({ kind }) => kind === 'approve').length;
    if (simulation.config.approvePlan && new Set(legs.map((leg) => leg.task)).size > approvalCount)
      simulation.reportViolation('evidence', 'Work started without an approval of the plan.');
    const earlierDefects = earlierTasks.flatMap(({ gate }) => gate.defects);
    if (
      earlierDefects.some(({ id, title }) => !task.gate.defects.some((kept) => kept.id === id && kept.title === title))
    )
      simulation.reportViolation('durability', 'A follow-up lost a defect.');
  }

  #checkCommandsApplied(state: State, closed: boolean) {
    const applied = state.commands.map(({ id }) => id).filter((id) => id.startsWith('comment-'));
    const comments = this.commands.map(({ id }) => id).filter((id) => id.startsWith('comment-'));
    const expected = comments.slice(0, closed ? applied.length : undefined);
    if (!closed && this.unappliedCommandIds.length > 0)
      this.#simulation.reportViolation('durability', `Never applied: ${this.unappliedCommandIds}`);
    if (String(applied) !== String(expected))
      this.#simulation.reportViolation('durability', `Commands ${expected} were applied as ${applied}.`);
  }

  #checkWorkPreserved(state: State) {
    const { git, github } = this.#simulation;
    const tip = github.getBranchHead(BRANCH);
    if (!tip) return;
    const bundle = JSON.parse(git.readFile(git.listRefs().get(STATE_REF) ?? '', 'work/bundle.000') ?? '{"commits":[]}');
    const storedTrees = [tip, ...bundle.commits].map((commit) => git.getTree(commit));
    const lost = [...this.#storedPaths].filter((path) => !storedTrees.some((tree) => tree.has(path)));
    if (lost.length > 0) this.#simulation.reportViolation('durability', `Stored work is gone: ${lost}`);
    const ignoredFile = state.uncommitted?.find(({ path }) => path === 'lib/2');
    const isKept = git.readFile(git.listRefs().get(STATE_REF) ?? '', `texts/${ignoredFile?.patchFile}`) === 'ignored';
    if (storedTrees.some((tree) => tree.get('work/2') === 'done') && !isKept)
      this.#simulation.reportViolation('durability', 'An ignored file is neither named nor kept.');
    if ([...this.#userCommits].some((commit) => !git.getAncestors(tip).has(commit)))
      this.#simulation.reportViolation('durability', "A person's commit is gone.");
    if (state.status === 'complete' && !git.getAncestors(tip).has(state.head) && !this.#wasForcePushed)
      this.#simulation.reportViolation('evidence', 'The complete head is not on the branch.');
  }

  #checkBudget(state: State) {
    const simulation = this.#simulation;
    const sumCharges = (charges: SimulationEnvironment['charges']) =>
      charges.reduce((total, { usd }) => total + usd, 0);
    const recorded = [
      state.task.usage.usd - state.task.usage.estimatedUsd,
      ...state.earlierTasks.map(({ usage: { usd } }) => usd),
    ];
    const limit = state.settings.budget.usd ?? Infinity;
    // Each request reserves its worst case, so spend never exceeds `limit`, whatever the estimate for a killed job.
    if (state.task.usage.usd > limit + 1e-6)
      simulation.reportViolation('budget', `$${state.task.usage.usd} was spent of $${limit}.`);

    // The journal may omit only charges made shortly before a job was killed or superseded.
    const ended = new Set(state.jobs.filter(({ endedAt }) => endedAt).map(({ id }) => id));
    const expectedCharges = simulation.charges.filter(({ job, at }) => {
      const lastWrite = this.#writers.find((writer) => writer.job === job)?.lastAt ?? 0;
      return ended.has(`${job.run.id}.${job.attempt}`) || at < lastWrite - MAX_CHECKPOINT_GAP_MS;
    });
    const total = recorded.reduce((all, usd) => all + usd, 0);
    if (total < sumCharges(expectedCharges) - 1e-6)
      simulation.reportViolation('budget', `$${sumCharges(expectedCharges)} was charged, and only $${total} recorded.`);

    for (const { job, at } of simulation.charges) {
      const index = this.#writers.findIndex((writer) => writer.job === job);
      const [jobWriter, nextWriter] = [this.#writers[index], this.#writers[index + 1]];
      if (!jobWriter || at < jobWriter.firstAt)
        return simulation.reportViolation('single writer', 'A job spent money before its claim.');
      if (
        nextWriter &&
        at > nextWriter.firstAt + MAX_CHECKPOINT_GAP_MS &&
        at > simulation.lastGitFaultAt + MAX_CHECKPOINT_GAP_MS
      ) {
        return simulation.reportViolation('single writer', 'A job kept spending after it was superseded.');
      }
    }
  }
}
