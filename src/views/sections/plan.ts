// Renders the approach and the briefs, and the request to approve them.
import type { PlannedBrief } from '../../run/journal/schemas.ts';
import type { Proposal, State } from '../../run/state.ts';
import { truncateEnd } from '../../text/truncate.ts';
import {
  code,
  codeBlock,
  type Doc,
  hasContent,
  heading,
  type Inline,
  joinInline,
  type ListItem,
  lines,
  paragraph,
  section,
  statusIcon,
  strong,
} from '../document.ts';
import { formatInlineText, parseUntrustedMarkdown } from '../from-markdown.ts';
import { isGitHubRun } from './command-hints.ts';
import { formatAnswer, renderOpenQuestion } from './questions.ts';
import { getResumeOptions } from './resume-options.ts';
import { truncateList } from './truncate-list.ts';

function formatFiles(files: string[]): Inline {
  const paths = truncateList(files, 15, (file) => code(truncateEnd(file, 100)));
  return files.length > 0 && ['Files: ', joinInline(paths, ', ')];
}

/** Separates the first line of `goal`, which is its title, from the rest. */
function formatGoal(goal: string): Inline[] {
  const [title = '', ...detailLines] = goal.trim().split('\n');
  return [title, detailLines.join('\n')].filter(Boolean).map((text) => formatInlineText(text, 400));
}

function renderBrief({ id, goal, files, dependsOn }: PlannedBrief): ListItem {
  const [title, ...goalDetails] = formatGoal(goal);
  const label = [strong(id), dependsOn.length > 0 && ` (after ${dependsOn.join(', ')})`];
  return { content: lines([label, ': ', title], ...goalDetails, formatFiles(files)) };
}

export const renderPlan = ({
  approach,
  briefs,
  files = [],
}: Pick<Proposal, 'approach' | 'briefs'> & Partial<Proposal>): Doc => [
  parseUntrustedMarkdown(approach),
  briefs.length > 0 ? { kind: 'list', items: briefs.map(renderBrief) } : paragraph(formatFiles(files)),
];

/** Renders the memo of a run whose plan waits for approval. */
export function renderApprovalRequest(state: State): Doc {
  const { plan, guidance, by } = state.task;
  const planDoc = plan.proposal && renderPlan(plan.proposal);
  return [
    heading(3, statusIcon('needed'), 'The plan waits for your approval'),
    paragraph(isGitHubRun(state) && [{ kind: 'mention', login: by }, ': '], 'Nothing runs until you reply.'),
    hasContent(planDoc)
      ? planDoc
      : paragraph('The planner gave no valid plan, so one worker would get the whole task.'),
    section(
      'Questions',
      guidance.questions.map((question) =>
        question.answer?.by === undefined ? renderOpenQuestion(state, question) : paragraph(formatAnswer(question)),
      ),
    ),
    getResumeOptions(state).map(({ purpose, commands }) => [paragraph(`${purpose}:`), commands.map(codeBlock)]),
  ];
}
