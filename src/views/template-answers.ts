// Extracts a worker's answers from its filled-in copy of the pull request template. The template itself supplies all
// markup, so the worker's text is escaped like any other.
import { parseUntrustedMarkdown } from './from-markdown.ts';
import { formatAnchor, toMarkdown } from './renderers/markdown.ts';

const CHECKBOX = /^([ \t>]*(?:[-*+]|\d+[.)]) +)\[([ xX])\](.*)$/gm;
const CHECKBOX_RECORD = /^<!-- marathon checked: ([\p{L}\p{N} ]*) -->/mu;
/** Statements that only a person can make. */
const ATTESTATION = /\b(?:CLA|DCO|sign(?:ed)?|agree\w*|licen[cs]\w*|certify|code of conduct|human|myself|AI|LLM)\b/i;
const MAX_ANSWER_LENGTH = 2000;

const normalizeLine = (line: string): string => line.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, '');

const listCheckedLabels = (markdown: string): string[] =>
  [...markdown.matchAll(CHECKBOX)].flatMap(([, , box, label = '']) => (box === ' ' ? [] : label));

const listWorkerCheckedLabels = (workerTemplate: string): string[] =>
  listCheckedLabels(workerTemplate)
    .filter((label) => !ATTESTATION.test(label))
    .map(normalizeLine);

const listRecordedLabels = (description: string): string[] => CHECKBOX_RECORD.exec(description)?.[1]?.split(' ') ?? [];

/** Formats an HTML comment that names the boxes checked for a worker so far, so that each is checked only once. */
export function formatCheckboxRecord(template: string, workerTemplate: string, currentDescription = ''): string {
  const templateLabels = new Set([...template.matchAll(CHECKBOX)].map(([, , , label = '']) => normalizeLine(label)));
  const labels = new Set([...listRecordedLabels(currentDescription), ...listWorkerCheckedLabels(workerTemplate)]);
  const recordedLabels = [...templateLabels.intersection(labels)].sort();
  return recordedLabels.length > 0 ? formatAnchor(`checked: ${recordedLabels.join(' ')}`) : '';
}

/**
 * Checks the boxes of `template` that are checked in `currentDescription` or newly in `workerTemplate`. A box that a
 * user has unchecked stays unchecked, and a worker checks no attestation.
 */
export function applyCheckboxes(template: string, workerTemplate: string, currentDescription: string): string {
  const recordedLabels = listRecordedLabels(currentDescription);
  const checkedLabels = new Set([
    ...listWorkerCheckedLabels(workerTemplate).filter((label) => !recordedLabels.includes(label)),
    ...listCheckedLabels(currentDescription).map(normalizeLine),
  ]);
  return template.replace(
    CHECKBOX,
    (_, bullet, _box, label) => `${bullet}[${checkedLabels.has(normalizeLine(label)) ? 'x' : ' '}]${label}`,
  );
}

/** Returns, for each of the template's `titles`, the Markdown that the worker added below it. */
export function extractAnswers(template: string, titles: readonly string[], workerTemplate: string): string[] {
  const templateLines = new Set(template.split('\n').map(normalizeLine));
  const titleKeys = titles.map((title) => normalizeLine(title.split('\n', 1)[0] ?? ''));
  const answerLines = titles.map((): string[] => []);
  let titleIndex = -1;
  for (const line of workerTemplate
    .replace(/<!--[\s\S]*?(?:-->|$)/g, '')
    .replace(CHECKBOX, '')
    .split('\n')) {
    const key = normalizeLine(line);
    const nextIndex = key === '' ? -1 : titleKeys.indexOf(key, titleIndex + 1);
    if (nextIndex >= 0) titleIndex = nextIndex;
    else if (key === '' || !templateLines.has(key)) answerLines[titleIndex]?.push(line);
  }
  return answerLines.map((lines) => toMarkdown(parseUntrustedMarkdown(lines.join('\n'), MAX_ANSWER_LENGTH)));
}
