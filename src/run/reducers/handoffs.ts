// Reducers for what a handoff contains: a summary, questions for the user, overruled decisions and objections to defects.

import { truncateEnd } from '../../text/truncate.ts';
import type { HandoffRecord } from '../journal/schemas.ts';
import { LIMITS } from '../limits.ts';
import { areAllBriefsDone } from '../phase.ts';
import { WHOLE_TASK_ID } from '../plan.ts';
import { getRevisableDecisionIds, listAllQuestions } from '../pull-request.ts';
import { getLastQuestionNumber } from '../selectors.ts';
import type { AskedQuestion, Brief, State } from '../state.ts';

/** Each question notifies the user. Further ones stay in the handoff. */
const MAX_WORKER_QUESTIONS = 5;

const normalizeQuestion = (text: string): string => text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, '');

function addWorkerQuestion(state: State, text: string, assumption: string): void {
  const keyPrefix = `question-${state.task.number}-`;
  if (!text || state.posts.filter(({ key }) => key.startsWith(keyPrefix)).length >= MAX_WORKER_QUESTIONS) return;
  if (listAllQuestions(state).some((asked) => normalizeQuestion(asked.text) === normalizeQuestion(text))) return;
  const question: AskedQuestion = {
    number: getLastQuestionNumber(state) + 1,
    text,
    options: [{ text: assumption }],
    fallback: 'A',
    isFromWorker: true,
    answer: { option: 'A', text: assumption, at: state.updatedAt },
  };
  state.task.guidance.questions.push(question);
  state.posts.push({ key: `${keyPrefix}${question.number}`, kind: 'question', question: { ...question } });
}

export function applyHandoff(state: State, brief: Brief, handoff: HandoffRecord): void {
  brief.handoff = state.task.handoff = handoff;
  for (const { text, assumption } of handoff.questions ?? []) addWorkerQuestion(state, text, assumption);
  for (const [{ answer }, id] of getRevisableDecisionIds(state)) {
    const revision = handoff.revisions?.[id];
    if (answer && revision) answer.revision = revision;
  }
}

export function applyObjections({ task: { gate } }: State, { objections = {} }: HandoffRecord): void {
  gate.defects = gate.defects.map((defect) => {
    const evidence = objections[defect.id];
    return evidence && defect.status === 'open' && !defect.objection ? { ...defect, objection: { evidence } } : defect;
  });
}

/** Keeps the handoff of `brief`. One for the whole task continues, and so replaces, a directly preceding one. */
export function keepHandoff({ task: { plan } }: State, { id, goal, handoff }: Brief): void {
  if (!handoff) return;
  const isContinuation = id === WHOLE_TASK_ID && plan.handoffs.at(-1)?.briefId === id;
  plan.handoffs = [...plan.handoffs.slice(0, isContinuation ? -1 : undefined), { briefId: id, goal, handoff }];
}

/**
 * Once all briefs are done, puts the last worker's overall summary, or else each brief's summary, in `task.handoff`,
 * from which the pull request is described.
 */
export function combineSummaries(state: State): void {
  const { task } = state;
  // The description keeps the summary from before an auto-fix, and adds the fix's own.
  const earlierLegs = state.legs.slice(0, task.autoFixes?.at(-1)?.legCount ?? 0);
  const earlierFiles = new Set(earlierLegs.map(({ handoff }) => handoff?.text.file));
  const finished = task.plan.handoffs.filter(
    ({ handoff }) => handoff.status === 'complete' && !earlierFiles.has(handoff.text.file),
  );
  const latest = finished.at(-1);
  if (!latest || !areAllBriefsDone(state) || finished.every(({ briefId }) => briefId === WHOLE_TASK_ID)) return;
  const { overallSummary } = latest.handoff;
  const maxLength = Math.max(Math.floor(LIMITS.summaries / finished.length), LIMITS.excerpt);
  const summaries = finished.map(({ goal, handoff }) => {
    const summary = handoff.statement.replace(/[.:]?\s*\n\s*/, ': ').replace(/\s+/g, ' ') || goal;
    return `- ${truncateEnd(summary, maxLength)}`;
  });
  task.handoff = {
    ...latest.handoff,
    statement: `${task.title}\n${overallSummary ?? summaries.join('\n')}`,
    progress: '',
  };
}
