// Renders the actions that the run requires from the user.

import type { Withheld } from '../../run/journal/schemas.ts';
import { getAnswerDeadline, getOpenQuestions, hasNoChanges, isGated, isUnverified } from '../../run/selectors.ts';
import type { State } from '../../run/state.ts';
import { formatCountdown, pluralize } from '../../text/format.ts';
import { quoteShellArguments } from '../../text/shell-quote.ts';
import { truncateEnd } from '../../text/truncate.ts';
import {
  alert,
  code,
  codeBlock,
  type Doc,
  hasContent,
  type Inline,
  joinInline,
  list,
  paragraph,
  strong,
  time,
} from '../document.ts';
import { formatInlineText } from '../from-markdown.ts';
import type { RenderContext } from '../render-context.ts';
import { renderAutoFixStatus } from './auto-fix.ts';
import { isGitHubRun, renderCommandHint } from './command-hints.ts';
import { renderOpenQuestion } from './questions.ts';
import { getResumeOptions, renderStopReason } from './resume-options.ts';
import { truncateList } from './truncate-list.ts';

const MAX_VISIBLE_QUESTIONS = 3;

const WITHHELD_REASONS: Readonly<Record<Withheld['reason'], string>> = {
  workflow: "GitHub does not let a job's token change workflow files",
  size: 'it is too large for GitHub; it was not kept',
  secret: 'it holds a secret; it was not kept',
  rejected: 'GitHub refused it, or it is in Git LFS or a submodule, where Marathon cannot push',
};

export function renderWithheldChanges(state: State): Doc {
  const withheld = [...state.task.paths.withheld, ...state.task.paths.omitted];
  if (withheld.length === 0) return undefined;
  const patches = withheld.flatMap(({ patch }) => (patch ? [patch.file] : [])).slice(0, 10);
  const fetchCommand = `git fetch origin ${quoteShellArguments([`refs/marathon/runs/${state.start.run}`])}`;
  return [
    paragraph(strong(`${pluralize(withheld.length, 'change')} could not be pushed:`)),
    list(
      truncateList(withheld, 10, ({ path, reason }) => [
        code(truncateEnd(path, 200)),
        `: ${WITHHELD_REASONS[reason]}.`,
      ]),
    ),
    patches.length > 0 && [
      paragraph(
        'To apply what was kept, run this on ',
        code(state.start.github?.branch ?? 'the work branch'),
        ', then commit and push:',
      ),
      codeBlock(
        [fetchCommand, ...patches.map((file) => `git show FETCH_HEAD:texts/${file} | git apply --index`)].join('\n'),
      ),
    ],
  ];
}

export function renderDeniedTools(state: State): Doc {
  const entries = state.task.deniedTools.slice(0, 10).map((entry) => truncateEnd(entry, 120));
  if (entries.length === 0) return undefined;
  const setting = isGitHubRun(state)
    ? `allowed-tools: ${JSON.stringify(entries.join(', '))}`
    : `--allowed-tools ${quoteShellArguments([entries.join(',')])}`;
  return paragraph(
    `Agents were denied ${pluralize(state.task.deniedTools.length, 'tool')}. To allow what they asked for, add `,
    code(setting),
    '.',
  );
}

export function renderRevertedChanges(state: State): Doc {
  const { task } = state;
  const paths = truncateList(task.paths.undone, 5, (path) => code(truncateEnd(path, 200)));
  if (task.paths.undone.length === 0) return undefined;
  if (isGitHubRun(state))
    return paragraph('Agents changed protected files, and that was undone: ', joinInline(paths, ', '), '.');
  // In the user's own directory, the change may be the user's.
  return paragraph(
    'Protected files changed during a leg, and were put back: ',
    joinInline(paths, ', '),
    '. The changed versions are in ',
    code('.marathon/undone/'),
    '.',
  );
}

export function renderOpenQuestions(state: State): Doc {
  const open = getOpenQuestions(state);
  if (open.length === 0) return undefined;
  const deadline = state.stop ? undefined : getAnswerDeadline(state);
  return [
    paragraph(
      strong(`${pluralize(open.length, 'question')} for you.`),
      deadline !== undefined && [
        ' The defaults are taken at ',
        time(deadline),
        '; to take them now, ',
        renderCommandHint(state, 'agree'),
        '.',
      ],
    ),
    open.slice(0, MAX_VISIBLE_QUESTIONS).map((question) => renderOpenQuestion(state, question)),
    open.length > MAX_VISIBLE_QUESTIONS && paragraph(`The kickoff has ${open.length - MAX_VISIBLE_QUESTIONS} more.`),
  ];
}

const canResumeAutomatically = (state: State, renderContext: RenderContext): boolean =>
  !isGitHubRun(state) || renderContext.hasWakeWorkflow !== false || Boolean(state.parked?.fresh || state.job?.open);

function formatParkedNotice(state: State, renderContext: RenderContext): Inline {
  if (state.status !== 'parked' || !state.parked) return undefined;
  const { until, reason } = state.parked;
  if (!canResumeAutomatically(state, renderContext)) {
    const instruction = [
      'There is no wake workflow, so after ',
      time(until),
      ', ',
      renderCommandHint(state, 'continue'),
      '.',
    ];
    return joinInline([formatInlineText(reason), instruction], ' ');
  }
  const resumeNotice = isGitHubRun(state)
    ? ['It goes on by itself, and the wait is not charged. If it is late, ', renderCommandHint(state, 'continue'), '.']
    : `It goes on by itself in ${formatCountdown(until - renderContext.now)}.`;
  return joinInline([formatInlineText(reason), resumeNotice], ' ');
}

export function formatCompletionNotice(state: State): Inline {
  if (hasNoChanges(state)) return 'The agent changed no file. Read its account to see whether that is right.';
  if (isUnverified(state) && isGated(state))
    return 'No check ran, so this rests on the reviewers alone. Run the code before you rely on it.';
  if (isUnverified(state))
    return "No check and no gate ran, so this rests on the agent's word alone. Review it with care.";
  return isGitHubRun(state) ? 'Ready for your review.' : 'The work is in the directory, ready for your review.';
}

/** Renders the actions required from the user, or a statement that there are none. */
export function renderRequiredActions(state: State, renderContext: RenderContext): Doc {
  return [renderRequests(state, renderContext), paragraph(renderAutoFixStatus(state))];
}

function renderRequests(state: State, renderContext: RenderContext): Doc {
  if (state.status === 'complete') return paragraph(formatCompletionNotice(state));
  const requests = [renderOpenQuestions(state), renderWithheldChanges(state)];
  if (state.stop) {
    const [firstOption] = getResumeOptions(state);
    const resumeHint = firstOption && paragraph(firstOption.purpose, ': ', firstOption.commands.map(code));
    return alert('IMPORTANT', renderStopReason(state), requests, resumeHint);
  }
  const parked = formatParkedNotice(state, renderContext);
  if (!hasContent(requests) && (!parked || canResumeAutomatically(state, renderContext)))
    return paragraph(joinInline(['Nothing needs you.', parked], ' '));
  return alert('IMPORTANT', paragraph(parked), requests);
}
