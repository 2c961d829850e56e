import { existsSync } from 'node:fs';
import { getClaudeConfigDirectory, getCodexConfigDirectory } from '../../agents/config-directories.ts';
import { findExecutable } from '../../process/find-executable.ts';
import { quoteShellArguments } from '../../text/shell-quote.ts';
import { type Invocation, printLines } from '../invocation.ts';
import { disableAutoMode, enableAutoMode } from './auto-mode.ts';
import { addSkill, removeSkill } from './skill.ts';
import { buildSkillText } from './skill-text.ts';

/** Returns the shell command with which an agent can run Marathon later. `npx` and `npm run` extend PATH only temporarily. */
function getMarathonCommand({ env, scriptPath }: Invocation): string {
  const executable = findExecutable('marathon', env);
  return executable && !executable.includes('node_modules')
    ? 'marathon'
    : quoteShellArguments([process.execPath, scriptPath]);
}

export function runInstallCommand(invocation: Invocation): void {
  const { env } = invocation;
  const hasCodex = existsSync(getCodexConfigDirectory(env)) || findExecutable('codex', env) !== undefined;
  const hasClaude = existsSync(getClaudeConfigDirectory(env)) || findExecutable('claude', env) !== undefined;
  const skill = buildSkillText(getMarathonCommand(invocation));
  printLines(
    invocation,
    ...(hasClaude || !hasCodex
      ? [enableAutoMode(invocation), ...addSkill(getClaudeConfigDirectory(env), skill)]
      : ['Claude Code is not installed, so auto mode stays off']),
    ...(hasCodex ? addSkill(getCodexConfigDirectory(env), skill) : []),
    'In a new conversation, try: use marathon to <task>, budget 2 hours',
  );
}

export function runUninstallCommand(invocation: Invocation): void {
  const { env } = invocation;
  const lines = [
    ...disableAutoMode(invocation),
    ...[getClaudeConfigDirectory(env), getCodexConfigDirectory(env)].flatMap(removeSkill),
  ];
  printLines(invocation, ...(lines.length > 0 ? lines : ['Nothing was installed.']));
}
