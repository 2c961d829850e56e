// The rules for the life of the pull request: auto-fix, extra rounds, review threads, the draft state and closure.
import type { Event, EventOf } from '../../src/run/journal/events.ts';
import type { State } from '../../src/run/state.ts';
import type { Job } from '../harness/actions/job.ts';
import { REVIEW_BOT, type SimulationEnvironment } from './environment.ts';

const MAX_UNREQUESTED_FIXES = 3;
const MAX_EXTRA_ROUNDS = 2;
const QUIET_PERIOD_MS = 7 * 24 * 3_600_000;

interface ChangeRequest {
  id: string;
  /** The path that the review asks for. */
  file: string;
}

const hasAmpleBudget = ({ task, settings }: State) => task.usage.usd < (settings.budget.usd ?? Infinity) / 4;

export class PullRequestInvariants {
  #simulation: SimulationEnvironment;
  /** When auto-fix ends or ended, after the latest completion. */
  #activeUntil = 0;
  #completedAt = 0;
  #lastCauseAt = 0;
  #closedAt: number | undefined;
  #userPush: { commit: string; at: number } | undefined;
  #reviewAuthors: string[] = [];
  /** A writer's requests for changes that auto-fix must answer. */
  #changeRequests: ChangeRequest[] = [];
  #fixes: { task: number; cause: string }[] = [];
  /** The task number of each extra round. */
  #extraRoundTasks: number[] = [];
  #extraRoundsSinceCompletion = 0;

  constructor(simulation: SimulationEnvironment) {
    this.#simulation = simulation;
  }

  recordUserPush(commit: string) {
    this.#userPush = { commit, at: this.#simulation.clock.now() };
  }

  recordFixCause() {
    this.#lastCauseAt = this.#simulation.clock.now();
  }

  recordClose() {
    this.#closedAt = this.#simulation.clock.now();
    this.#endAutoFix();
  }

  recordCommand(text: string) {
    if (text === 'stop') this.#endAutoFix();
    else this.#extendAutoFix();
  }

  recordReview(login: string, request: ChangeRequest) {
    this.#reviewAuthors.push(login);
    if (login === 'maintainer' && this.#extendAutoFix()) this.#changeRequests.push(request);
  }

  #endAutoFix() {
    this.#activeUntil = Math.min(this.#activeUntil, this.#simulation.clock.now());
    this.#changeRequests = [];
  }

  #extendAutoFix() {
    const now = this.#simulation.clock.now();
    if (now >= this.#activeUntil) return false;
    this.#activeUntil = now + QUIET_PERIOD_MS;
    return true;
  }

