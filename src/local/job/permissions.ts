import type { ClaudeSettings } from '../../agents/claude/user-settings.ts';
import type { Settings } from '../../settings/schema.ts';

/** Shell metacharacters. A command that contains one can run more than its prefix indicates. */
const SHELL_METACHARACTERS = /[;&|<>`$(){}\\\n\r]/;

/** Extracts command patterns from permission `rules`: `Bash`, `Bash(npm test)`, `Bash(npm run:*)`, `Bash(git * main)`. */
function extractCommandPatterns(rules: readonly string[]): string[] {
  return rules.flatMap((rule) => {
    if (rule === 'Bash') return '*';
    return /^Bash\((.+)\)$/s.exec(rule)?.[1] ?? [];
  });
}

function matchesPattern(pattern: string, command: string): boolean {
  const prefix = pattern.replace(/[: ]\*$/, '');
  const source = prefix.split('*').map(RegExp.escape).join('.*');
  return new RegExp(`^${source}${prefix === pattern ? '' : '(?: .*)?'}$`, 's').test(command);
}

/** Whether the user's settings and permission rules allow a model-written `command`. Ambiguous commands are denied. */
export function isCommandAllowed(
  command: string,
  settings: Pick<Settings, 'allowedTools' | 'permissionMode' | 'check' | 'setup'>,
  { allow, ask, deny }: ClaudeSettings['permissions'],
): boolean {
  if ([...(settings.check ?? []), ...(settings.setup ?? [])].includes(command)) return true;
  const segments = [command, ...command.split(SHELL_METACHARACTERS)].map((segment) =>
    segment.trim().replace(/\s+/g, ' '),
  );
  if (
    extractCommandPatterns([...deny, ...ask]).some((pattern) =>
      segments.some((segment) => matchesPattern(pattern, segment)),
    )
  )
    return false;

  const allowedPatterns = extractCommandPatterns([...allow, ...(settings.allowedTools ?? [])]);
  if (
    settings.permissionMode === 'bypassPermissions' ||
    allowedPatterns.includes('*') ||
    allowedPatterns.includes(command)
  )
    return true;
  return command
    .split(/&&|\|\||[;|]/)
    .every(
      (subcommand) =>
        !SHELL_METACHARACTERS.test(subcommand) &&
        allowedPatterns.some((pattern) => matchesPattern(pattern, subcommand.trim())),
    );
}
