// Judges from the output of failing checks whether the work is getting anywhere.

import type { CheckResult } from './journal/schemas.ts';
import { isFailed } from './selectors.ts';
import type { FailureRecord } from './state.ts';

const MAX_FIGURE_LINES = 40;
const MAX_FIGURES = 200;
/** A figure's trend is judged by this many of its latest changes. */
const TREND_CHANGE_COUNT = 4;

const DURATION = /\b(\d+(?:\.\d+)?) ?(?:[mµn]?s|sec\w*|min\w*)\b/giu;
/** Matches a comparison with a limit, as in a benchmark's output. */
const LIMIT_COMPARISON =
  /\b(?:limit|budget|threshold|target|exceed\w*|expected|must|max(?:imum)?|slow)\b|\s[<>]=? ?\d/i;

/** Matches output that varies between runs of one failure. */
const VOLATILE_OUTPUT = new RegExp(
  [
    /\/(?:tmp|var\/folders)\/\S+/,
    // Dates and times.
    /\b\d{4}-\d\d-\d\d(?:T[\d:.]+Z?)?|\b\d+(?::\d\d)+(?:\.\d+)?/,
    // Durations, and numbers that are labelled as a duration or an id.
    DURATION,
    /\b(?:duration\w{0,9}|elapsed|time|pid|process|port|seed|line|node)\W{1,9}\d+(?:\.\d+)?/,
    // Source positions and ports: `a.ts:12:5`, `a.ts(12,5)`, `localhost:8080`, and a code frame's `12 |`.
    /(?<=\.\w{1,9}|localhost)(?:(?::\d+)+|\(\d+,\d+\))|^[ >]{0,9}\d+ \|/,
    // Ids: UUIDs, timestamps, and words that mix letters and digits, other than sizes.
    /\b[\da-f]{8}-[\da-f-]{27}\b|(?<![.\w])\d{10,}|\b(?!\d+(?:[kmg]i?b?|b)?\b)(?=\w*\d)\w{5,}/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'giu',
);
const FIGURE = /\d+(?:,\d{3})*(?:\.\d+)?/g;

/** Returns the durations in `line` if it compares one with a limit. Any other duration is noise. */
function findLimitedDurations(line: string): string[] {
  const durations = Array.from(line.matchAll(DURATION), ([, amount = '']) => amount);
  return durations.length > 1 && LIMIT_COMPARISON.test(line) ? durations : [];
}

/**
 * Splits a failing check's `output` into its figures, such as counts and percentages, and `template`, the rest.
 * Lines are sorted, because parallel test runners print in any order.
 */
export function parseFailureOutput(output: string): { template: string; figures: number[] } {
  const lines = output.split('\n').map((line) => {
    const text = line.replace(VOLATILE_OUTPUT, '');
    const figureTexts = [...(text.match(FIGURE) ?? []), ...findLimitedDurations(line)];
    const figures = figureTexts.map((figure) => Number(figure.replaceAll(',', '')));
    return { template: text.replace(FIGURE, '#').replace(/\s+/g, ''), figures: figures.filter(Number.isFinite) };
  });
  const figureLines = lines.filter(({ figures }) => figures.length > 0).slice(-MAX_FIGURE_LINES);
  figureLines.sort((a, b) => a.template.localeCompare(b.template, 'en'));
  const templates = lines.map(({ template }) => template).filter(Boolean);
  return {
    template: templates.sort().join('\n'),
    figures: figureLines.flatMap(({ figures }) => figures).slice(0, MAX_FIGURES),
  };
}

/** Returns `history` extended by the failures in `results`, or no history if every check passed. */
export function withFailures(history: FailureRecord[], results: CheckResult[], legCount: number): FailureRecord[] {
  const failures = results.filter(isFailed);
  if (failures.length === 0) return [];
  const fingerprint = failures.map((failure) => failure.fingerprint).join(' ');
  return [...history, { fingerprint, figures: failures.flatMap(({ figures = [] }) => figures), legCount }];
}

/**
 * Whether `value` is new and continues a trend in `earlierValues`, as opposed to noise. Beyond every earlier value,
 * the net movement must be half of the distance covered; between them, all of it.
 */
function isTrending(earlierValues: number[], value: number): boolean {
  if (earlierValues.includes(value)) return false;
  const recentValues = earlierValues
    .filter((earlier, index) => earlier !== earlierValues[index - 1])
    .slice(-TREND_CHANGE_COUNT);
  const changes = recentValues.map((earlier, index) => (recentValues[index + 1] ?? value) - earlier);
  const netMovement = Math.abs(changes.reduce((sum, change) => sum + change, 0));
  const distance = changes.reduce((sum, change) => sum + Math.abs(change), 0);
  const isExtreme = value > Math.max(...earlierValues) || value < Math.min(...earlierValues);
  return netMovement >= (isExtreme ? distance / 2 : distance);
}

function isProgress({ fingerprint, figures }: FailureRecord, earlierRecords: FailureRecord[]): boolean {
  const similarRecords = earlierRecords.filter((record) => record.fingerprint === fingerprint);
  if (similarRecords.length === 0) return true;
  return figures.some((value, index) =>
    isTrending(
      similarRecords.flatMap((record) => record.figures[index] ?? []),
      value,
    ),
  );
}

/** Returns the number of legs since `history` last showed a failure not seen before, or a trending figure. */
export function countLegsWithoutProgress(history: FailureRecord[]): number {
  const lastProgress = history.findLast((record, index) => isProgress(record, history.slice(0, index)));
  return (history.at(-1)?.legCount ?? 0) - (lastProgress?.legCount ?? 0);
}
