import { getOptionLetter } from '../../gate/charter.ts';
import { isAssumed } from '../../run/selectors.ts';
import type { AskedQuestion, State } from '../../run/state.ts';
import { type Doc, type Inline, list, paragraph, strong } from '../document.ts';
import { formatInlineText } from '../from-markdown.ts';
import { isGitHubRun, renderCommand, renderCommandHint } from './command-hints.ts';

export function formatQuestion({ number, text, fallback }: AskedQuestion): Inline {
  return [
    strong(`Question ${number}.`),
    ' ',
    formatInlineText(text, 600),
    fallback === null && ' (Only you can decide this.)',
  ];
}

/** Renders each option of `question`, prefixed by the label that selects it, such as `2B`. */
export function renderOptions(question: AskedQuestion, renderLabel: (label: string) => Inline): Inline[] {
  return question.options.map(({ text }, index) => {
    const letter = getOptionLetter(index);
    return [
      renderLabel(`${question.number}${letter}`),
      ' ',
      formatInlineText(text),
      letter === question.fallback && ' (default)',
    ];
  });
}

/** Renders `question` with the exact command that selects each option. */
export function renderOpenQuestion(state: State, question: AskedQuestion): Doc {
  const freeTextHint = question.options.length === 0 && renderCommand(state, `${question.number}: your answer`);
  return [
    paragraph(formatQuestion(question)),
    list([...renderOptions(question, (label) => renderCommand(state, label)), freeTextHint]),
  ];
}

export function formatAnswer(question: AskedQuestion): Inline {
  const { number, text, answer, isFromWorker } = question;
  if (!answer) return undefined;
  if (answer.revision) {
    const replaced = answer.by && [', in place of ', formatInlineText(answer.text), ` as chosen by ${answer.by}`];
    return [
      formatInlineText(text),
      ' ',
      strong('Now:'),
      ' ',
      formatInlineText(answer.revision),
      ' (after a later comment, as a worker reports',
      replaced,
      ')',
    ];
  }
  if (isAssumed(question))
    return [formatQuestion(question), answer.text !== '' && [' A worker assumed: ', formatInlineText(answer.text)]];
  const attribution = answer.by === undefined ? 'the default' : `chosen by ${answer.by}`;
  return [
    formatInlineText(text),
    ' ',
    strong(`${number}${isFromWorker ? '' : (answer.option ?? '')}:`),
    ' ',
    formatInlineText(answer.text),
    ` (${attribution})`,
  ];
}

export function renderWorkerQuestion(state: State, question: AskedQuestion): Doc {
  const assumption = question.options[0]?.text;
  return [
    paragraph(
      isGitHubRun(state) && [{ kind: 'mention', login: state.task.by }, ': '],
      'A worker asks, and goes on meanwhile.',
    ),
    paragraph(formatQuestion(question)),
    assumption ? paragraph('It assumes: ', formatInlineText(assumption, 600)) : undefined,
    paragraph('To answer, ', renderCommandHint(state, `${question.number}: <your answer>`), '.'),
  ];
}
