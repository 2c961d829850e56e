// Selectors on what belongs to the pull request, and so outlasts a task. Its defects are `state.task.gate.defects`.
import { computeTitleOverlap } from '../gate/defects.ts';
import { WHOLE_TASK_ID } from './plan.ts';
import type { AskedQuestion, Note, State, Task } from './state.ts';

/** Returns every task, oldest first. */
export const listTasks = ({ earlierTasks, task }: State): Task[] => [...earlierTasks, task];

export const listAllQuestions = (state: State): AskedQuestion[] =>
  listTasks(state).flatMap(({ guidance }) => guidance.questions);

/**
 * Returns the decisions that a worker may report as overruled, with their ids: its own assumptions, and answers after
 * which the user has given a note or a task.
 */
export function getRevisableDecisionIds(state: State): Map<AskedQuestion, string> {
  const tasks = listTasks(state);
  const noteIds = new Set(
    tasks.flatMap(({ guidance }) => guidance.notes.flatMap((note) => (note.answers ? [] : note.id))),
  );
  const lastInputAt = Math.max(state.task.startedAt, state.commands.findLast(({ id }) => noteIds.has(id))?.at ?? 0);
  const isRevisable = ({ isFromWorker, answer }: AskedQuestion): boolean =>
    answer !== undefined && (answer.at < lastInputAt || (isFromWorker === true && answer.by === undefined));
  return new Map(
    tasks.flatMap(({ number, guidance }) =>
      guidance.questions.filter(isRevisable).map((question) => [question, `${number}.${question.number}`]),
    ),
  );
}

export const listEarlierNotes = ({ earlierTasks }: State): Note[] =>
  earlierTasks.flatMap(({ guidance }) => guidance.notes);

/** Returns what only a person can verify, according to every concluded round of `tasks` whose work was not reverted. */
export function listManualChecks(tasks: Task[]): string[] {
  const rounds = tasks.flatMap(({ gate }) =>
    gate.rounds.filter(({ verdict, number }) => verdict && number <= (gate.rounds.at(-1)?.number ?? 0)),
  );
  const texts = [...new Set(rounds.flatMap(({ reviews }) => reviews.flatMap((review) => review?.checkByHand ?? [])))];
  // Reviewers word one check differently, so a text is omitted if a longer one has all of its words.
  return texts.filter(
    (text) => !texts.some((other) => other.length > text.length && computeTitleOverlap(text, other) === 1),
  );
}

export const sumTaskUsage = (state: State, field: 'usd' | 'activeMs' | 'legsUsed'): number =>
  listTasks(state).reduce((sum, { usage }) => sum + usage[field], 0);

/** Whether the task has only a summary of each brief, because no worker has seen the work of all of them. */
export const lacksOverallSummary = ({ plan, handoff, autoFixes }: Task): boolean =>
  !autoFixes && !handoff?.overallSummary && plan.handoffs.some(({ briefId }) => briefId !== WHOLE_TASK_ID);