  #countUnrequestedFixes({ task }: State) {
    return this.#fixes.filter((fix) => fix.task === task.number && fix.cause !== 'changes-requested').length;
  }

  #countExtraRounds({ task }: State) {
    return this.#extraRoundTasks.filter((number) => number === task.number).length;
  }

  /** Whether `job` began after the current closure, and no API fault could have hidden that from it. */
  #isJobAfterClosure({ startedAt = 0 }: Job) {
    const { isPullRequestClosed, config } = this.#simulation;
    return startedAt > (this.#closedAt ?? Infinity) && isPullRequestClosed && !config.faults.has('api');
  }

  checkBranchPush(job: Job) {
    if (this.#isJobAfterClosure(job))
      this.#simulation.reportViolation('durability', 'A job pushed to the branch of a closed pull request.');
  }

  /** Checks an event that `job` has stored. `state` precedes the event. */
  checkEvent(job: Job, event: Event, state: State) {
    const simulation = this.#simulation;
    if (event.type === 'auto-fix-started') this.#checkFixStart(job, event, state);
    if (event.type === 'stopped' && event.stop.status === 'complete') this.#checkCompletion(event, state);
    if (event.type === 'step-started' && event.step.kind === 'leg' && this.#isJobAfterClosure(job))
      simulation.reportViolation('budget', 'A leg started for a closed pull request.');
    if (event.type !== 'extra-round-started') return;
    this.#extraRoundTasks.push(state.task.number);
    if (++this.#extraRoundsSinceCompletion > MAX_EXTRA_ROUNDS)
      simulation.reportViolation('budget', `A task had more than ${MAX_EXTRA_ROUNDS} extra rounds.`);
  }

  /** `job` decides after it starts, so only what happened before `startedAt` must prevent a fix. */
  #checkFixStart({ startedAt = 0 }: Job, { cause }: EventOf<'auto-fix-started'>, state: State) {
    const simulation = this.#simulation;
    this.#fixes.push({ task: state.task.number, cause });
    const fixCount = this.#fixes.filter((fix) => fix.cause === cause).length;
    const countReviews = (login: string) => this.#reviewAuthors.filter((author) => author === login).length;
    const isUserHead =
      this.#userPush?.commit === simulation.getPullRequest().head.sha && (this.#userPush?.at ?? 0) < startedAt;
    const problem = [
      startedAt > this.#activeUntil && 'after a close, a merge, a stop or the quiet period',
      this.#countUnrequestedFixes(state) > MAX_UNREQUESTED_FIXES && `more than ${MAX_UNREQUESTED_FIXES} times`,
      cause !== 'changes-requested' && isUserHead && "on a person's commit",
      cause === 'changes-requested' && fixCount > countReviews('maintainer') && "without a writer's review",
      cause === 'bot-review' && fixCount > countReviews(REVIEW_BOT) && "without a bot's review",
      cause === 'ci' && !simulation.failedCiCommits.has(state.head) && 'for a failure that the base has too',
    ].find(Boolean);
    if (problem) simulation.reportViolation('budget', `Auto-fix acted ${problem} (${cause}).`);
  }

  #checkCompletion({ at }: EventOf<'stopped'>, state: State) {
    const simulation = this.#simulation;
    this.#completedAt = at;
    this.#extraRoundsSinceCompletion = 0;
    this.#activeUntil = simulation.clock.now() + QUIET_PERIOD_MS;
    if (state.settings.gate.length === 0) return;
    const hasOpenDefect = (severity: string) =>
      state.task.gate.defects.some((defect) => defect.status === 'open' && defect.severity === severity);
    if (hasOpenDefect('critical')) simulation.reportViolation('evidence', 'Done with an open critical defect.');
    const hasWorked = state.legs.some(({ task }) => task === state.task.number);
    if (hasOpenDefect('major') && hasWorked && hasAmpleBudget(state) && this.#countExtraRounds(state) === 0)
      simulation.reportViolation('evidence', 'Done with an open major defect, and without an extra round.');
  }

  checkFinalState(state: State) {
    const simulation = this.#simulation;
    const pull = simulation.getPullRequest();
    if (pull?.state !== 'open') return;
    const wasClosedSinceCompletion = (this.#closedAt ?? -Infinity) + 1000 > this.#completedAt;
    const isComplete = state.status === 'complete';
    this.#checkThreadReplies(state, isComplete && !wasClosedSinceCompletion);
    if (wasClosedSinceCompletion) return;
    // A run that changed nothing stays a draft. Its task starts at a person's commits if they precede the first leg.
    const isUnchanged = state.head === (state.task.number === 1 ? state.task.startCommit : state.start.head);
    if (pull.draft === isComplete && !isUnchanged && !simulation.config.faults.has('api'))
      simulation.reportViolation('evidence', `The run is ${state.status}, and \`draft\` is ${pull.draft}.`);
    if (isComplete && state.autoFix?.activeUntil !== undefined) this.#checkNothingLeftToFix(state, pull.head.sha);
  }

  #checkThreadReplies(state: State, isComplete: boolean) {
    const simulation = this.#simulation;
    const { reviewComments } = simulation.github.threads;
    for (const { id, user } of reviewComments.filter(({ in_reply_to_id }) => !in_reply_to_id)) {
      const replyCount = reviewComments.filter(({ in_reply_to_id }) => in_reply_to_id === id).length;
      const wasDelivered = state.commands.some((record) => record.id === `diff-${id}` && record.effectiveAt);
      if (user.login === 'stranger' && wasDelivered)
        simulation.reportViolation('budget', `An outsider's comment ${id} was given to a worker.`);
      if (replyCount > 1 && !simulation.config.ungrouped)
        simulation.reportViolation('single writer', `Thread ${id} has ${replyCount} replies.`);
      const needsReply =
        user.login === 'maintainer' && wasDelivered && isComplete && !simulation.config.faults.has('api');
      if (replyCount === 0 && needsReply) simulation.reportViolation('termination', `Thread ${id} has no reply.`);
    }
  }

  #checkNothingLeftToFix(state: State, tip: string) {
    const simulation = this.#simulation;
    const { git, github, config } = simulation;
    const ignoredRequest = this.#changeRequests.find(({ file }) => !simulation.acknowledgedPaths.has(file));
    if (ignoredRequest) simulation.reportViolation('durability', `No worker was given ${ignoredRequest.id}.`);
    const mustFix =
      hasAmpleBudget(state) &&
      this.#countUnrequestedFixes(state) < MAX_UNREQUESTED_FIXES &&
      tip === state.autoFix?.pushedCommit &&
      this.#lastCauseAt < this.#activeUntil;
    if (!mustFix) return;
    if (config.baseChange === 'none' && !git.merge(github.getBranchHead('main') as string, tip))
      simulation.reportViolation('evidence', 'The pull request was left in conflict.');
    if (simulation.failedCiCommits.has(tip))
      simulation.reportViolation('evidence', 'The pull request was left with red CI.');
  }
}
