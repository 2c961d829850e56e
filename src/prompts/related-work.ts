// Prompt sections on other agents' work, for workers and the planner. Reviewers get none of them.
import { parseHandoff, withoutReportSections } from '../run/handoff.ts';
import { LIMITS } from '../run/limits.ts';
import { WHOLE_TASK_ID } from '../run/plan.ts';
import { getConcludedRounds } from '../run/selectors.ts';
import type { Brief, BriefHandoff, State } from '../run/state.ts';
import { truncateEnd } from '../text/truncate.ts';
import { joinSections, type PromptContext, type PromptSection, wrapInTag } from './sections.ts';

const MAX_RELATED_HANDOFFS = 12;

/** Returns the handoffs that `brief`, or else the planner, builds on: of the previous task, of earlier rounds and of dependencies. */
export function listRelatedHandoffs({ task, earlierTasks }: State, brief?: Brief): BriefHandoff[] {
  const { briefs, handoffs } = task.plan;
  const isRelated = (entry: BriefHandoff): boolean => {
    const owner = briefs.find(({ handoff }) => handoff?.text.file === entry.handoff.text.file);
    if (owner) return brief?.dependsOn.includes(owner.id) ?? true;
    // The whole task's brief has already taken over its own earlier handoff.
    return !(brief?.id === WHOLE_TASK_ID && entry.briefId === WHOLE_TASK_ID && entry === handoffs.at(-1));
  };
  return [...(earlierTasks.at(-1)?.plan.handoffs ?? []), ...handoffs.filter(isRelated)].slice(-MAX_RELATED_HANDOFFS);
}

/** Returns the state files under `.marathon/` that hold more than the prompt does. */
export function listReferenceFiles(state: State): Array<{ path: string; description: string }> {
  const hasHistory = state.earlierTasks.length > 0 || state.task.guidance.notes.length > 0;
  return [
    hasHistory && { path: 'PROMPTS.md', description: 'all that people have said' },
    getConcludedRounds(state).length > 0 && { path: 'audits/', description: 'the reviews in full' },
  ].filter((file) => file !== false);
}

async function formatHandoff({ read }: PromptContext, { handoff }: BriefHandoff, maxLength: number): Promise<string> {
  const { body: wholeBody, statement, sections } = parseHandoff(await read(handoff.text));
  const body = withoutReportSections(wholeBody);
  const text = body.length <= maxLength ? body : joinSections([statement, sections['Key Context']]) || body;
  return `From .marathon/${handoff.text.file}:\n${truncateEnd(text, maxLength)}`;
}

/** Quotes the current related handoffs until `brief` has a handoff of its own, and afterwards only names their files. */
export async function buildRelatedWorkSections(context: PromptContext, brief?: Brief): Promise<PromptSection[]> {
  const related = listRelatedHandoffs(context.state, brief);
  // A handoff for the whole task supersedes those before it.
  const firstCurrentIndex = Math.max(
    related.findLastIndex(({ briefId }) => briefId === WHOLE_TASK_ID),
    0,
  );
  const quoted = brief?.handoff ? [] : related.slice(firstCurrentIndex);
  const maxLength = Math.floor(LIMITS.relatedHandoffs / quoted.length);
  const texts = await Promise.all(quoted.map((entry) => formatHandoff(context, entry, maxLength)));
  const files = [
    ...listReferenceFiles(context.state).map(({ path, description }) => `${path} (${description})`),
    ...related.filter((entry) => !quoted.includes(entry)).map(({ handoff }) => handoff.text.file),
  ];
  return [
    ...texts.map((text) => wrapInTag('earlier-handoff', text)),
    files.length > 0 && `If you need more, .marathon/ has: ${files.join(', ')}.`,
  ];
}
