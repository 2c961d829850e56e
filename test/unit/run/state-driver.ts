// Drives a run through the real reducer and scheduler. The test supplies the result of each step.

import type { Command } from '../../../src/commands/command.ts';
import type { Charter } from '../../../src/gate/charter.ts';
import type { ReviewAnswer } from '../../../src/gate/review.ts';
import { appendEvent, startJournal } from '../../../src/run/journal/append.ts';
import type { Event, EventInput } from '../../../src/run/journal/events.ts';
import type { Step } from '../../../src/run/journal/schemas.ts';
import { planNextSteps } from '../../../src/run/scheduler/scheduler.ts';
import type { State } from '../../../src/run/state.ts';
import { readSettings } from '../../../src/settings/read-settings.ts';
import { type Access, resolveRunSettings } from '../../../src/settings/run-settings.ts';

const KEYS = ['Works', 'Tested', 'Tidy'];
const createTextRef = (excerpt: string) => ({ file: 'text.md', excerpt });

export const createCharter = (targets: Charter['targets'] = []): Charter => ({
  keys: KEYS.map((name) => ({ name, weight: 1, five: '', eight: '', ten: '' })),
  targets,
  checks: [],
  fallback: false,
});

export const createReviewAnswer = (scores: number[], overrides: Partial<ReviewAnswer> = {}): ReviewAnswer => ({
  scores: scores.map((score, index) => ({ key: KEYS[index] as string, score, evidence: 'seen' })),
  targets: [],
  openDefects: [],
  newDefects: [],
  assessment: '',
  checkByHand: [],
  ...overrides,
});

export class StateDriver {
  now = 1_000_000;
  events: Event[];
  state: State;
  confirmsAutomatically = true;
  syncsAutomatically = true;
  #commitCount = 0;
  #job;

