import type { PermissionRequest } from './messages.ts';

type ToolInput = PermissionRequest['input'];

const SUBJECT_KEYS = ['command', 'file_path', 'pattern', 'url', 'query', 'skill', 'description'];

/** Returns the main argument of a tool call: the first of `SUBJECT_KEYS` that is a string in `input`. */
export function getToolSubject(input: ToolInput): string {
  return SUBJECT_KEYS.map((name) => input[name]).find((value) => typeof value === 'string') ?? '';
}

/** Returns the `allowed-tools` entry for a call. Prefers `suggestions`, which name the subcommand that needs it. */
export function getAllowRule(
  tool: string,
  input: ToolInput,
  suggestions: PermissionRequest['permission_suggestions'],
): string {
  if (tool !== 'Bash') return tool;
  const suggested = suggestions.flatMap(({ rules }) => rules).find(({ toolName }) => toolName === tool)?.ruleContent;
  const prefixMatch = /^[\w./-]+(?: [a-z][\w:-]*(?= |$))?/.exec(
    (suggested ?? getToolSubject(input)).trim().replace(/:\*$/, ''),
  );
  return prefixMatch ? `Bash(${prefixMatch[0]}:*)` : tool;
}
