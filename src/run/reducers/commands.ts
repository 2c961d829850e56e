import type { Command, SettingsOverrides } from '../../commands/command.ts';
import { resolveOverrides, selectLowerLimits } from '../../settings/precedence.ts';
import { isAutoFixActive } from '../auto-fix.ts';
import { getExhaustedLimit } from '../budget.ts';
import type { Interpretation, ReplyPart, SettingsChange } from '../command-outcome.ts';
import type { EventOf } from '../journal/events.ts';
import type { StepOf } from '../journal/schemas.ts';
import { getPhase } from '../phase.ts';
import { getChecks, getOpenQuestions, hasWorkStarted, isGated } from '../selectors.ts';
import type { Note, State } from '../state.ts';
import { extendQuietPeriod } from './auto-fix.ts';
import { approvePlan } from './proposal.ts';
import { applyDefaultAnswers, recordAnswers, validateAnswers } from './questions.ts';
import { applyOverrides, getRaisedBudget, validateOverrides } from './settings.ts';
import { requestStop, resumeRun, setRunning, unblockBriefs } from './status.ts';
import { getFollowUpSettings, mergePersistentOverrides, startFollowUp, withOverrides } from './task.ts';
import { approveTestChanges } from './test-integrity.ts';

type CommandEvent = EventOf<'command-received'>;
type CommandOfKind<Name extends Command['kind']> = Extract<Command, { kind: Name }>;

interface CommandEffect {
  interpretation: Interpretation;
  /** A reply to post in the thread, if the board's line is insufficient. */
  reply?: ReplyPart[];
  /** The command takes effect later. */
  isPending?: boolean;
}

/** Commands after which a user may expect work to start, although the plan still waits for `approve`. */
const APPROVAL_LIKE_KINDS: ReadonlyArray<Command['kind']> = ['acknowledgement', 'continue', 'configure', 'answers'];

const rejectCommand = (reason: ReplyPart): CommandEffect => ({ interpretation: { kind: 'rejected' }, reply: [reason] });

/** Returns the reply that confirms `settingsChange`; none if it has no override. */
function confirmSettings(settingsChange: SettingsChange): ReplyPart[] {
  const { budget = {}, ...others } = settingsChange.overrides;
  const hasOverride = [...Object.values(budget), ...Object.values(others)].some((value) => value !== undefined);
  return hasOverride || settingsChange.hasDeferredCriteria ? [{ kind: 'settings-changed', settingsChange }] : [];
}

export function applyCommand(state: State, commandEvent: CommandEvent): void {
  const { id, by, url, text: words, command, at } = commandEvent;
  if (id === state.start.command || state.commands.some((commandRecord) => commandRecord.id === id)) return;
  if (!('isFromBot' in command)) extendQuietPeriod(state, commandEvent.writtenAt);
  const { interpretation, reply = [], isPending } = resolveAndDispatch(state, commandEvent);
  state.commands.push({
    id,
    by,
    url,
    text: words,
    kind: command.kind,
    interpretation,
    at,
    effectiveAt: isPending ? undefined : at,
  });
  if (state.stop?.cause === 'plan' && APPROVAL_LIKE_KINDS.includes(command.kind))
    reply.push({ kind: 'needs-approval' });
  if (reply.length > 0) state.posts.push({ key: `reply-${id}`, kind: 'reply', to: id, parts: reply });
}

/** A message written before the stop belongs to the current task, even if it is received after it. */
const isForNextTask = ({ status, stop }: State, { writtenAt }: CommandEvent): boolean =>
  status === 'complete' && writtenAt >= (stop?.at ?? 0);

