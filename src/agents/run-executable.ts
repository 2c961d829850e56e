import { text } from 'node:stream/consumers';
import type { Launcher, LaunchOptions } from '../process/launcher.ts';

/** Runs a trusted executable without a shell. `failure` is an error message, or undefined on success. */
export async function runExecutable(
  launcher: Launcher,
  launch: LaunchOptions,
  timeoutMs: number,
): Promise<{ stdout: string; failure: string | undefined }> {
  const child = launcher.launch(launch);
  child.stdin.end();
  let timedOut = false;
  const timer = setTimeout(() => {
    timedOut = true;
    child.terminate().catch(() => {});
  }, timeoutMs);
  const [exitCode, stdout, stderr] = await Promise.all([
    child.exited,
    text(child.stdout).catch(() => ''),
    text(child.stderr).catch(String),
  ]);
  clearTimeout(timer);
  if (timedOut) return { stdout, failure: `It had not finished after ${timeoutMs / 1000} seconds.` };
  if (exitCode === 0) return { stdout, failure: undefined };
  return { stdout, failure: stderr.trim() || `It ended with exit code ${exitCode}.` };
}
