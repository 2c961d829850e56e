import { spawn } from 'node:child_process';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { getOpenQuestions } from '../../run/selectors.ts';
import type { State } from '../../run/state.ts';
import { pluralize } from '../../text/format.ts';
import { EXIT_CODES, printLines } from '../invocation.ts';
import type { StoredRun } from '../store/stored-run.ts';
import { DETACHED_COLUMNS_VARIABLE } from '../terminal/screen.ts';
import type { CommandRequest } from './command-request.ts';

/** Must stay below the two-minute timeout of an agent's shell tool. */
const STARTUP_TIMEOUT_MS = 90_000;

function hasFinishedStartup(state: State): boolean {
  if (state.status === 'parked') return true;
  const isKickoffDone = state.task.gate.kickoff !== undefined || state.settings.gate.length === 0;
  return state.job?.isRecovered === true && isKickoffDone;
}

/** Spawns a detached process for `run`, and forwards its output until the kickoff finishes. */
export async function spawnDetachedRun(
  { invocation, project, flags }: CommandRequest,
  run: StoredRun,
): Promise<number> {
  const { env, scriptPath, stdout } = invocation;
  const logDescriptor = openSync(run.logPath, 'w');
  const args = [
    scriptPath,
    'continue',
    '--detached-child',
    '--work-dir',
    project.path,
    ...(flags.quiet ? [`--quiet`] : []),
  ];
  const child = spawn(process.execPath, args, {
    env: { ...env, [DETACHED_COLUMNS_VARIABLE]: stdout.isTTY ? String(stdout.columns) : undefined },
    detached: true,
    stdio: ['ignore', logDescriptor, logDescriptor],
    windowsHide: true,
  });
  child.unref();
  closeSync(logDescriptor);

  let forwardedBytes = 0;
  const forwardOutput = (): void => {
    const output = readFileSync(run.logPath);
    stdout.write(output.subarray(forwardedBytes));
    forwardedBytes = output.length;
  };
  const hasExited = (): boolean => child.exitCode !== null || child.signalCode !== null;
  const isReady = (): boolean => {
    const live = run.readMetadata('live');
    return live !== undefined && live.pid === child.pid && live.announced && hasFinishedStartup(live.state);
  };
  const deadline = Date.now() + STARTUP_TIMEOUT_MS;
  while (!hasExited() && !isReady() && Date.now() < deadline) {
    await delay(100);
    forwardOutput();
  }
  forwardOutput();
  if (hasExited()) return child.exitCode ?? EXIT_CODES.failure;
  const state = run.readMetadata('live')?.state;
  const questionCount = state ? getOpenQuestions(state).length : 0;
  printLines(
    invocation,
    `The run goes on in the background, and writes to ${run.logPath}`,
    ...(isReady() ? [] : ['Its kickoff is not over yet: look for questions in a minute.']),
    'Follow it with "marathon watch" or "marathon progress".',
    'Steer it with "marathon say", end it with "marathon stop".',
    ...(questionCount > 0 ? ['', `${pluralize(questionCount, 'question')} for you. To answer: marathon watch`] : []),
  );
  return EXIT_CODES.ok;
}
