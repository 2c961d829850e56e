import { formatCommand } from '../../commands/format-command.ts';
import { getOpenQuestions } from '../../run/selectors.ts';
import type { AskedQuestion, Post, State } from '../../run/state.ts';
import { formatReply } from '../command-outcome.ts';
import { code, type Doc, details, dim, heading, link, list, paragraph, quote, section, table } from '../document.ts';
import { formatInlineText, parseUntrustedMarkdown } from '../from-markdown.ts';
import { isQuestionFormActive, renderQuestionForm } from '../question-form.ts';
import type { RenderContext } from '../render-context.ts';
import { renderEvidence, renderNotices, renderOutlook, renderOverview } from './board.ts';
import { renderCharter } from './charter.ts';
import { isGitHubRun, renderCommandHint } from './command-hints.ts';
import { renderMemo } from './memo.ts';
import { renderApprovalRequest, renderPlan } from './plan.ts';
import { formatAnswer, renderOpenQuestion, renderWorkerQuestion } from './questions.ts';
import { renderConfiguration, renderWithheldVariables } from './settings.ts';

const MAX_ANSWER_LENGTH = 20_000;

const HELP_ENTRIES: ReadonlyArray<[examples: string[], effect: string]> = [
  [['progress'], 'A short report. No model is called.'],
  [['agree', '1a, 3c', '2: use Postgres'], 'Answer the questions; `agree` takes the defaults for the rest.'],
  [['plan first', 'approve'], 'With a task, `plan first` makes the work wait until you `approve` the plan.'],
  [['stop'], 'Wrap up, save the work and stop.'],
  [['continue', 'continue with $20 more'], 'Go on after a stop, with more dollars, hours or legs if you name them.'],
  [['budget 8 hours'], 'Change the budget.'],
  [['workers to Astra', 'gate Sonnet plus Astra', 'mode fast'], 'Change the crew, from the next agent on.'],
  [['why did you drop the cache?'], 'A question is answered, and nothing changes.'],
  [
    ['use the existing logger'],
    'Anything else is a note to the agents or, once the run is complete, a follow-up task.',
  ],
];

export function buildHelpDocument(github: boolean): Doc {
  const formatExample = (example: string): string =>
    github ? example : formatCommand(false, example).replace(/^marathon /, '');
  return table(
    [['After ', code(github ? '/marathon' : 'marathon')], 'What happens'],
    HELP_ENTRIES.map(([examples, effect]) => [
      examples.map((example, index) => [index > 0 && ' ', code(formatExample(example))]),
      formatInlineText(effect),
    ]),
  );
}

export const buildProgressDocument = (state: State, renderContext: RenderContext): Doc => [
  renderOverview(state, renderContext),
  section('Outlook', renderOutlook(state, renderContext)),
  renderEvidence(state, renderContext),
];

const listKickoffQuestions = ({ task }: State): AskedQuestion[] =>
  task.guidance.questions.filter(({ isFromWorker }) => !isFromWorker);

function renderKickoffQuestions(state: State): Doc {
  if (isQuestionFormActive(state)) return renderQuestionForm(state);
  const questions = listKickoffQuestions(state);
  const firstAnswered = questions.find(({ answer }) => answer);
  return [
    getOpenQuestions(state).map((question) => renderOpenQuestion(state, question)),
    list(questions.map(formatAnswer)),
    firstAnswered &&
      paragraph('To change an answer, ', renderCommandHint(state, `${firstAnswered.number}: <your answer>`), '.'),
  ];
}

function renderKickoff(state: State): Doc {
  const { title, by } = state.task;
  const { kickoff: kickoffResult } = state.task.gate;
  const { proposal } = state.task.plan;
  const questions = listKickoffQuestions(state);
  // The user is not yet subscribed to a pull request that Marathon opened, so only a mention notifies them.
  const mention = questions.length > 0 && isGitHubRun(state) && [', ', { kind: 'mention', login: by } as const];
  return [
    heading(3, 'Kickoff: ', formatInlineText(title)),
    section(
      'You asked',
      kickoffResult?.answers.slice(0, 10).map((answer) => parseUntrustedMarkdown(answer, 3000)),
    ),
    // A plan that needs approval is in the memo, with the questions. Briefs are in a post of their own.
    !state.settings.approvePlan && section(['Questions for you', mention], renderKickoffQuestions(state)),
    !state.settings.approvePlan && proposal && section('Approach', renderPlan({ ...proposal, briefs: [] })),
    // A terminal cannot collapse a section, and the levels are in CHARTER.md.
    renderCharter(state, { showLevels: isGitHubRun(state) }),
    list([...renderNotices(state), renderWithheldVariables(state)]),
    details('Settings, tools and sign-ins', renderConfiguration(state)),
  ];
}

/** Quotes the command `id`, so that a reply has context in a busy thread. */
function renderReplyQuote(state: State, id: string): Doc {
  const commandRecord = state.commands.findLast((candidate) => candidate.id === id);
  return (
    commandRecord &&
    isGitHubRun(state) &&
    quote(paragraph(link(commandRecord.by, commandRecord.url), ': ', formatInlineText(commandRecord.text.excerpt, 200)))
  );
}

/** `fullAnswer` is the stored text of an `answer` post; `state` has only an excerpt. */
export function buildPostDocument(state: State, post: Post, renderContext: RenderContext, fullAnswer?: string): Doc {
  switch (post.kind) {
    case 'kickoff':
      return renderKickoff(state);
    case 'stop':
      return state.stop?.cause === 'plan' ? renderApprovalRequest(state) : renderMemo(state, renderContext);
    case 'plan':
      return [heading(3, 'Plan'), renderPlan(post)];
    case 'question':
      return renderWorkerQuestion(state, post.question);
    case 'progress':
      return buildProgressDocument(state, renderContext);
    case 'help':
      return buildHelpDocument(isGitHubRun(state));
    case 'reply':
      return [renderReplyQuote(state, post.to), parseUntrustedMarkdown(formatReply(state, post.parts))];
    case 'answer':
      return [
        renderReplyQuote(state, post.to),
        parseUntrustedMarkdown(fullAnswer ?? post.answer.excerpt, MAX_ANSWER_LENGTH),
        post.isRequest
          ? paragraph('That reads as a request, so it has been passed to the agents.')
          : paragraph(dim('Answered by a read-only agent. Nothing was changed.')),
      ];
  }
}
