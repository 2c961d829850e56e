// Claude Code needs credentials that its commands must not have. It starts each command through this script.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { findExecutable } from '../../process/find-executable.ts';
import type { Environment } from '../../process/launcher.ts';
import { quoteShellArguments } from '../../text/shell-quote.ts';

interface ShellWrapperOptions {
  env: Environment;
  stateDirectory: string;
  withheldNames: readonly string[];
  /** A command that runs its trailing arguments in a sandbox. */
  sandboxCommand: readonly string[];
}

interface ShellWrapper {
  /** The variables that make Claude Code use the script. */
  env: Environment;
  directory: string;
  remove(): void;
}

/** Returns the user's shell if Claude Code supports it, with the flags that skip startup files, which export secrets. */
function selectShell(env: Environment): [string, ...string[]] {
  const shell = env.CLAUDE_CODE_SHELL || env.SHELL || '';
  if (basename(shell) === 'zsh') return [shell, '-f'];
  return [basename(shell) === 'bash' ? shell : (findExecutable('bash', env) ?? 'bash'), '--norc'];
}

export function createShellWrapper(options: ShellWrapperOptions): ShellWrapper {
  const { env, stateDirectory, withheldNames, sandboxCommand } = options;
  // Claude Code takes everything after ` -` in the script's path for arguments.
  const directory = mkdtempSync(join(stateDirectory.includes(' -') ? tmpdir() : stateDirectory, 'shell-'));
  const shell = selectShell(env);
  const command = [
    ...['/usr/bin/env', ...withheldNames.flatMap((name) => ['-u', name])],
    ...sandboxCommand,
    ...(env.CLAUDE_CODE_SHELL_PREFIX ? [env.CLAUDE_CODE_SHELL_PREFIX] : [...shell, '-c']),
  ];
  const path = join(directory, 'run-command.sh');
  writeFileSync(path, `#!/bin/sh\nexec ${quoteShellArguments(command)} "$1"\n`, { mode: 0o755 });
  return {
    directory,
    env: { CLAUDE_CODE_SHELL_PREFIX: path, ...(process.platform !== 'win32' && { CLAUDE_CODE_SHELL: shell[0] }) },
    remove: () => rmSync(directory, { recursive: true, force: true }),
  };
}
