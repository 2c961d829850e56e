// What people, bots and CI do to the run's pull request: mostly after the run is complete.
import { REVIEW_BOT, type SimulationEnvironment } from './environment.ts';
import { BRANCH, type Invariants } from './invariants.ts';

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;
const MAX_EVENT_COUNT = 6;

/** The scenario's actions that these events use. */
interface UserActions {
  postCommand(text: string): void;
  pushToBranch(): void;
  allocateNoteFile(): string;
}

export class PullRequestEvents {
  #simulation: SimulationEnvironment;
  #invariants: Invariants;
  #user: UserActions;
  #eventCount = 0;

  constructor(simulation: SimulationEnvironment, invariants: Invariants, user: UserActions) {
    this.#simulation = simulation;
    this.#invariants = invariants;
    this.#user = user;
  }

  /** Sometimes schedules an event, which occurs if the run is then complete. */
  scheduleAfterStop() {
    const { random, clock, config } = this.#simulation;
    if (this.#eventCount >= MAX_EVENT_COUNT || !(config.hasBusyPullRequest || random.chance(0.4))) return;
    clock.after(random.pick([500, MINUTE_MS]), () => {
      if (this.#simulation.isPullRequestClosed || this.#invariants.getState()?.status !== 'complete') return;
      this.#eventCount += 1;
      this.#triggerEvent();
    });
  }

  #triggerEvent() {
    const { random, clock, config } = this.#simulation;
    const percentile = random.between(1, config.hasBusyPullRequest ? 75 : 100);
    if (percentile <= 65) this.#triggerFixCause();
    else if (percentile <= 70) {
      // The fix may be in progress when the pull request is closed.
      this.#triggerFixCause();
      clock.after(random.between(0, MINUTE_MS), () => this.closeOrMerge());
    } else {
      // Each of these must start no fix, or must prevent some. The cause that follows tests that.
      const delayMs = random.pick([
        () => this.#submitReview('stranger', 'REQUEST_CHANGES'),
        () => this.#failCiOnBaseAndHead(),
        () => this.#user.pushToBranch(),
        () => this.#user.postCommand('stop'),
        () => this.closeOrMerge(),
        () => this.#closeAndReopen(),
        () => 8 * DAY_MS,
      ])();
      clock.after(delayMs ?? random.pick([MINUTE_MS, 3 * DAY_MS]), () => this.#triggerFixCause());
    }
  }

  #triggerFixCause() {
    this.#invariants.pullRequest.recordFixCause();
    this.#simulation.random.pick([
      () => this.#makeBaseConflict(),
      () => this.#failCi(),
      () => this.#submitReview('maintainer', 'REQUEST_CHANGES'),
      () => this.#submitReview(REVIEW_BOT, 'COMMENT'),
    ])();
  }

  #makeBaseConflict() {
    const simulation = this.#simulation;
    const { github, git, clock, config } = simulation;
    if (config.baseChange !== 'none') return;
    const tip = github.getBranchHead('main') as string;
    simulation.trace('the base now conflicts');
    simulation.setBranch('main', git.commit([tip], new Map([...git.getTree(tip), ['work/1', `${clock.now()}`]])));
  }

  #failCi() {
    const simulation = this.#simulation;
    const file = this.#user.allocateNoteFile();
    simulation.trace(`CI now requires ${file}`);
    simulation.ciFile = file;
    simulation.runCi(simulation.github.getBranchHead(BRANCH) as string);
  }

  #failCiOnBaseAndHead() {
    const simulation = this.#simulation;
    const { github, git } = simulation;
    const { base, head } = simulation.getPullRequest();
    simulation.trace('a check fails on the base and on the head');
    for (const commit of [...git.getAncestors(github.getBranchHead(base.ref) as string), head.sha])
      github.requestAs('maintainer', `POST ~/statuses/${commit}`, { state: 'failure', context: 'audit' });
  }

  #submitReview(login: string, event: 'REQUEST_CHANGES' | 'COMMENT') {
    const simulation = this.#simulation;
    const file = this.#user.allocateNoteFile();
    const review = { body: '', event, comments: [{ path: 'work/1', line: 1, body: `Also write ${file}` }] };
    const { number } = simulation.getPullRequest();
    const { id } = simulation.github.requestAs(login, `POST ~/pulls/${number}/reviews`, review);
    simulation.trace(`review-${id} by ${login}: ${event}, ${file}`);
    this.#invariants.pullRequest.recordReview(login, { id: `review-${id}`, file });
  }

  #closeAndReopen() {
    this.closeOrMerge(false);
    this.#simulation.clock.after(5000, () => this.reopen());
  }

  /** Does nothing while an intake job is pending, since its comment could then start a second run. */
  closeOrMerge(prefersMerge = this.#simulation.random.chance(0.5)) {
    const simulation = this.#simulation;
    const { github, git } = simulation;
    const pull = simulation.getPullRequest();
    const hasPendingIntake = github.actions.jobs.some(
      ({ run, status }) => status !== 'completed' && run.event.name === 'issue_comment',
    );
    if (pull?.state !== 'open' || hasPendingIntake) return;
    const isMerge = prefersMerge && git.merge(github.getBranchHead(pull.base.ref) as string, pull.head.sha);
    simulation.trace(`the pull request is ${isMerge ? 'merged' : 'closed'}`);
    if (isMerge) github.requestAs('maintainer', `PUT ~/pulls/${pull.number}/merge`);
    else github.requestAs('maintainer', `PATCH ~/issues/${pull.number}`, { state: 'closed' });
    for (const commit of git.getAncestors(github.getBranchHead(pull.base.ref) as string))
      simulation.pushedCommits.add(commit);
    this.#invariants.pullRequest.recordClose();
  }

  /** Returns whether the pull request was closed and not merged, and so has been reopened. */
  reopen() {
    const simulation = this.#simulation;
    const pull = simulation.getPullRequest();
    if (pull?.state !== 'closed' || pull.merged_at) return false;
    simulation.trace('the pull request is reopened');
    simulation.github.requestAs('maintainer', `PATCH ~/issues/${pull.number}`, { state: 'open' });
    return true;
  }
}
