import type { SettingsOverrides } from '../../commands/command.ts';
import type { RunSettings } from '../../settings/run-settings.ts';
import { truncateAtWord } from '../../text/truncate.ts';
import type { EventOf } from '../journal/events.ts';
import { isAssumed } from '../selectors.ts';
import type { State, Task } from '../state.ts';

function createTask(start: Pick<Task, 'number' | 'title' | 'text' | 'by' | 'startedAt' | 'startCommit'>): Task {
  return {
    ...start,
    usage: { usd: 0, estimatedUsd: 0, activeMs: 0, legsUsed: 0 },
    guidance: { notes: [], deliveredNoteCount: 0, handledNoteCount: 0, questions: [] },
    plan: { briefs: [], isReplanDue: false, handoffs: [] },
    verification: {
      droppedChecks: [],
      conflictCount: 0,
      restartCount: 0,
      checksDue: false,
      latestResults: [],
      failures: [],
    },
    gate: {
      measurements: [],
      areTargetsImproving: false,
      rounds: [],
      extraRounds: { count: 0 },
      defects: [],
      hasUnaddressedVerdict: false,
      plateauFrom: 0,
      cost: { usd: 0, ms: 0 },
    },
    paths: { withheld: [], omitted: [], fixable: [], undone: [] },
    budgetExhausted: { workers: false, others: false },
    deniedTools: [],
  };
}

/** Returns a copy of `settings` with `overrides` applied. */
export function withOverrides(settings: RunSettings, overrides: SettingsOverrides): RunSettings {
  const {
    usd = settings.budget.usd,
    hours = settings.budget.hours,
    legs = settings.budget.legs,
  } = overrides.budget ?? {};
  const { approvePlan, ...otherSettings } = settings;
  return {
    ...otherSettings,
    ...((overrides.approvePlan ?? approvePlan) && { approvePlan: true }),
    budget: { usd, hours, legs },
    ...(overrides.budget?.usd === null && { hasUnlimitedCredits: true }),
    workers: overrides.workers ?? settings.workers,
    mode: overrides.mode ?? settings.mode,
    gate: overrides.gate ?? settings.gate,
    passMark: overrides.passMark ?? settings.passMark,
    check: overrides.check ?? settings.check,
    protect: overrides.protect ?? settings.protect,
  };
}

/** Merges `overrides` into `state.overrides`, the overrides that persist across jobs and follow-up tasks. */
export function mergePersistentOverrides(
  state: Pick<State, 'overrides'>,
  overrides: SettingsOverrides,
): State['overrides'] {
  const { budget: _budget, dropTargets: _dropTargets, approvePlan: _approvePlan, network, ...persistent } = overrides;
  return {
    ...state.overrides,
    ...(network && { network: [...new Set([...(state.overrides.network ?? []), ...network])] }),
    ...Object.fromEntries(Object.entries(persistent).filter(([, value]) => value !== undefined)),
  };
}

export function createInitialState(start: EventOf<'started'>): State {
  const { title, task: text, by, at, head } = start;
  const task = createTask({ number: 1, title, text, by, startedAt: at, startCommit: head });
  if (start.handoff) {
    task.handoff = {
      text: start.handoff,
      status: 'working',
      recovery: false,
      statement: '',
      progress: '',
      nextSteps: '',
    };
  }
  return {
    start,
    status: 'running',
    settings: withOverrides(start.settings, start.overrides),
    overrides: mergePersistentOverrides({ overrides: {} }, start.overrides),
    task,
    earlierTasks: [],
    head,
    published: head,
    rejectedPaths: [],
    jobs: [],
    running: [],
    stepsStarted: {},
    failures: {},
    legs: [],
    agents: {},
    requestUsd: 0,
    outages: {},
    retriedAccess: false,
    network: { learnedHosts: [], isLearningComplete: false, deniedHosts: [] },
    commands: [],
    unanswered: [],
    posts: [],
    events: 1,
    updatedAt: at,
  };
}

/** Returns the settings of the next task: the current job's, with the persistent overrides and `nextBudget`. */
export const getFollowUpSettings = (state: State): RunSettings =>
  withOverrides(state.job?.settings ?? state.start.settings, { ...state.overrides, budget: state.nextBudget });

export function releaseDeferredNotes({ task, autoFix }: State): void {
  task.guidance.notes.push(...(autoFix?.deferredNotes.splice(0) ?? []));
}

/** Starts a task with a new charter, budget and rounds. */
export function startFollowUp(
  state: State,
  commandEvent: Pick<EventOf<'command-received'>, 'text' | 'by' | 'at'>,
  overrides: SettingsOverrides,
): void {
  releaseDeferredNotes(state);
  const { number, guidance } = state.task;
  const { notes, deliveredNoteCount } = guidance;
  const memo = state.posts.find(({ kind }) => kind === 'stop');
  const lastMemo = memo && { key: memo.key, legCount: state.legs.length };
  state.beforeFollowUp = { task: state.task, settings: state.settings, nextBudget: state.nextBudget, lastMemo };
  const questions = guidance.questions.filter((question) => !isAssumed(question));
  state.earlierTasks.push({
    ...state.task,
    guidance: { ...guidance, questions, notes: notes.slice(0, deliveredNoteCount) },
  });
  state.task = createTask({
    number: number + 1,
    title: truncateAtWord(commandEvent.text.excerpt.split('\n', 1)[0] ?? '', 70),
    text: commandEvent.text,
    by: commandEvent.by,
    startedAt: commandEvent.at,
    startCommit: state.head,
  });
  // Undelivered notes, such as review comments made after the previous task ended, carry over.
  state.task.guidance.notes = notes.slice(deliveredNoteCount);
  // So do workers' questions, which the user can still answer by number.
  state.task.guidance.questions = guidance.questions.filter(isAssumed);
  state.overrides = mergePersistentOverrides(state, overrides);
  state.settings = withOverrides(getFollowUpSettings(state), overrides);
  state.nextBudget = undefined;
  if (state.job) state.job.usdAtStart = 0;
}

export function inheritDefects({ task, earlierTasks }: State): void {
  const previousTask = earlierTasks.at(-1);
  if (!previousTask) return;
  task.gate.defects = previousTask.gate.defects.map((defect) => ({ raisedInTask: previousTask.number, ...defect }));
}

/** Restores the complete task, which is charged for the kickoff. A note makes the follow-up a task after all. */
export function dismissFollowUp(state: State): void {
  const { task: followUp, beforeFollowUp } = state;
  state.beforeFollowUp = undefined;
  if (!beforeFollowUp || followUp.guidance.notes.length > 0) return;
  Object.assign(state, beforeFollowUp);
  state.earlierTasks.pop();
  state.task.usage.usd += followUp.usage.usd;
  const commandRecord = state.commands.findLast(({ text }) => text.file === followUp.text.file);
  if (!commandRecord) return;
  commandRecord.interpretation = { kind: 'acknowledgement' };
  state.posts.push({
    key: `no-task-${commandRecord.id}`,
    kind: 'reply',
    to: commandRecord.id,
    parts: [{ kind: 'no-task' }],
  });
}

export function applyNotesDelivered({ task, commands }: State, { count, at }: EventOf<'notes-delivered'>): void {
  const ids = new Set(task.guidance.notes.slice(task.guidance.deliveredNoteCount, count).map(({ id }) => id));
  for (const commandRecord of commands) if (ids.has(commandRecord.id)) commandRecord.effectiveAt ??= at;
  task.guidance.deliveredNoteCount = Math.max(task.guidance.deliveredNoteCount, count);
}
