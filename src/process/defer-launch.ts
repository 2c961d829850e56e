import { PassThrough } from 'node:stream';
import { setImmediate as waitForPendingIo } from 'node:timers/promises';
import type { LaunchedProcess } from './launcher.ts';
import { createFailedProcess } from './supervise.ts';

/** Returns a process whose streams are usable at once, and are connected to `pendingProcess` when that resolves. */
export function deferLaunch(pendingProcess: Promise<LaunchedProcess>): LaunchedProcess {
  const [stdin, stdout, stderr] = [new PassThrough(), new PassThrough(), new PassThrough()];
  stdin.on('error', () => {});
  const connected = pendingProcess
    .catch((error: unknown) => createFailedProcess(Promise.resolve(error)))
    .then((child) => {
      stdin.pipe(child.stdin);
      // A destroyed stream emits no `end`.
      child.stdout.on('close', () => stdout.end()).pipe(stdout);
      child.stderr.on('close', () => stderr.end()).pipe(stderr);
      return child;
    });
  const exited = connected.then(async (child) => {
    const exitCode = await child.exited;
    await waitForPendingIo();
    return exitCode;
  });
  return {
    stdin,
    stdout,
    stderr,
    exited,
    async terminate() {
      const termination = (await connected).terminate();
      // Unread output would block the pipes, and keep `exited` from resolving.
      for (const stream of [stdout, stderr]) stream.resume();
      await Promise.all([termination, exited]);
    },
  };
}
