// Formats how a command was interpreted, and the reply to it.

import { formatCommand } from '../commands/format-command.ts';
import { getOptionLetter } from '../gate/charter.ts';
import type { Interpretation, ReplyPart, SettingsChange } from '../run/command-outcome.ts';
import type { State } from '../run/state.ts';
import { formatIgnoredSettings } from '../settings/precedence.ts';
import { validateModelAccess } from '../settings/run-settings.ts';

const INTERPRETATION_LABELS: Readonly<Record<Exclude<Interpretation['kind'], 'answers'>, string>> = {
  note: 'a note for the agents',
  'follow-up': 'a follow-up task',
  question: 'a question',
  'request-as-note': 'a request, so a note for the agents',
  'request-as-follow-up': 'a request, so a follow-up task',
  help: 'a request for help',
  progress: 'a request for a report',
  stop: 'stop',
  continue: 'continue',
  'continue-with-note': 'continue, with a note',
  configure: '',
  acknowledgement: 'thanks; nothing to do',
  'nothing-to-approve': 'approve; nothing was waiting for it',
  'test-approval': 'approval of the test changes',
  'plan-approval': 'approval of the plan',
  invalid: 'unclear; see the reply',
  rejected: 'not applied; see the reply',
};

const SUGGESTED_INCREASES = { usd: '$20 more', hours: '4 hours more', legs: '20 more legs' } as const;

function formatHoursLimit(hours: number | null): string {
  if (hours === null) return 'unlimited hours';
  if (hours < 1) return `${Number((hours * 60).toFixed(2))} min`;
  return `${Number(hours.toFixed(2))} h`;
}

function formatUsdLimit(usd: number | null): string {
  if (usd === null) return 'unlimited dollars';
  return `$${Number.isInteger(usd) ? usd : usd.toFixed(2)}`;
}

function formatBudget({ budget: { usd, hours, legs }, spentUsd }: SettingsChange): string {
  const legLimit = `${legs} ${legs === 1 ? 'leg' : 'legs'}`;
  return `${formatUsdLimit(usd)}, ${formatHoursLimit(hours)} and ${legLimit} in all ($${spentUsd.toFixed(2)} is spent)`;
}

const formatCodeList = (items: string[]): string => items.map((item) => `\`${item}\``).join(', ') || 'none';

function listSettingsClauses(change: SettingsChange): string[] {
  const { budget = {}, workers, mode, gate, passMark, check, protect, network, dropTargets } = change.overrides;
  return [
    Object.keys(budget).length > 0 && `the budget is now ${formatBudget(change)}`,
    workers && `workers use ${workers.join(', then ')} from the next agent`,
    mode && `the mode is ${mode}`,
    gate && (gate.length > 0 ? `the gate is ${gate.join(' plus ')} from the next review` : 'the gate is off'),
    passMark && `the pass mark is ${passMark}`,
    check && `the checks are ${formatCodeList(change.checks)}`,
    protect && `protected paths are ${formatCodeList(protect)}`,
    network && `agents may reach ${formatCodeList(network)}`,
    change.overrides.approvePlan && 'the plan will wait for your approval',
    dropTargets && `target ${dropTargets.join(', ')} is dropped`,
    change.hasDeferredCriteria && 'this task is complete, so the new terms are for the next one',
  ].filter((clause) => typeof clause === 'string');
}

function formatAnswers({ answers, defaulted }: Extract<Interpretation, { kind: 'answers' }>): string {
  const clauses = answers.map(({ question, option, text }) => `answer ${question}${option ?? `: ${text}`}`);
  if (defaulted.length > 0) clauses.push(`the default for ${defaulted.join(', ')}`);
  return clauses.join(', ') || 'agree; no question was waiting for it';
}

/** Returns plain text, such as "a note for the agents". */
export function formatInterpretation(interpretation: Interpretation): string {
  if (interpretation.kind === 'answers') return formatAnswers(interpretation);
  const { kind, settingsChange } = interpretation;
  const clauses = settingsChange ? listSettingsClauses(settingsChange) : [];
  return [INTERPRETATION_LABELS[kind], ...clauses].filter(Boolean).join('; ');
}

function formatReplyPart(part: ReplyPart, formatHint: (command: string) => string): string {
  switch (part.kind) {
    case 'clarification':
      return part.text;
    case 'settings-changed':
      return `${listSettingsClauses(part.settingsChange).join('; ')}.`.replace(/^./, (first) => first.toUpperCase());
    case 'settings-ignored':
      return formatIgnoredSettings(part.settings);
    case 'settings-unchanged':
      return 'Those settings already apply.';
    case 'no-task':
      return `That asks for no work, so the run stays complete. For more work on it, say what: ${formatHint('<task>')}.`;
    case 'auto-fix-ended':
      return 'The run stays complete, and auto-fix has ended. It starts again when a further task completes.';
    case 'noted':
      return 'Noted.';
    case 'nothing-to-approve':
      return 'Nothing is waiting for approval.';
    case 'needs-approval':
      return `The plan still waits for ${formatHint('approve')}.`;
    case 'work-has-started':
      return `Work on this task has already started. Say it with a new task, as in ${formatHint('Plan first. <task>')}.`;
    case 'needs-continue':
      return `The run goes on after ${formatHint('continue')}.`;
    case 'note-needs-continue':
      return `The run has ended as ${part.status}, so the agents get this after ${formatHint('continue')}.`;
    case 'already-ended':
      return `The run has already ended as ${part.status}.`;
    case 'already-complete':
      return `This run is complete. For more work on it, say what: ${formatHint('<task>')}.`;
    case 'budget-exhausted':
      return `The budget is used up, so the run cannot go on. Add to it with ${formatHint(`continue with ${SUGGESTED_INCREASES[part.limit]}`)}.`;
    case 'no-budget-for-answer':
      return `The budget has no money left for an answer. Raise it, as in ${formatHint('budget $60')}, and ask again.`;
    case 'answer-failed':
      return `This question got no answer: ${part.error}`;
    case 'unknown-target':
      return `The charter has no target ${part.target}.`;
    case 'inaccessible-model':
      return validateModelAccess(part.overrides, part.access) ?? '';
    case 'unknown-question':
      return part.questionCount === 0
        ? 'This run has asked no questions. To tell the agents something, write it as a sentence.'
        : `There is no question ${part.question}; they go from 1 to ${part.questionCount}.`;
    case 'unknown-option':
      return `Question ${part.question} has no option ${part.option}; they go from A to ${getOptionLetter(part.optionCount - 1)}.`;
    case 'no-default':
      return `Question ${part.questions.join(', ')} has no default, since only you can decide it. Answer as in ${formatHint(`${part.questions[0]}A`)}.`;
  }
}

/** Returns untrusted Markdown. */
export function formatReply(state: State, parts: readonly ReplyPart[]): string {
  const formatHint = (command: string): string => `\`${formatCommand(state.start.github !== undefined, command)}\``;
  return parts.map((part) => formatReplyPart(part, formatHint)).join(' ');
}