/** Dispatches the command with only those of its settings that apply, and names the others in the reply. */
function resolveAndDispatch(state: State, commandEvent: CommandEvent): CommandEffect {
  const { command } = commandEvent;
  if (!('overrides' in command)) return dispatchCommand(state, commandEvent);
  const budget = getRaisedBudget(state, command.kind === 'continue' ? command.more : {});
  const current = isForNextTask(state, commandEvent)
    ? getFollowUpSettings(state)
    : withOverrides(state.settings, { budget, check: getChecks(state) });
  const { overrides, ignored } = resolveOverrides(command, current);
  const startsTask = command.kind !== 'configure' && isForNextTask(state, commandEvent);
  if (overrides.approvePlan && !startsTask && hasWorkStarted(state)) {
    delete overrides.approvePlan;
    if (command.kind === 'configure' && Object.keys(overrides).length === 0)
      return rejectCommand({ kind: 'work-has-started' });
    ignored.push('plan first');
  }
  const validationError = validateOverrides(state, overrides);
  if (validationError) return rejectCommand(validationError);
  const ignoredReply: ReplyPart[] = ignored.length > 0 ? [{ kind: 'settings-ignored', settings: ignored }] : [];
  if (command.kind === 'configure' && Object.keys(overrides).length === 0)
    return rejectCommand(ignoredReply[0] ?? { kind: 'settings-unchanged' });
  const effect = dispatchCommand(state, { ...commandEvent, command: { ...command, overrides } });
  return { ...effect, reply: [...(effect.reply ?? []), ...ignoredReply] };
}

function dispatchCommand(state: State, commandEvent: CommandEvent): CommandEffect {
  const { command, id } = commandEvent;
  switch (command.kind) {
    case 'message':
      return applyMessage(state, commandEvent, command.overrides);
    case 'review-comment':
      addReviewNote(state, commandEvent, command);
      return { interpretation: { kind: 'note' }, isPending: true };
    case 'progress':
    case 'help':
      state.posts.push({ key: `reply-${id}`, kind: command.kind, to: id });
      return { interpretation: { kind: command.kind } };
    case 'acknowledgement':
      return { interpretation: { kind: 'acknowledgement' } };
    case 'approve':
      return applyApproval(state, commandEvent);
    case 'invalid':
      return { interpretation: { kind: 'invalid' }, reply: [{ kind: 'clarification', text: command.ask }] };
    case 'question':
      return applyQuestion(state, commandEvent);
    case 'stop':
      if (state.autoFix && isAutoFixActive(state, commandEvent.writtenAt)) {
        state.autoFix.activeUntil = undefined;
        return { interpretation: { kind: 'stop' }, reply: [{ kind: 'auto-fix-ended' }] };
      }
      if (state.stop)
        return { interpretation: { kind: 'stop' }, reply: [{ kind: 'already-ended', status: state.status }] };
      requestStop(state, { status: 'stopped', cause: 'asked', detail: '', by: commandEvent.by });
      return { interpretation: { kind: 'stop' }, isPending: true };
    case 'continue':
      return applyContinue(state, commandEvent, command);
    case 'configure':
      return applyConfigure(state, commandEvent, command.overrides);
    case 'answers':
      return applyAnswersCommand(state, commandEvent, command);
  }
}

function addReviewNote(
  state: State,
  { id, by, text }: CommandEvent,
  { isFromBot, cause }: CommandOfKind<'review-comment'>,
): void {
  const note = { id, by, text, ...(cause && { cause }) };
  const hasCompleted = state.status === 'complete' || state.task.autoFixes !== undefined;
  if (isFromBot && hasCompleted && state.autoFix) {
    state.autoFix.deferredNotes.push(note);
    return;
  }
  state.task.guidance.notes.push(note);
  if (!state.stop) unblockBriefs(state);
}

