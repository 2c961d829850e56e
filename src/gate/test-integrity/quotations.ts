// Verifies that a worker's explanation quotes a request of the task, and that the request is about the test change.

import { listWords } from './lines.ts';
import type { TestChange } from './report.ts';

type Change = Pick<TestChange, 'kind' | 'paths' | 'names' | 'diff'>;

const QUOTATION = /"([^"]+)"|“([^”]+)”|`([^`]+)`|(?<!\w)['‘]([^'’]+)['’](?!\w)/g;
const SENTENCE_END = /[.!?;](?:\s|$)|\n\s*(?:\n|[-*] )/;

/** Words with which a task asks for something to go or to be replaced. */
const REMOVAL_WORD =
  /\b(remov|delet|drop|skip|disabl|migrat|replac|switch|port|convert|rewrit|retir|deprecat|mov|lower|relax|exclud|ignor|quarantin|consolidat)(e|es|ed|s|ping|ped|ing|al|ion)?\b|\b(instead of|no longer|rid of|turn off|stop \w+ing)\b/;
/** A migration affects tests that it does not name. */
const MIGRATION_WORD = /^(migrat|switch|port|convert)/;
const NEGATION = /\b(not|never|without|no(?! longer)|don t|dont|mustn t|shouldn t|avoid)\b/;
/** Words that identify no test. */
const GENERIC_WORD =
  /^(tests?|specs?|cases?|checks?|assertions?|files?|lines?|code|src|lib|old|new|all|any|the|this|that|these|those|them|they|its|our|you|and|but|for|from|with|which|when|then|also|too|are|has|have|was|does|not|can|should|must|please|need|needed|longer|failing|broken)$/;
const STEM_LENGTH = 4;
/** Quoted text of this many words in a request is the title of a test. */
const MIN_TITLE_WORDS = 3;

/** Returns the lower-case words of `text`, with a space around each. */
const normalizeText = (text: string): string => ` ${listWords(text.toLowerCase()).join(' ')} `;

const listQuotations = (text: string): string[] =>
  Array.from(text.matchAll(QUOTATION), (match) => normalizeText(match.slice(1).join('')));

/** Returns the stems of the words in `text` that can identify a test. Identifiers are split into words. */
function getSpecificStems(text: string): Set<string> {
  const words = listWords(text.replace(/_|(?<=\p{Ll})(?=\p{Lu})/gu, ' ').toLowerCase());
  const specificWords = words.filter((word) => word.length > 2 && !GENERIC_WORD.test(word) && !REMOVAL_WORD.test(word));
  return new Set(specificWords.map((word) => word.replace(/s$/, '').slice(0, STEM_LENGTH)));
}

/** Whether `quotation` stands in `sentence` and asks for a removal or a replacement that `sentence` does not negate. */
function isQuotedRequest(sentence: string, quotation: string): boolean {
  const removal = REMOVAL_WORD.exec(quotation);
  if (!removal || listWords(quotation).length < 2) return false;
  const words = normalizeText(sentence);
  const index = words.indexOf(quotation);
  return index >= 0 && !NEGATION.test(words.slice(0, index + removal.index + removal[0].length));
}

/** Whether `request` is about `subject`, which is a test's title or a check's diff, in one of `paths`. */
function isRequestAbout(request: string, subject: string, paths: string[]): boolean {
  const words = normalizeText(request);
  const stems = getSpecificStems(request);
  if (MIGRATION_WORD.test(REMOVAL_WORD.exec(words)?.[0] ?? '')) return stems.size > 0;
  const titles = listQuotations(request.replaceAll('`', '')).filter(
    (title) => listWords(title).length >= MIN_TITLE_WORDS,
  );
  if (titles.length > 0) return titles.some((title) => normalizeText(subject).includes(title));
  const isAboutText = (text: string): boolean => !stems.isDisjointFrom(getSpecificStems(text));
  return isAboutText(subject) || paths.every((path) => isAboutText(path) || words.includes(normalizeText(path)));
}

/** Returns the sentences of `taskText` that `explanation` quotes, if they ask for all that `change` removes. */
export function findTaskQuotation(explanation: string, taskText: string, change: Change): string | undefined {
  const { kind, paths, names, diff } = change;
  const quotations = listQuotations(explanation);
  const requests = taskText
    .split(SENTENCE_END)
    .filter((sentence) => quotations.some((quotation) => isQuotedRequest(sentence, quotation)));
  const subjects = kind === 'weakened' || names.length === 0 ? [diff] : names;
  const matches = subjects.map((subject) => requests.find((request) => isRequestAbout(request, subject, paths)));
  return matches.includes(undefined) ? undefined : [...new Set(matches)].join('. ').replace(/\s+/g, ' ').trim();
}

/** Removes block quotes, which hold outsiders' text, and code blocks, which hold agents' code under a review comment. */
export const removeQuotedBlocks = (text: string): string => text.replace(/^>.*|^(`{3,}).*\n[\s\S]*?^\1$/gm, '');
