import * as z from 'zod';
import { parseHostRule } from '../commands/host-rule.ts';
import { parseAmounts } from '../commands/parse-budget.ts';
import { UsageError } from '../errors.ts';

export const textSchema = z.string().trim();

/** Wraps `parse` as a schema. A `UsageError` that it throws becomes a zod issue with the same message. */
export function createParserSchema<T>(parse: (value: string) => T): z.ZodType<T, string> {
  return textSchema.transform((value, context) => {
    try {
      return parse(value);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      context.addIssue({ code: 'custom', message: error.message });
      return z.NEVER;
    }
  });
}

function throwUsageError(message: string): never {
  throw new UsageError(message);
}

const splitItems = (value: string, separator: RegExp): string[] =>
  value
    .split(separator)
    .map((item) => item.trim())
    .filter((item) => item !== '' && !item.startsWith('#'));

/** One item per line. A trailing backslash continues the line, as in a shell. */
export const linesSchema = createParserSchema((value) => splitItems(value.replace(/\\\r?\n/g, ' '), /[\r\n]/));
export const listSchema = createParserSchema((value) => splitItems(value, /[\r\n]|,(?![^{]*\})/));
export const networkSchema = createParserSchema((value): 'open' | string[] => {
  const entries = splitItems(value.replace(/(?:^|\s)#.*|^\s*- /gm, ' '), /[\s,]/);
  if (entries.some((entry) => /^open$/i.test(entry)))
    return entries.length === 1 ? 'open' : throwUsageError('Write either open or a list of hosts.');
  return entries.map((entry) => {
    // A word such as `off` or `none` may mean either no filter or no network.
    const isKeyword = /^(?:on|off|true|false|yes|no|none|all|any|closed)$/i.test(entry);
    const rule = isKeyword ? undefined : parseHostRule(entry);
    return (
      rule ??
      throwUsageError(
        `"${entry}" is not a host. Write open, or hosts such as example.com, *.example.com or db.internal:5432.`,
      )
    );
  });
});
export const toolsSchema = createParserSchema((value): string[] => value.match(/[^\s,(]+(?:\([^)]*\))?/g) ?? []);

function createNumberSchema(
  pattern: RegExp,
  expectedFormat: string,
  isValid: (value: number) => boolean,
): z.ZodType<number, string> {
  return createParserSchema((value) => {
    const match = pattern.exec(value);
    const scale = { k: 1e3, m: 1e6 }[match?.[2]?.toLowerCase() ?? ''] ?? 1;
    const number = Number(match?.[1]?.replace(/[,_]/g, '')) * scale;
    return isValid(number) ? number : throwUsageError(`Write ${expectedFormat}.`);
  });
}

export const countSchema = createNumberSchema(/^(\d{1,9})$/, 'a whole number above 0', (value) => value > 0);
export const minutesSchema = createNumberSchema(
  /^(\d*\.?\d+)$/,
  'a number of minutes, such as 10',
  (value) => value >= 0,
);
export const percentSchema = createNumberSchema(
  /^(\d*\.?\d+) ?%?$/,
  'a number from 1 to 100',
  (value) => value >= 1 && value <= 100,
);
export const tokensSchema = createNumberSchema(
  /^(\d{1,3}(?:[,_]\d{3})+|\d*\.?\d+) ?([km])?(?: tokens)?$/i,
  'a number of tokens from 1000 up, such as 150k',
  (value) => value >= 1000,
);

export const dollarsSchema = createParserSchema(
  (value) =>
    (parseAmounts(`$${value}`) ?? parseAmounts(value))?.usd ?? throwUsageError('Write dollars, such as 5 or $2.50.'),
);

export const booleanSchema = createParserSchema((value) => {
  if (/^(?:on|true|yes|1)$/i.test(value)) return true;
  return /^(?:off|false|no|0)$/i.test(value) ? false : throwUsageError('Write on or off.');
});

export function createChoiceSchema<const T extends string>(options: readonly T[]): z.ZodType<T, string> {
  return createParserSchema(
    (value) =>
      options.find((option) => option.toLowerCase() === value.toLowerCase()) ??
      throwUsageError(`Write one of ${options.join(', ')}.`),
  );
}

export const urlSchema = textSchema.pipe(
  z.url({ protocol: /^https?$/, error: 'Write an address that starts with https://.' }),
);

export const headersSchema = createParserSchema((value): Record<string, string> => {
  const pairs = splitItems(value, /[\r\n]/).map(
    (line) => /^([\w-]+):\s*([ -~]+)$/.exec(line)?.slice(1) ?? throwUsageError('Write one "Name: value" a line.'),
  );
  return Object.fromEntries(pairs);
});

export interface MappedModel {
  /** The model name or id used in a setting or by a CLI. */
  name: string;
  /** The model id sent to the endpoint. */
  id: string;
  /** USD per million tokens. */
  prices?: { input: number; output: number; cacheRead: number; cacheWrite: number };
}

export const modelMapSchema = createParserSchema((value) =>
  splitItems(value, /[\r\n]/).map((line): MappedModel => {
    const throwMalformed = (): never => throwUsageError('Write lines such as "opus = acme-large, input 5, output 25".');
    const [pair = '', ...rates] = line.split(',');
    const [, name = '', id = ''] = /^(\S+?)\s*(?:=|:\s)\s*(\S+)$/.exec(pair.trim()) ?? throwMalformed();
    if (rates.length === 0) return { name, id };
    const ratesByName = new Map(
      rates.map((rate) => {
        const match = /^(input|output|cache-read|cache-write)[\s:=]+\$?(\d*\.?\d+)$/.exec(rate.trim().toLowerCase());
        return match ? [match[1], Number(match[2])] : throwMalformed();
      }),
    );
    const input = ratesByName.get('input') ?? throwMalformed();
    // Missing cache rates default to the highest common multiples of `input`, so that cost is never underestimated.
    const cacheRead = ratesByName.get('cache-read') ?? input;
    const cacheWrite = ratesByName.get('cache-write') ?? input * 2;
    return {
      name,
      id,
      prices: { input, output: ratesByName.get('output') ?? throwMalformed(), cacheRead, cacheWrite },
    };
  }),
);
