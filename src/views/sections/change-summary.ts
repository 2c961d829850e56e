// Renders the workers' account of the pull request: what changed, and what breaks.
import { listTasks } from '../../run/pull-request.ts';
import type { State, Task } from '../../run/state.ts';
import { alert, type Doc, hasContent, paragraph, quote, strong } from '../document.ts';
import { formatInlineText, parseUntrustedMarkdown } from '../from-markdown.ts';
import { renderAutoFixSummaries } from './auto-fix.ts';
import { renderAgentSummary } from './memo.ts';

const NO_BREAKING_CHANGE = /^\W*(?:none|nothing(?: breaks)?|n\/a|no breaking changes?)[*_]*(?:$|[.:;(]| [(–—-])/i;
const WITHDRAWAL = /^\W*withdrawn[*_"]*(?:$|[.:;(]| [(–—-])/i;

/** Opens the summaries of parallel briefs with a reviewer's summary of the whole, unless a worker has written one. */
function renderReviewerSummary({ gate }: Task, handoff: Task['handoff']): Doc {
  if (handoff?.status !== 'complete' || handoff.overallSummary) return undefined;
  const summary = gate.rounds.flatMap(({ reviews }) => reviews).findLast((review) => review?.summary)?.summary;
  return summary !== undefined && [parseUntrustedMarkdown(summary), paragraph('The workers, on their parts:')];
}

function renderTaskSummary(state: State, task: Task): Doc {
  const handoff = task.autoFixes?.[0]?.previousHandoff ?? task.handoff;
  const agentSummary = (task !== state.task || state.stop) && renderAgentSummary(handoff ? { handoff } : {});
  return [
    task.number > 1 && paragraph(strong('Follow-up: ', formatInlineText(task.title))),
    hasContent(agentSummary)
      ? [renderReviewerSummary(task, handoff), agentSummary]
      : [paragraph('The task:'), quote(parseUntrustedMarkdown(task.text.excerpt || task.title))],
    renderAutoFixSummaries(task),
  ];
}

/** Renders the latest statement of each brief on what it breaks. */
function renderBreakingChanges(state: State): Doc {
  const statementByBrief = new Map<string, string>();
  for (const [index, { task, brief, handoff }] of state.legs.entries()) {
    if (!handoff?.breaking) continue;
    const isFix = index >= (listTasks(state)[task - 1]?.autoFixes?.[0]?.legCount ?? Infinity);
    // A fix may mean that it breaks nothing more, so only an explicit withdrawal removes an earlier warning.
    if (isFix && NO_BREAKING_CHANGE.test(handoff.breaking)) continue;
    if (!WITHDRAWAL.test(handoff.breaking)) statementByBrief.set(`${task} ${brief}`, handoff.breaking);
    else for (const key of statementByBrief.keys()) if (key.startsWith(`${task} `)) statementByBrief.delete(key);
  }
  const statements = [...new Set(statementByBrief.values())].filter((text) => !NO_BREAKING_CHANGE.test(text));
  if (statements.length === 0) return undefined;
  return alert('WARNING', paragraph(strong('Breaking changes')), parseUntrustedMarkdown(statements.join('\n\n')));
}

export function renderChangeSummary(state: State, tasks: readonly Task[]): Doc {
  const [firstSummary, ...followUps] = tasks.map((task) => renderTaskSummary(state, task));
  return [firstSummary, renderBreakingChanges(state), followUps];
}
