import { EXIT_CODES } from '../invocation.ts';

export interface SignalWatcher {
  /** Aborts when the job must end immediately. */
  readonly abortSignal: AbortSignal;
  /** Returns the conventional exit code of the received signal, or `undefined` if none was received. */
  getExitCode(): number | undefined;
  dispose(): void;
}

/** `npx` and `npm run` forward a SIGINT that the terminal has already sent to this process. */
const DUPLICATE_SIGINT_WINDOW_MS = 100;

/** The first SIGINT calls `wrapUp`. A second SIGINT, a SIGTERM or a SIGHUP aborts `abortSignal`. */
export function watchSignals(wrapUp: () => void): SignalWatcher {
  const abortController = new AbortController();
  let exitCode: number | undefined;
  let interruptedAt = Number.NEGATIVE_INFINITY;

  const createAbortHandler = (code: number) => (): void => {
    exitCode ??= code;
    abortController.abort();
  };
  function handleInterrupt(): void {
    if (performance.now() - interruptedAt < DUPLICATE_SIGINT_WINDOW_MS) return;
    interruptedAt = performance.now();
    // A third SIGINT exits immediately. The next `continue` kills any orphan processes.
    if (abortController.signal.aborted) process.exit(EXIT_CODES.interrupted);
    if (exitCode === undefined) wrapUp();
    else abortController.abort();
    exitCode = EXIT_CODES.interrupted;
  }
  const handlers = Object.entries({
    SIGINT: handleInterrupt,
    SIGTERM: createAbortHandler(143),
    SIGHUP: createAbortHandler(129),
  });
  for (const [signal, handler] of handlers) process.on(signal, handler);
  return {
    abortSignal: abortController.signal,
    getExitCode: () => exitCode,
    dispose() {
      for (const [signal, handler] of handlers) process.off(signal, handler);
    },
  };
}
