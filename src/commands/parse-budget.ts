import { UsageError } from '../errors.ts';
import type { BudgetAmounts } from './command.ts';

// A comma is never a decimal separator, so `1,5 h` is rejected rather than parsed as 15.
const NUMBER = String.raw`(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+)`;
const SEPARATOR = /^(?:\s*(?:[,;+&]|and\b|or\b))*\s*/;

const AMOUNT_PATTERNS: ReadonlyArray<[pattern: RegExp, unit: keyof BudgetAmounts, scale: number]> = [
  [new RegExp(String.raw`^(?:us)?\$\s?${NUMBER}(?:\s?usd\b)?(?!\.\d|\w)`), 'usd', 1],
  [new RegExp(String.raw`^usd\s?${NUMBER}(?!\.\d|\w)`), 'usd', 1],
  [new RegExp(String.raw`^${NUMBER}\s?(?:\$|(?:usd|dollars?|bucks)(?![a-z]))`), 'usd', 1],
  [new RegExp(String.raw`^${NUMBER}\s?(?:days?|d)(?![a-z])`), 'hours', 24],
  [new RegExp(String.raw`^${NUMBER}\s?(?:hours?|hrs?|h)(?![a-z])`), 'hours', 1],
  [new RegExp(String.raw`^${NUMBER}\s?(?:minutes?|mins?|m)(?![a-z])`), 'hours', 1 / 60],
  [/^(\d+)\s?legs?(?![a-z])/, 'legs', 1],
];

const UNLIMITED = /^unlimited(?:\s+(?:(dollars|usd|money|spend)|(hours|time)))?(?![a-z])/;

/** Parses `$20`, `8 hours`, `1h 30m`, `$20, 8h`, `20 legs` or `unlimited`. Returns `undefined` for any other `text`. */
export function parseAmounts(text: string): BudgetAmounts | undefined {
  const amounts: BudgetAmounts = {};
  let rest = text.trim().toLowerCase();
  if (rest === '') return undefined;
  while (rest !== '') {
    const length = consumeUnlimited(rest, amounts) ?? consumeAmount(rest, amounts);
    if (length === undefined) return undefined;
    rest = rest.slice(length).replace(SEPARATOR, '');
  }
  return amounts;
}

function consumeUnlimited(text: string, amounts: BudgetAmounts): number | undefined {
  const match = UNLIMITED.exec(text);
  if (!match) return undefined;
  if (!match[2]) amounts.usd ??= null;
  if (!match[1]) amounts.hours ??= null;
  return match[0].length;
}

function consumeAmount(text: string, amounts: BudgetAmounts): number | undefined {
  for (const [pattern, unit, scale] of AMOUNT_PATTERNS) {
    const match = pattern.exec(text);
    if (!match) continue;
    const value = Number(match[1]?.replaceAll(',', '')) * scale;
    // Durations are summed, as in `1h 30m`; any other repeated unit is invalid.
    if (!(value > 0 && Number.isFinite(value)) || (unit !== 'hours' && amounts[unit])) return undefined;
    amounts[unit] = (amounts[unit] ?? 0) + value;
    return match[0].length;
  }
  return undefined;
}

export function parseBudget(text: string): BudgetAmounts {
  const amounts = parseAmounts(text);
  if (amounts) return amounts;
  throw new UsageError('Write dollars ($20, 20 USD), time (8h, 8 hours, 90 min), both ($20, 8h) or "unlimited".');
}

const INCREASE_KEYWORDS = /\b(?:add|another|an extra|an additional|extra|additional|more)\b|\+(?= ?[$\d])/g;

/** Parses a lower-case budget increase, such as `$20 more`, `20 more legs` or `another hour`. */
export function parseBudgetIncrease(text: string): BudgetAmounts | undefined {
  const amount = text
    .replace(/^(?:with|for|by) |(?: to the| of)? budget$|^budget /g, '')
    .replace(/^(?:another|an|one more|one) (?=hour|day|leg)/, '1 ')
    .replace(INCREASE_KEYWORDS, ' ')
    .replace(/ +/g, ' ')
    .trim();
  const resemblesAmount = /^[$€£]?\d[\d.,]*(?: ?[a-z]{1,8})?$/.test(amount) && /more$|^\S+$|^with \S+$/.test(text);
  const isSpelledOut = /^with (?:[a-z ]{1,20} )?more (?:legs|hours|dollars|money|budget|time)$/.test(text);
  if ((resemblesAmount || isSpelledOut) && !parseAmounts(amount))
    throw new UsageError('How much more? Write `continue with $20 more`, `2 more hours` or `20 more legs`.');
  return parseAmounts(amount);
}
