import { spawn } from 'node:child_process';
import { findExecutable } from '../../process/find-executable.ts';
import type { Environment } from '../../process/launcher.ts';
import { toSingleLine } from '../../text/sanitize.ts';

export type Notifier = (title: string, body: string) => void;

/** The texts are arguments, never part of the script. */
const APPLE_SCRIPT = 'on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run';

/** Returns `undefined` if the system has no notification command. Call it before any agent can add one to `PATH`. */
export function createDesktopNotifier(env: Environment): Notifier | undefined {
  const [name, ...args] =
    process.platform === 'darwin'
      ? (['osascript', '-e', APPLE_SCRIPT, '--'] as const)
      : (['notify-send', '--app-name=Marathon', '--'] as const);
  const executable = findExecutable(name, env, ['.exe']);
  if (!executable) return undefined;
  return (title, body) => {
    // A notification server may render markup in the body.
    const texts = [title, body].map((text) => toSingleLine(text).replaceAll('<', '‹'));
    spawn(executable, [...args, ...texts], { env, stdio: 'ignore', detached: true })
      .on('error', () => {})
      .unref();
  };
}
