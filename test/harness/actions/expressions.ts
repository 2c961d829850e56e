import { data, Evaluator, Lexer, Parser } from '@actions/expressions';
import { memoizeByText } from '../../../src/text/memoize.ts';
import type { Json } from '../github/ports.ts';

/** The contexts available to an expression. `job.status` also determines status functions such as `success()`. */
export type ExpressionScope = Record<string, Json>;

const CONTEXTS = 'github inputs vars secrets env needs steps job runner matrix strategy'.split(' ');

const STATUS_FUNCTIONS = ['always', 'success', 'failure', 'cancelled'].map((name) => ({
  name,
  minArgs: 0,
  maxArgs: 0,
}));

const parseExpression = memoizeByText(
  (expression) => ({
    tree: new Parser(new Lexer(expression).lex().tokens, CONTEXTS, STATUS_FUNCTIONS).parse(),
    contextNames: CONTEXTS.filter((name) => expression.includes(name)),
  }),
  1000,
);

/** Converts `value` to the evaluator's data. Properties are converted on first use, because event payloads are large. */
function toExpressionData(value: Json): data.ExpressionData {
  if (typeof value !== 'object' || value === null) return data.reviver('', value ?? null);
  if (Array.isArray(value)) return new data.Array(...value.map(toExpressionData));
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  return Object.assign(new data.Dictionary(), {
    get(name: string) {
      const key = keys.find((candidate) => candidate.toLowerCase() === name.toLowerCase());
      return key === undefined ? undefined : toExpressionData(value[key]);
    },
    values: () => keys.map((key) => toExpressionData(value[key])),
    pairs: () => keys.map((key) => ({ key, value: toExpressionData(value[key]) })),
  });
}

function evaluateExpression(expression: string, scope: ExpressionScope) {
  const status = scope.job?.status ?? 'success';
  const functions = new Map(
    STATUS_FUNCTIONS.map((definition) => {
      const call = () => new data.BooleanData(definition.name === 'always' || definition.name === status);
      return [definition.name, { ...definition, call }];
    }),
  );
  const { tree, contextNames } = parseExpression(expression);
  const context = toExpressionData(Object.fromEntries(contextNames.map((name) => [name, scope[name] ?? {}])));
  return new Evaluator(tree, context as data.Dictionary, functions).evaluate();
}

export const interpolate = (value: Json, scope: ExpressionScope) =>
  String(value ?? '').replace(/\$\{\{((?:'[^']*'|[^'])*?)\}\}/g, (_, expression) =>
    evaluateExpression(expression, scope).coerceString(),
  );

export const interpolateAll = (values: Json, scope: ExpressionScope): Record<string, string> =>
  Object.fromEntries(Object.entries(values ?? {}).map(([name, value]) => [name, interpolate(value, scope)]));

/** Evaluates an `if:` condition. Without a status function, `success()` is implied. */
export function evaluateCondition(condition: Json, scope: ExpressionScope) {
  const unwrapped = String(condition ?? true).replace(/^\s*\$\{\{(.*)\}\}\s*$/s, '$1');
  const expression = /\b(always|success|failure|cancelled)\(/i.test(unwrapped)
    ? unwrapped
    : `success() && (${unwrapped})`;
  return evaluateExpression(`!(${expression})`, scope).coerceString() === 'false';
}
