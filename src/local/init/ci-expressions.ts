import { data, Evaluator, Lexer, Parser } from '@actions/expressions';

/** The values of an expression's contexts. A context that is absent, such as `secrets`, cannot be evaluated. */
export type Scope = Readonly<Record<string, unknown>>;

/** A pull request on a hosted Linux runner. */
export const RUNNER_SCOPE: Scope = {
  github: { event_name: 'pull_request', workspace: '.', ref: 'refs/pull/1/merge', event: {} },
  runner: { os: 'Linux', arch: 'X64', temp: '/tmp', workspace: '.' },
};

const EXPRESSION = /\$\{\{(.*?)\}\}/gs;

/** The runner accepts `ports[5432]` for an object's key; the library accepts only a string there. */
const quoteIndexes = (expression: string): string => expression.replaceAll(/\bports\[(\d+)\]/g, "ports['$1']");

function evaluate(expression: string, scope: Scope): data.ExpressionData | undefined {
  try {
    const tree = new Parser(new Lexer(quoteIndexes(expression)).lex().tokens, Object.keys(scope), []).parse();
    return new Evaluator(tree, JSON.parse(JSON.stringify(scope), data.reviver)).evaluate();
  } catch {
    return undefined;
  }
}

/** Replaces the expressions in `text`. Returns `undefined` if one has a value only at run time. */
export function interpolate(text: string, scope: Scope): string | undefined {
  const result = text.replace(EXPRESSION, (match, expression) => evaluate(expression, scope)?.coerceString() ?? match);
  return result.includes('${{') ? undefined : result;
}

/** Interpolates the values of `record`, and omits those that are empty or unknown. */
export function interpolateValues(record: Readonly<Record<string, string>>, scope: Scope): Record<string, string> {
  const entries = Object.entries(record).map(([name, value]) => [name, interpolate(value, scope)]);
  return Object.fromEntries(entries.filter(([, value]) => value));
}

/** Whether an `if` is false in `scope`. One that depends on run-time values, such as a cache hit, is taken as true. */
export function isSkipped(condition: string | undefined, scope: Scope): boolean {
  if (!condition) return false;
  if (/(?<!!\s?)\b(?:failure|cancelled)\(\)/.test(condition) && !condition.includes('success()')) return true;
  const expression = condition.replace(EXPRESSION, '$1').replace(/!\s*cancelled\(\)|(?:always|success)\(\)/g, 'true');
  return evaluate(`!(${expression})`, scope)?.coerceString() === 'true';
}
