// The scenario of one seed: a maintainer starts a run, random events occur, and the invariants are checked.

import { NEW_API_FILE, SimulationEnvironment, STALLED_JOB_DELAY_MS } from './environment.ts';
import { BRANCH, Invariants, NEW_BASE } from './invariants.ts';
import { PullRequestEvents } from './pull-request-events.ts';

const MINUTE_MS = 60_000;
const DAY_MS = 24 * 60 * MINUTE_MS;
/** Covers the days for which a complete run is watched, and the timers of its last job. */
const MAX_RUN_MS = 60 * DAY_MS;

class Scenario {
  simulation: SimulationEnvironment;
  invariants: Invariants;
  #pullRequestEvents: PullRequestEvents;
  #wakeIsScheduled = false;
  #noteCount = 0;
  #hasChangedBase = false;

  constructor(simulation: SimulationEnvironment) {
    this.simulation = simulation;
    this.invariants = new Invariants(simulation);
    this.#pullRequestEvents = new PullRequestEvents(simulation, this.invariants, {
      postCommand: (text) => this.#postCommand(text),
      pushToBranch: () => this.#pushUserCommit(BRANCH, false),
      allocateNoteFile: () => this.#allocateNoteFile(),
    });
    simulation.github.actions.workflowStates.set('.github/workflows/marathon-wake.yml', 'disabled_manually');
    simulation.github.api.listeners.push(({ route, body, fault }) => {
      if (route.endsWith('/enable')) this.#scheduleWake();
      if (!fault && body?.query?.includes('markPullRequestReadyForReview')) this.invariants.checkCompletionEvidence();
    });
    simulation.github.api.listeners.push(({ route }) => {
      if (route.endsWith('/dispatches')) this.#changeBaseOnce();
    });
    simulation.github.actions.queue.listeners.push(({ status, run }) => {
      const waitedMs = simulation.clock.now() - run.createdAt;
      const isWakeEnabled =
        simulation.github.actions.workflowStates.get('.github/workflows/marathon-wake.yml') === 'active';
      const state =
        status === 'in_progress' && waitedMs >= STALLED_JOB_DELAY_MS && isWakeEnabled
          ? this.invariants.getState()
          : undefined;
      if (state?.status === 'running' && simulation.clock.now() - state.updatedAt > STALLED_JOB_DELAY_MS / 2)
        simulation.reportViolation('termination', 'A stalled job was never replaced.');
    });
    // Sometimes posts a command that races with the run's stop.
    this.invariants.onStop = () => {
      if (!simulation.faultsDisabled && simulation.random.chance(0.15))
        simulation.clock.after(simulation.random.between(0, 1500), () => this.#postRandomCommand());
      this.#pullRequestEvents.scheduleAfterStop();
    };
  }

  #changeBaseOnce() {
    const { simulation } = this;
    const { git, github, clock, random, config } = simulation;
    if (this.#hasChangedBase || config.baseChange === 'none' || !this.#pullNumber) return;
    this.#hasChangedBase = true;
    function pushFile(branch: string, path: string, content: string) {
      const tip = github.getBranchHead('main') as string;
      simulation.trace(`a person pushes ${path} to ${branch}`);
      simulation.setBranch(branch, git.commit([tip], new Map([...git.getTree(tip), [path, content]])));
    }
    if (config.baseChange === 'retargeted') {
      pushFile(NEW_BASE, 'work/1', 'theirs');
      github.requestAs('maintainer', `PATCH ~/pulls/${this.#pullNumber}`, { base: NEW_BASE });
      return;
    }
    pushFile('main', 'work/1', 'theirs');
    for (let count = 0; count < 8; count++) {
      const workflow = `name: CI ${count}\non: fork\njobs: { a: { runs-on: x, steps: [{ run: "true" }] } }\n`;
      clock.after(random.between(0, MINUTE_MS), () => pushFile('main', '.github/workflows/ci.yml', workflow));
    }
  }

  #scheduleWake() {
    const { clock, github } = this.simulation;
    if (this.#wakeIsScheduled) return;
    this.#wakeIsScheduled = true;
    const delayMs = (this.simulation.shouldInjectFault('late schedule') ? 240 : 60) * MINUTE_MS;
    // Most schedules of an idle pull request are dropped, which keeps a seed fast.
    clock.after(this.invariants.getState()?.status === 'complete' ? 2 * DAY_MS : delayMs, () => {
      this.#wakeIsScheduled = false;
      if (
        !github.actions.isIdle ||
        github.actions.workflowStates.get('.github/workflows/marathon-wake.yml') === 'active'
      )
        this.#scheduleWake();
      github.actions.triggerSchedules();
    });
  }

  get #pullNumber() {
    return this.simulation.getPullRequest()?.number as number | undefined;
  }

  #allocateNoteFile() {
    return `notes/${++this.#noteCount}`;
  }

  #postCommand(text: string, file?: string) {
    const { github, random, clock } = this.simulation;
    if (this.simulation.isPullRequestClosed || !this.invariants.getState()) return;
    const thread = random.pick([1, this.#pullNumber ?? 1]);
    const { id } = github.requestAs('maintainer', `POST ~/issues/${thread}/comments`, { body: `/marathon ${text}` });
    this.simulation.trace(`comment-${id} on #${thread}: ${text}`);
    this.invariants.commands.push({ id: `comment-${id}`, at: clock.now(), file });
    this.invariants.pullRequest.recordCommand(text);
  }

  #submitReview(file: string) {
    const { github, clock } = this.simulation;
    if (this.simulation.isPullRequestClosed || !this.#pullNumber || !this.invariants.getState()) return;
    const review = { body: `/marathon Also write ${file}`, event: 'COMMENT', comments: [] };
    const { id } = github.requestAs('maintainer', `POST ~/pulls/${this.#pullNumber}/reviews`, review);
    this.simulation.trace(`review-${id} asks for ${file}`);
    this.invariants.commands.push({ id: `review-${id}`, at: clock.now(), file });
    this.invariants.pullRequest.recordCommand(review.body);
  }

  #submitQuestionForm() {
    const { github } = this.simulation;
    const comments = github.requestAs('maintainer', `GET ~/issues/${this.#pullNumber ?? 1}/comments?per_page=100`);
    const questionForm = comments.find(({ body }: { body: string }) => body.includes('[ ] **Confirm**'));
    if (!questionForm) return;
    this.simulation.trace('1B is ticked and confirmed');
    const body = questionForm.body.replace(/\[ \](?= \*\*(?:1B|Confirm))/g, '[x]');
    github.requestAs('maintainer', `PATCH ~/issues/comments/${questionForm.id}`, { body });
  }

  #postRandomCommand() {
    const file = this.#allocateNoteFile();
    const text = this.simulation.random.pick([
      ...['note', 'note', 'note', 'stop', 'continue', 'progress', 'agree', 'stpo'],
      ...['why is that?', 'continue with $3 more', 'mode fast', 'mode solo', 'workers to opus'],
      ...['review', 'tick', '1B', 'gate off', 'gate opus', 'gate sonnet plus opus', 'pass mark 80'],
    ]);
    if (text === 'note') this.#postCommand(`Also write ${file}`, file);
    else if (text === 'review') this.#submitReview(file);
    else if (text === 'tick') this.#submitQuestionForm();
    else this.#postCommand(text);
  }

  #pushUserCommit(branch: string, forced: boolean, fixedPath?: string) {
    const { git, github, random } = this.simulation;
    const tip = github.getBranchHead(branch);
    if (!tip || this.simulation.isPullRequestClosed) return;
    const parent = forced ? (git.getParents(tip)[0] ?? tip) : tip;
    const path = fixedPath ?? random.pick(['shared', 'work/1', `theirs/${random.between(1, 999)}`]);
    const commit = git.commit(
      [parent],
      new Map([...git.getTree(parent), [path, `theirs ${this.simulation.clock.now()}`]]),
    );
    this.simulation.trace(`a person ${forced ? 'force-' : ''}pushes ${path} to ${branch}: ${commit}`);
    this.simulation.setBranch(branch, commit);
    if (branch === BRANCH) this.invariants.recordUserPush(commit, forced);
  }

  /** Kills a random running job: immediately, or with `config.slow` two minutes after listing its files. */
  #killRandomJob() {
    const { github, random, clock, workspaces } = this.simulation;
    const job = random.pick(github.actions.jobs.filter(({ status }) => status === 'in_progress'));
    if (!job || !this.invariants.getState()) return;
    const directories = [...(workspaces.get(job)?.directories.values() ?? [])];
    const edits = directories.flatMap(({ files }) => [...files.keys()]);
    clock.after(this.simulation.config.slow ? 2 * MINUTE_MS : 0, () => {
      if (job.status !== 'in_progress') return;
      this.simulation.trace(`job ${job.run.id} is killed`);
      if (this.simulation.config.slow) this.invariants.checkPathsStored(edits);
      github.actions.queue.kill(job, { reclaimed: job.id % 3 === 0 });
    });
  }

  #triggerRandomEvent() {
    const { github, random } = this.simulation;
    const percentile = random.between(1, 100);
    if (percentile <= 35) this.#killRandomJob();
    else if (percentile <= 70) this.#postRandomCommand();
    else if (percentile <= 82) this.#pushUserCommit(BRANCH, false);
    else if (percentile <= 86) this.#pushUserCommit(BRANCH, true);
    else if (percentile <= 92) this.#pushUserCommit('main', false);
    else if (percentile <= 98) {
      const job = github.actions.jobs.find(({ status }) => status === 'in_progress');
      if (!job || !this.invariants.getState()) return;
      this.simulation.trace(`job ${job.run.id} is cancelled`);
      github.requestAs('maintainer', `POST ~/actions/runs/${job.run.id}/cancel`);
    } else this.#pullRequestEvents.closeOrMerge();
  }

  async run() {
    const { simulation, invariants } = this;
    const { github, random, clock, config } = simulation;
    github.requestAs('maintainer', 'POST ~/issues', { title: 'Write the files' });
    github.requestAs('maintainer', 'POST ~/issues/1/comments', { body: '/marathon Write the files' });
    if (config.changesApi) clock.after(15_000, () => this.#pushUserCommit('main', false, NEW_API_FILE));
    const eventWindowMs = (config.slow ? 10 : 1.2) * MINUTE_MS;
    for (let count = random.between(0, 6); count > 0; count--)
      clock.after(random.between(3000, eventWindowMs), () => this.#triggerRandomEvent());
    clock.after(eventWindowMs * 3, () => {
      simulation.faultsDisabled = true;
    });
    let isIdle = await clock.runUntilIdle(MAX_RUN_MS);

    // A user retries after a reported failure, or when a comment gets no reaction.
    const [firstRun] = github.actions.runs;
    if (isIdle && firstRun && !invariants.getState()?.jobs.length && firstRun.conclusion !== 'success') {
      github.requestAs('maintainer', `POST ~/actions/runs/${firstRun.id}/rerun`);
      isIdle = await clock.runUntilIdle(MAX_RUN_MS);
    }
    if (isIdle && simulation.isPullRequestClosed && random.chance(0.5) && this.#pullRequestEvents.reopen()) {
      this.#postCommand('continue');
      isIdle = await clock.runUntilIdle(MAX_RUN_MS);
    }
    const resumable =
      ['stopped', 'blocked', 'stalled'].includes(invariants.getState()?.status ?? '') && random.chance(0.5);
    if (isIdle && (invariants.unappliedCommandIds.length > 0 || resumable)) {
      this.#postCommand(resumable ? 'continue' : 'progress');
      isIdle = await clock.runUntilIdle(MAX_RUN_MS);
    }
    if (isIdle && invariants.getState()?.stop?.cause === 'plan' && random.chance(0.3)) {
      this.#postCommand('Also write notes/99', 'notes/99');
      isIdle = await clock.runUntilIdle(MAX_RUN_MS);
    }
    if (isIdle && invariants.getState()?.stop?.cause === 'plan') {
      this.#postCommand('approve');
      isIdle = await clock.runUntilIdle(MAX_RUN_MS);
    }
    if (isIdle && invariants.getState()?.stop?.cause === 'tests' && random.chance(0.7)) {
      this.#postCommand('approve');
      isIdle = await clock.runUntilIdle(MAX_RUN_MS);
    }
    const threads = [1, this.#pullNumber ?? 1].filter((thread, index) => index === 0 || thread !== 1);
    const comments = threads.flatMap((thread) =>
      github.requestAs('maintainer', `GET ~/issues/${thread}/comments?per_page=100`),
    );
    if (github.requestAs('maintainer', 'GET ~/pulls?state=all').length > 1)
      simulation.reportViolation('single writer', 'There are two pull requests.');
    invariants.checkFinalState(isIdle, comments);
  }
}

export async function simulateSeed(seed: number, overrides: Partial<SimulationEnvironment['config']> = {}) {
  const simulation = new SimulationEnvironment(seed, overrides);
  const scenario = new Scenario(simulation);
  await scenario.run();
  const stop = scenario.invariants.getState()?.stop;
  return { simulation, outcome: `${stop?.status}/${stop?.cause}` };
}