function applyMessage(state: State, commandEvent: CommandEvent, overrides: SettingsOverrides): CommandEffect {
  if (isForNextTask(state, commandEvent)) {
    startFollowUp(state, commandEvent, overrides);
    resumeRun(state, commandEvent.at);
    return { interpretation: { kind: 'follow-up' } };
  }
  const settingsChange = applyOverrides(state, overrides);
  const stoppedReply = addNote(
    state,
    { id: commandEvent.id, by: commandEvent.by, text: commandEvent.text },
    commandEvent.at,
  );
  // The amount may be a limit in words that the parser does not know, so a model reads it.
  if ('hasAmount' in commandEvent.command && isGated(state) && state.status === 'running' && !state.stopping)
    state.unanswered.push(commandEvent.id);
  const reply = [...confirmSettings(settingsChange), ...stoppedReply];
  return { interpretation: { kind: 'note', settingsChange }, reply, isPending: true };
}

/** Adds `note`, which resumes a `blocked` or `complete` run. Returns a reply if the run remains stopped. */
function addNote(state: State, note: Note, at: number): ReplyPart[] {
  state.task.guidance.notes.push(note);
  unblockBriefs(state);
  if (state.status === 'complete') setRunning(state);
  else if (state.status === 'blocked' && state.stop?.cause !== 'withheld') resumeRun(state, at);
  const budgetReply = getBudgetExhaustedReply(state, at);
  if (budgetReply) return [{ kind: 'noted' }, budgetReply];
  return state.stop ? [{ kind: 'noted' }, { kind: 'note-needs-continue', status: state.status }] : [];
}

function applyApproval(state: State, commandEvent: CommandEvent): CommandEffect {
  if (approvePlan(state, commandEvent)) return { interpretation: { kind: 'plan-approval' } };
  if (approveTestChanges(state, commandEvent)) return { interpretation: { kind: 'test-approval' } };
  const interpretation = { kind: 'nothing-to-approve' } as const;
  return state.status === 'complete' ? { interpretation } : { interpretation, reply: [{ kind: 'nothing-to-approve' }] };
}

function applyQuestion(state: State, commandEvent: CommandEvent): CommandEffect {
  if (getExhaustedLimit(state, commandEvent.at, 'answerer') === 'usd') {
    return rejectCommand({ kind: 'no-budget-for-answer' });
  }
  state.unanswered.push(commandEvent.id);
  return { interpretation: { kind: 'question' }, isPending: true };
}

export function applyAnswer(state: State, step: StepOf<'answer'>, event: EventOf<'answered' | 'step-failed'>): void {
  const to = step.command;
  const key = `reply-${to}`;
  state.unanswered = state.unanswered.filter((id) => id !== to);
  const commandRecord = state.commands.find(({ id }) => id === to);
  if (!commandRecord) return;
  const budget = selectLowerLimits((event.type === 'answered' && event.budget) || {}, state.settings.budget);
  if (Object.keys(budget).length > 0 && state.status !== 'complete')
    state.posts.push({
      key: `limit-${to}`,
      kind: 'reply',
      to,
      parts: confirmSettings(applyOverrides(state, { budget })),
    });
  if (commandRecord.kind === 'message') return;
  if (event.type === 'step-failed') {
    state.posts.push({ key, kind: 'reply', to, parts: [{ kind: 'answer-failed', error: event.error }] });
  } else state.posts.push({ key, kind: 'answer', to, answer: event.answer, isRequest: event.isRequest });

  if (event.type !== 'answered' || !event.isRequest) commandRecord.effectiveAt = event.at;
  else if (state.status === 'complete') {
    startFollowUp(state, { ...commandRecord, at: event.at }, {});
    resumeRun(state, event.at);
    Object.assign(commandRecord, { interpretation: { kind: 'request-as-follow-up' }, effectiveAt: event.at });
  } else {
    commandRecord.interpretation = { kind: 'request-as-note' };
    addNote(state, { id: to, by: commandRecord.by, text: commandRecord.text }, event.at);
  }
}

/** Returns a reply if resuming at `at` would immediately stop on the budget again. */
function getBudgetExhaustedReply(state: State, at: number): ReplyPart | undefined {
  if (state.status !== 'budget') return undefined;
  const needsLeg = !['gate', 'checks', 'test-integrity', 'sync', 'ci', 'confirm', 'done'].includes(getPhase(state));
  const exhaustedLimit = getExhaustedLimit(state, at, needsLeg ? 'worker' : 'reviewer');
  return exhaustedLimit && { kind: 'budget-exhausted', limit: exhaustedLimit };
}

