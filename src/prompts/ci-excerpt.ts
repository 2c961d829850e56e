import { truncateEnd, truncateStart } from '../text/truncate.ts';

const ERROR_WORD = /\b(?:error|fail(?:ed|ure)?|fatal|panic)\b/i;
const MAX_ERROR_LINE_COUNT = 10;
const MAX_ERROR_LINE_LENGTH = 200;

/** Returns the last `tailLength` characters of `log`, after the last lines before them that report an error. */
export function buildCiExcerpt(log: string, tailLength: number): string {
  const errorLines = log
    .slice(0, -tailLength)
    .split('\n')
    .filter((line) => ERROR_WORD.test(line))
    .slice(-MAX_ERROR_LINE_COUNT)
    .map((line) => truncateEnd(line, MAX_ERROR_LINE_LENGTH));
  return [...errorLines, truncateStart(log, tailLength)].join('\n');
}
