import { existsSync } from 'node:fs';
import { LIMITS } from '../run/limits.ts';
import { createRedactedTail } from '../secrets/redacted-tail.ts';
import { systemClock } from '../system/clock.ts';
import { formatDenial } from './denied-host.ts';
import type { CommandOptions, CommandResult, DeniedHost, Launcher, LaunchOptions } from './launcher.ts';

interface ShellCommand extends Omit<LaunchOptions, 'file' | 'args'> {
  command: string;
}

const BASH_PATHS =
  process.platform === 'win32' ? ['C:\\Program Files\\Git\\bin\\bash.exe'] : ['/bin/bash', '/usr/local/bin/bash'];
const MAX_DENIAL_HINTS = 3;
export const SANDBOX_ERROR =
  /Read-only file system|EROFS|no new privileges|sudo: |docker\.sock|Docker (?:daemon|environment)|container runtime/;
const SANDBOX_HINT =
  "\n[This ran in Marathon's sandbox, which has no sudo, no Docker and a read-only system. A person can install packages in an earlier step of the workflow, start containers under `services:`, or set `sandbox: off` (`--sandbox off` for the command).]\n";

/**
 * Node connects a child's stdio through sockets, on which `echo > /dev/stderr` fails on Linux. This wrapper provides
 * pipes, and waits at most one second for them to drain, because a background server keeps them open. It survives
 * SIGTERM, so that the command can clean up.
 */
const PIPE_WRAPPER_SCRIPT = `trap : TERM
exec 3> >(trap '' TERM; exec /bin/cat); out=$!; exec 4> >(trap '' TERM; exec /bin/cat >&2 3>&-); err=$!
"$@" >&3 2>&4 3>&- 4>&-; status=$?; exec 3>&- 4>&-
for pause in 0.001 0.01 0.1 0.3 0.6; do { kill -0 $out || kill -0 $err; } 2> /dev/null && /bin/sleep $pause; done
exit $status`;

/** Sets `pipefail`, without which `npm test | tee log` would exit 0 when tests fail. */
function buildShellLaunch(command: string): Pick<LaunchOptions, 'file' | 'args' | 'env'> {
  const bash = BASH_PATHS.find((path) => existsSync(path));
  const args = ['--noprofile', '--norc', '-o', 'pipefail', '-c', command];
  if (bash && process.platform === 'linux')
    return { file: bash, args: ['--norc', '-c', PIPE_WRAPPER_SCRIPT, 'bash', bash, ...args] };
  if (bash) return { file: bash, args };
  if (process.platform !== 'win32') return { file: '/bin/sh', args: ['-c', command] };
  // Pass `command` in a variable to avoid Node's argument quoting, which cmd.exe does not undo.
  return { file: 'cmd.exe', args: ['/d', '/c', '%SHELL_COMMAND%'], env: { SHELL_COMMAND: command } };
}

/** Runs a shell command until it exits or `timeoutMs` elapses, then terminates any remaining descendants. */
export async function runCommand(
  launcher: Launcher,
  { command, ...launchOptions }: ShellCommand,
  { signal, timeoutMs, networkObserver, redact = (text) => text }: CommandOptions,
): Promise<CommandResult> {
  signal.throwIfAborted();
  const startTime = performance.now();
  const shell = buildShellLaunch(command);
  // Most clients do not print the proxy's reason for a denial.
  const denialHints = new Set<string>();
  function onDenied(deniedHost: DeniedHost): void {
    if (denialHints.size < MAX_DENIAL_HINTS) denialHints.add(`\n[${formatDenial(deniedHost)}]`);
    networkObserver?.onDenied?.(deniedHost);
  }
  const child = launcher.launch({
    ...launchOptions,
    ...shell,
    env: { ...launchOptions.env, ...shell.env },
    networkObserver: { ...networkObserver, onDenied },
  });
  child.stdin.end();
  const outputTail = createRedactedTail(LIMITS.checkOutput, redact);
  const standardOutputTail = createRedactedTail(LIMITS.checkOutput, redact);
  child.stdout.setEncoding('utf8').on('data', outputTail.append).on('data', standardOutputTail.append);
  child.stderr.setEncoding('utf8').on('data', outputTail.append);

  let timedOut = false;
  const terminate = (): void => {
    child.terminate().catch(() => {});
  };
  const cancelTimeout = systemClock.after(timeoutMs, () => {
    timedOut = true;
    terminate();
  });
  signal.addEventListener('abort', terminate);
  const exitCode = await child.exited;
  cancelTimeout();
  signal.removeEventListener('abort', terminate);
  signal.throwIfAborted();

  const lines = standardOutputTail.read().text.split(/[\r\n]/);
  const { text: output, droppedLength } = outputTail.read();
  const truncationNotice = droppedLength > 0 ? `[${droppedLength} characters cut]\n` : '';
  const hint = launcher.sandboxed && exitCode !== 0 && SANDBOX_ERROR.test(output) ? SANDBOX_HINT : '';
  return {
    exitCode: timedOut ? null : exitCode,
    output: truncationNotice + output + hint + (exitCode === 0 ? '' : [...denialHints].join('')),
    lastLine: lines.findLast((line) => line.trim() !== '')?.trim() ?? '',
    ms: Math.round(performance.now() - startTime),
  };
}
