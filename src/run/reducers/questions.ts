import type { Answer } from '../../commands/command.ts';
import { getOptionLetter } from '../../gate/charter.ts';
import type { ReplyPart } from '../command-outcome.ts';
import { getLastQuestionNumber, getOpenQuestions } from '../selectors.ts';
import type { AskedQuestion, Note, State } from '../state.ts';

const findOption = (
  question: AskedQuestion,
  letter: string | undefined,
): AskedQuestion['options'][number] | undefined =>
  question.options.find((_, index) => getOptionLetter(index) === letter);

function recordAnswer({ task }: State, question: AskedQuestion, answer: NonNullable<AskedQuestion['answer']>): void {
  question.answer = answer;
  const droppedByAnswers = task.guidance.questions.flatMap(
    (candidate) => findOption(candidate, candidate.answer?.option)?.dropsCheck ?? [],
  );
  const dropped = [...(task.gate.kickoff?.droppedChecks ?? []), ...droppedByAnswers];
  task.verification.checksDue ||= dropped.join('\n') !== task.verification.droppedChecks.join('\n');
  task.verification.droppedChecks = dropped;
}

/** Re-enables `commands`: a check that the user sets overrides any answer that drops it. */
export function restoreChecks({ task }: State, commands: string[]): void {
  for (const record of [task.verification, task.gate.kickoff])
    if (record) record.droppedChecks = record.droppedChecks.filter((command) => !commands.includes(command));
  for (const question of task.guidance.questions) {
    question.options = question.options.map((option) =>
      commands.includes(option.dropsCheck ?? '') ? { text: option.text } : option,
    );
  }
}

/** Answers each open question that has a default, and returns those questions' numbers. */
export function applyDefaultAnswers(state: State, at: number, by?: string): number[] {
  return getOpenQuestions(state).flatMap((question) => {
    const option = question.fallback ?? undefined;
    const text = findOption(question, option)?.text;
    if (text === undefined) return [];
    recordAnswer(state, question, { option, text, by, at });
    return question.number;
  });
}

/** Returns the rejection of the first of `answers` with an unknown question or option. The caller then applies none. */
export function validateAnswers(state: State, answers: Answer[]): ReplyPart | undefined {
  for (const { question: number, option } of answers) {
    const question = state.task.guidance.questions.find((candidate) => candidate.number === number);
    if (!question) return { kind: 'unknown-question', question: number, questionCount: getLastQuestionNumber(state) };
    if (option !== undefined && !findOption(question, option)) {
      return { kind: 'unknown-option', question: number, option, optionCount: question.options.length };
    }
  }
  return undefined;
}

/** Records `answers`, and returns question and answer text for those that running agents must be told of. */
export function recordAnswers(state: State, answers: Answer[], by: string, at: number): NonNullable<Note['answers']> {
  return answers.flatMap(({ question: number, option, text: words }) => {
    const question = state.task.guidance.questions.find((candidate) => candidate.number === number);
    if (!question) return [];
    const text = [findOption(question, option)?.text, words].filter(Boolean).join('. ');
    const affectsWork = question.answer ? question.answer.text !== text : question.fallback === null;
    recordAnswer(state, question, { option, text, by, at });
    return affectsWork ? { question: question.text, answer: text } : [];
  });
}
