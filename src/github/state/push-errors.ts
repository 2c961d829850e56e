// Parses GitHub's error messages for a rejected push.
import type { EventOf } from '../../run/journal/events.ts';

type RejectedPath = EventOf<'push-rejected'>['paths'][number];

const PATH_PATTERNS: ReadonlyArray<[RejectedPath['reason'], RegExp]> = [
  ['workflow', /to create or update workflow [`']?(.+?\.\w+)[`']?(?: without|\)|$)/gm],
  ['size', /File (.+) is [\d.]+ [MG]B; this exceeds GitHub's file size limit/g],
  ['secret', /^remote: +path: (.+):\d+\s*$/gm],
];

/** Returns the paths that `message` reports as rejected, each with its reason. */
export function parseRejectedPaths(message: string): RejectedPath[] {
  const matches = PATH_PATTERNS.flatMap(([reason, pattern]) =>
    [...message.matchAll(pattern)].map(([, path = '']) => [path, { path, reason }] as const),
  );
  return [...new Map(matches).values()];
}

/** Returns the violated repository rules, or `undefined` if `message` is not a rule violation. */
export function parseRuleViolations(message: string): string | undefined {
  if (!/GH006|GH013|protected branch|rule violations/i.test(message)) return undefined;
  const rules = [...message.matchAll(/^remote: +- (.+?)\s*$/gm)].map(([, rule]) => rule);
  return [...new Set(rules)].join(' ') || 'The branch is protected.';
}

/** Returns the last six lines of git's error `message`, excluding hints and boilerplate. */
export const summarizePushError = (message: string): string =>
  message
    .split('\n')
    .filter((line) => !/^(To |hint:|error: failed to push|remote:\s*$)/.test(line))
    .slice(-6)
    .map((line) => line.trim())
    .join('\n');