  constructor(rawSettings: Record<string, string> = {}, access: Access = { anthropic: 'key' }) {
    const settings = resolveRunSettings(
      readSettings('action', ({ name }) => rawSettings[name], {}),
      access,
    );
    const capabilities = { access, capacity: 10, attended: true, tools: [], withheldVariables: [], notices: [] };
    this.#job = { settings, capabilities, deadline: null };
    const start = {
      run: '1',
      title: 'Task',
      task: createTextRef('Task'),
      attachments: [],
      notices: [],
      by: 'maintainer',
    };
    const journal = startJournal({ ...start, settings, overrides: {}, head: this.createCommit() }, this.#appendOptions);
    this.events = journal.events;
    this.state = journal.state;
    this.startJob();
  }

  createCommit() {
    return String(++this.#commitCount).padStart(40, 'a');
  }

  get runningSteps() {
    return this.state.running.map(({ step }) => step);
  }

  get runningKinds() {
    return this.runningSteps.map(({ kind }) => kind);
  }

  get #appendOptions() {
    return { at: this.now, redact: (text: string) => text };
  }

  #append(eventInput: EventInput) {
    this.events.push(...appendEvent(this.state, eventInput, this.#appendOptions));
  }

  /** Appends `eventInput`, then emulates the engine loop until every running step needs a result from the test. */
  addEvent(eventInput: EventInput = { type: 'tick' }): this {
    this.#append(eventInput);
    const plan = planNextSteps(this.state, this.now);
    const obsoleteStep = this.runningSteps.find(({ id }) => !plan.steps.some((step) => step.id === id));
    if (obsoleteStep) return this.addEvent({ type: 'step-aborted', step: obsoleteStep.id });
    for (const step of plan.steps)
      if (!this.runningSteps.some(({ id }) => id === step.id)) this.#append({ type: 'step-started', step });
    if (plan.event) return this.addEvent(plan.event);
    const { head } = this.state;
    if (plan.publish) return this.addEvent({ type: 'published', commit: head });
    if (this.runningKinds.includes('recover'))
      return this.endStep('recover', { type: 'work-recovered', position: { commit: head }, withheld: [], cleared: [] });
    if (this.runningKinds.includes('confirm') && this.confirmsAutomatically) return this.endConfirm('unchanged');
    return this.runningKinds.includes('sync') && this.syncsAutomatically
      ? this.endStep('sync', { type: 'synced', position: { commit: head } })
      : this;
  }

  endStep(stepOrKind: Step['kind'] | Step, outcome: object) {
    const step =
      typeof stepOrKind === 'string' ? this.runningSteps.find(({ kind }) => kind === stepOrKind) : stepOrKind;
    if (!step) {
      throw new Error(
        `Expected a running ${stepOrKind} step; running: [${this.runningKinds}], status: ${this.state.status}.`,
      );
    }
    return this.addEvent({ ...outcome, step: step.id } as EventInput);
  }

  advanceClock(ms: number) {
    this.now += ms;
    return this.addEvent();
  }

  startJob(overrides: object = {}) {
    return this.addEvent({
      type: 'job-started',
      job: { id: `job-${this.events.length}`, url: 'log' },
      ...this.#job,
      ...overrides,
    });
  }

  sendCommand(command: Command, overrides: object = {}) {
    this.now += 1;
    return this.addEvent({
      type: 'command-received',
      id: `said-${this.events.length}`,
      by: 'maintainer',
      writtenAt: this.now,
      text: createTextRef('message'),
      command,
      ...overrides,
    });
  }

  sendNote(overrides: object = {}) {
    return this.sendCommand({ kind: 'message', overrides: {} }, overrides);
  }

  continueRun(more = {}) {
    return this.sendCommand({ kind: 'continue', more, overrides: {} });
  }

  recordUsage(usd: number, requestUsd = 0.01) {
    const models = { opus: { input: 1, output: 1, cacheRead: 0, cacheWrite: 0, usd, estimated: false } };
    return this.addEvent({
      type: 'usage-recorded',
      agent: this.runningSteps[0]?.id ?? '',
      role: 'worker',
      models,
      requestUsd,
    });
  }

  endKickoff(overrides: object = {}) {
    const defaults = { answers: [], questions: [], splits: false, baseline: [], measurements: [], notices: [] };
    return this.endStep('kickoff', { type: 'kicked-off', charter: createCharter(), ...defaults, ...overrides });
  }

  endLeg(
    status = 'working',
    { changes = true, step = 'leg' as Step | 'leg', ...overrides }: Record<string, unknown> = {},
  ) {
    const brief = this.state.task.plan.briefs.find(
      ({ id }) =>
        id ===
        ((step as { brief?: string }).brief ??
          this.runningSteps.find((runningStep) => runningStep.kind === 'leg')?.brief),
    );
    return this.endStep(step as Step, {
      type: 'leg-ended',
      ending: 'finished',
      turns: 3,
      notes: this.state.task.guidance.notes.length,
      position: { commit: changes ? this.createCommit() : brief?.position?.commit },
      diff: { files: changes ? 1 : 0, added: 0, removed: 0 },
      handoff: {
        text: createTextRef('Handoff'),
        status,
        recovery: false,
        statement: 'Statement',
        progress: '',
        nextSteps: '',
      },
      undone: [],
      denied: [],
      withheld: [],
      cleared: [],
      ...overrides,
    });
  }

  /** Ends the checks step. `failure` is the fingerprint of a failed check; omit it for a pass. */
  endChecks(failure?: string, measurements: object[] = []) {
    const { head: commit, task } = this.state;
    const results = [{ command: 'test', exitCode: failure ? 1 : 0, ms: 1, fingerprint: failure }];
    const diff = { files: commit === task.startCommit ? 0 : 1, added: 0, removed: 0 };
    return this.endStep('checks', { type: 'checked', commit, results, measurements, diff });
  }

  endReview(reviewerIndex: number, reviewAnswer: ReviewAnswer) {
    const step = this.runningSteps.find(
      (runningStep) => runningStep.kind === 'review' && runningStep.reviewerIndex === reviewerIndex,
    );
    return this.endStep(step ?? 'review', { type: 'reviewed', answer: reviewAnswer });
  }

  completeRound(first: number[], second = first) {
    return this.endLeg('complete')
      .endChecks()
      .endReview(0, createReviewAnswer(first))
      .endReview(1, createReviewAnswer(second));
  }

  endConfirm(outcome: string, overrides: object = {}) {
    const confirmation = { outcome, position: { commit: this.state.head }, failedChecks: [], ...overrides };
    return this.endStep('confirm', { type: 'confirmed', confirmation });
  }

  endCi(verdict = 'absent', failures: { failsOnBase: boolean }[] = []) {
    const ci = {
      verdict,
      failures: failures.map((failure) => ({ name: 'build', output: createTextRef('log'), ...failure })),
    };
    return this.endStep('ci', { type: 'ci-completed', commit: this.state.head, ci });
  }

  failModel(kind: string, until?: number) {
    const { model } = this.runningSteps[0] as { model: string };
    this.addEvent({ type: 'model-unavailable', model, outage: { kind, until, detail: kind } } as EventInput);
    return this.endLeg('working', { changes: false, turns: 0, ending: kind === 'crash' ? 'crashed' : 'outage' });
  }
}
