// Renders the kickoff's questions as checkboxes, and parses the answers from the edited comment.
import type { Answer, Command } from '../commands/command.ts';
import { getAnswerDeadline, getOpenQuestions } from '../run/selectors.ts';
import type { State } from '../run/state.ts';
import { code, type Doc, type Inline, list, paragraph, strong, time } from './document.ts';
import { formatAnchor } from './renderers/markdown.ts';
import { isGitHubRun } from './sections/command-hints.ts';
import { formatAnswer, formatQuestion, renderOptions } from './sections/questions.ts';

const FORM_ANCHOR = 'questions';
const CHECKED_OPTION_PATTERN = /^[-*+] \[x\] \*\*(\d+)([A-Z])\*\* (.*)$/gim;
const CONFIRMED_PATTERN = /^[-*+] \[x\] \*\*Confirm\*\*/im;

/** Checking a box triggers no workflow, so the form works only while a job is polling for answers. */
export const isQuestionFormActive = (state: State): boolean =>
  isGitHubRun(state) && state.status === 'running' && getAnswerDeadline(state) !== undefined;

const renderCheckboxes = (labels: Inline[]): Doc =>
  labels.length > 0 && { kind: 'list', items: labels.map((label) => ({ content: paragraph(label), checked: false })) };

export function renderQuestionForm(state: State): Doc {
  const unanswered = getOpenQuestions(state);
  const example = `${unanswered[0]?.number ?? 1}B`;
  return [
    { kind: 'anchor', name: FORM_ANCHOR },
    unanswered.map((question) => [
      paragraph(formatQuestion(question)),
      renderCheckboxes(renderOptions(question, strong)),
    ]),
    paragraph(
      'Tick your choices and then Confirm, or reply ',
      code('agree'),
      ' or ',
      code(example),
      '. The defaults are taken at ',
      time(getAnswerDeadline(state) ?? 0),
      '.',
    ),
    renderCheckboxes([[strong('Confirm'), ' (and take the defaults for the rest)']]),
    list(state.task.guidance.questions.map(formatAnswer)),
  ];
}

/** Parses the answers in `body` once Confirm is checked. Several options for one question become a free-text answer. */
export function parseQuestionForm(body: string): Command | undefined {
  const [, form = ''] = body.replaceAll('\r', '').split(formatAnchor(FORM_ANCHOR));
  if (!CONFIRMED_PATTERN.test(form)) return undefined;
  const selections = [...form.matchAll(CHECKED_OPTION_PATTERN)].map(([, number, letter = '']) => ({
    question: Number(number),
    option: letter.toUpperCase(),
  }));
  const answers = [...new Set(selections.map(({ question }) => question))].map((question): Answer => {
    const options = selections.flatMap((selection) => (selection.question === question ? [selection.option] : []));
    return options.length === 1
      ? { question, option: options[0] }
      : { question, text: `options ${options.join(' and ')}` };
  });
  return { kind: 'answers', answers, agree: true };
}
