import { text } from 'node:stream/consumers';
import type { LaunchedProcess } from './launcher.ts';

/** Returns what `launched` writes to stdout until it exits, or is terminated after `timeoutMs`. Ignores its exit code. */
export async function readOutput(launched: LaunchedProcess, timeoutMs: number): Promise<string> {
  launched.stdin.end();
  launched.stderr.resume();
  const timer = setTimeout(() => {
    launched.terminate().catch(() => {});
  }, timeoutMs);
  const [output] = await Promise.all([text(launched.stdout), launched.exited]);
  clearTimeout(timer);
  return output;
}
