import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { constants } from 'node:os';
import { PassThrough } from 'node:stream';
import type { LaunchedProcess } from './launcher.ts';

const SPAWN_FAILURE_EXIT_CODE = 127;
const DRAIN_INTERVAL_MS = 2000;

export function createFailedProcess(reason: Promise<unknown>): LaunchedProcess {
  const [stdin, stdout, stderr] = [new PassThrough().resume(), new PassThrough().end(), new PassThrough()];
  const exited = reason.then(async (error) => {
    stderr.end(`${error instanceof Error ? error.message : error}\n`);
    await new Promise(setImmediate);
    return SPAWN_FAILURE_EXIT_CODE;
  });
  return { stdin, stdout, stderr, exited, terminate: async () => void (await exited) };
}

export interface Terminator {
  /** Terminates the process and its descendants. */
  terminate(): Promise<void>;
  /** Called after the root process has exited. */
  cleanUp(): Promise<void>;
}

/** Calls `spawnProcess` and implements the `LaunchedProcess` contract for the child, including on spawn failure. */
export function superviseProcess(
  spawnProcess: () => ChildProcessWithoutNullStreams,
  createTerminator: (pid: number) => Terminator,
): LaunchedProcess {
  let child: ChildProcessWithoutNullStreams;
  try {
    child = spawnProcess();
  } catch (error) {
    return createFailedProcess(Promise.resolve(error));
  }
  const failed = new Promise((resolve) => child.on('error', resolve));
  if (child.pid === undefined) return createFailedProcess(failed);

  const terminator = createTerminator(child.pid);
  // Ignore stream errors such as EPIPE; `exited` reports the outcome.
  for (const stream of child.stdio) stream?.on('error', () => {});
  const closed = new Promise((resolve) => child.once('close', resolve));
  const code = new Promise<number>((resolve) => {
    child.once('exit', (status, signal) => resolve(status ?? 128 + (signal ? constants.signals[signal] : 0)));
    failed.then(() => resolve(SPAWN_FAILURE_EXIT_CODE)).catch(() => {});
  });
  let hasExited = false;
  const exited = code.then(async (status) => {
    hasExited = true;
    await terminator.cleanUp().catch(() => {});
    // An escaped descendant may keep the pipes open indefinitely. Destroy only streams with no unread data.
    const timer = setInterval(() => {
      for (const stream of [child.stdout, child.stderr]) if (stream.readableLength === 0) stream.destroy();
    }, DRAIN_INTERVAL_MS);
    await closed;
    clearInterval(timer);
    return status;
  });

  let termination: Promise<unknown> | undefined;
  return {
    stdin: child.stdin,
    stdout: child.stdout,
    stderr: child.stderr,
    exited,
    async terminate() {
      if (!hasExited) termination ??= terminator.terminate().catch(() => child.kill('SIGKILL'));
      await termination;
      // Drain unread output, which would otherwise keep `exited` from resolving.
      for (const stream of [child.stdout, child.stderr]) stream.resume();
      await exited;
    },
  };
}