function applyContinue(
  state: State,
  commandEvent: CommandEvent,
  { more, overrides: changes, note }: CommandOfKind<'continue'>,
): CommandEffect {
  if (state.status === 'complete') {
    if (note) return applyMessage(state, commandEvent, { ...changes, budget: { ...more, ...changes.budget } });
    return rejectCommand({ kind: 'already-complete' });
  }
  const settingsChange = applyOverrides(state, {
    ...changes,
    budget: { ...getRaisedBudget(state, more), ...changes.budget },
  });
  const budgetReply = getBudgetExhaustedReply(state, commandEvent.at);
  if (!budgetReply && state.stop?.cause !== 'plan') resumeRun(state, commandEvent.at);
  const reply = [...confirmSettings(settingsChange), ...(budgetReply ? [budgetReply] : [])];
  if (note) addNote(state, { id: commandEvent.id, by: commandEvent.by, text: commandEvent.text }, commandEvent.at);
  return {
    interpretation: { kind: note ? 'continue-with-note' : 'continue', settingsChange },
    reply,
    isPending: note === true,
  };
}

function applyConfigure(state: State, commandEvent: CommandEvent, overrides: SettingsOverrides): CommandEffect {
  const { gate, check, passMark, ...otherOverrides } = overrides;
  if (state.status === 'complete') state.nextBudget = { ...state.nextBudget, ...overrides.budget };
  // A complete task keeps the criteria that it met; otherwise views would show it passing checks that never ran.
  if (state.status === 'complete' && (gate || check || passMark)) {
    const settingsChange = { ...applyOverrides(state, otherOverrides), hasDeferredCriteria: true };
    state.overrides = mergePersistentOverrides(state, overrides);
    return { interpretation: { kind: 'configure', settingsChange }, reply: confirmSettings(settingsChange) };
  }
  const settingsChange = applyOverrides(state, overrides);
  if (state.status === 'budget' && overrides.budget && !getBudgetExhaustedReply(state, commandEvent.at))
    resumeRun(state, commandEvent.at);
  if (overrides.network && ['network', 'setup', 'agent'].includes(state.stop?.cause ?? ''))
    resumeRun(state, commandEvent.at);
  // The new models may be available.
  if (state.status === 'parked' && (overrides.workers || overrides.gate)) setRunning(state);
  const reply = confirmSettings(settingsChange);
  if (state.stop && state.status !== 'complete' && state.stop.cause !== 'plan') reply.push({ kind: 'needs-continue' });
  return { interpretation: { kind: 'configure', settingsChange }, reply };
}

function applyAnswersCommand(
  state: State,
  commandEvent: CommandEvent,
  command: CommandOfKind<'answers'>,
): CommandEffect {
  const validationError = validateAnswers(state, command.answers);
  if (validationError) return rejectCommand(validationError);
  const answersToDeliver = recordAnswers(state, command.answers, commandEvent.by, commandEvent.at);
  const defaulted = command.agree ? applyDefaultAnswers(state, commandEvent.at, commandEvent.by) : [];
  const interpretation: Interpretation = { kind: 'answers', answers: command.answers, defaulted };
  const openQuestionNumbers = getOpenQuestions(state).map(({ number }) => number);
  if (answersToDeliver.length > 0) {
    const note = {
      id: commandEvent.id,
      by: commandEvent.by,
      text: commandEvent.text,
      answers: answersToDeliver,
    };
    return { interpretation, reply: addNote(state, note, commandEvent.at), isPending: true };
  }
  if (!command.agree || openQuestionNumbers.length === 0) return { interpretation };
  return { interpretation, reply: [{ kind: 'no-default', questions: openQuestionNumbers }] };
}
