import { join } from 'node:path';
import { readInside } from '../system/nofollow-fs.ts';
import type { Hooks } from './project-config.ts';

const SCRIPT_PATH_PATTERN =
  /(?<=^|[\s"'])("?)(?:\$\{?CLAUDE_PROJECT_DIR\}?("?)\/|\.\/)?(\.(?:claude|codex|agents)(?:\/[\w-][\w.-]*)+)/g;

/**
 * Rewrites hook commands to use the script in `baseDirectory` if the copy in `directory` differs.
 * An identical script runs from `directory`, because it may locate the project relative to its own path.
 */
export function withBaseScripts(hooks: Hooks, baseDirectory: string, directory: string): Hooks {
  function rewriteScriptPath(
    match: string,
    openingQuote: string,
    closingQuote: string | undefined,
    script: string,
  ): string {
    const original = readInside(baseDirectory, script)?.content;
    if (!original || readInside(directory, script)?.content.equals(original)) return match;
    return `${openingQuote}${join(baseDirectory, script)}${closingQuote ?? ''}`;
  }
  const reviver = (key: string, value: unknown): unknown =>
    key === 'command' && typeof value === 'string' ? value.replace(SCRIPT_PATH_PATTERN, rewriteScriptPath) : value;
  return JSON.parse(JSON.stringify(hooks), reviver);
}

export const isPlainCommandHook = (hook: Hooks[string][number]['hooks'][number]): boolean =>
  hook.type === 'command' && !('if' in hook || 'args' in hook);

/** Keeps the Claude Code hooks that Codex supports. Codex ignores a whole file that contains an unsupported hook. */
export function filterCommandHooks(hooks: Hooks): Hooks {
  return Object.fromEntries(
    Object.entries(hooks).map(([event, groups]) => [
      event,
      groups.map((group) => ({ ...group, hooks: group.hooks.filter(isPlainCommandHook) })),
    ]),
  );
}
