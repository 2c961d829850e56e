// Worktree operations shared by several steps: setup, checks and commits.

import { createHash } from 'node:crypto';
import { stripVTControlCharacters } from 'node:util';
import type { Measurement, Target } from '../gate/charter.ts';
import { evaluateTarget, findMissingExecutable } from '../gate/targets.ts';
import type { CommandOptions, CommandResult } from '../process/launcher.ts';
import type { CheckResult, Position, Withheld } from '../run/journal/schemas.ts';
import { LIMITS } from '../run/limits.ts';
import { getMainBrief } from '../run/phase.ts';
import { parseFailureOutput } from '../run/progress.ts';
import { sleep } from '../system/clock.ts';
import { truncateStart } from '../text/truncate.ts';
import {
  type CommitMessage,
  type CommitResult,
  type Directory,
  type FilterResult,
  MAIN_WORKTREE,
} from '../workspace/workspace.ts';
import type { StepContext } from './step-context.ts';
import { recordUncommitted } from './uncommitted.ts';

export const getWorktreeName = (worker: number | undefined): string => (worker ? `worker-${worker}` : MAIN_WORKTREE);

export function enterMainWorktree({ workspace, state }: StepContext): Promise<Directory> {
  return workspace.enter(MAIN_WORKTREE, getMainBrief(state)?.position ?? { commit: state.head });
}

export function getCommandOptions({ signal, state, host, networkObserver }: StepContext): CommandOptions {
  return { signal, timeoutMs: state.settings.checkMinutes * 60_000, redact: host.redact, networkObserver };
}

export async function writeAttachments({ state, host }: StepContext, directory: Directory): Promise<void> {
  for (const file of state.start.attachments) await directory.writeFile(file, await host.texts.read(file));
}

export function toCheckResult(
  context: StepContext,
  command: string,
  { exitCode, output, ms }: CommandResult,
): CheckResult {
  if (exitCode === 0) return { command, exitCode, ms };
  const { file } = context.storeText('output', 'txt', truncateStart(output, LIMITS.checkOutput + 100));
  const excerpt = truncateStart(output.trim(), LIMITS.excerpt);
  const { template, figures } = parseFailureOutput(stripVTControlCharacters(output));
  const fingerprint = createHash('sha256').update(`${command}\n${exitCode}\n${template}`).digest('hex').slice(0, 16);
  return { command, exitCode, ms, output: { file, excerpt }, fingerprint, figures };
}

/** Runs the `setup` commands, and returns the result of the one that failed, if any. */
export async function runSetup(
  context: StepContext,
  directory: Directory,
  setup: string[] = context.state.settings.setup,
): Promise<CheckResult | undefined> {
  if (setup.length === 0) return undefined;
  context.setActivity('Running setup');
  const failed = await directory.runSetup(setup, getCommandOptions(context), context.step.kind === 'leg');
  if (failed) context.log(`${failed.command} failed:\n${truncateStart(failed.output, 2000)}`);
  return failed && toCheckResult(context, failed.command, failed);
}

const SETUP_RETRY_DELAY_MS = 5000;

/** Repeats a failed `setup` once, unless it timed out: one error of a package registry must not block the run. */
export async function runSetupWithRetry(
  context: StepContext,
  directory: Directory,
  setup?: string[],
): Promise<CheckResult | undefined> {
  const failure = await runSetup(context, directory, setup);
  if (!failure || failure.exitCode === null) return failure;
  await sleep(context.clock, SETUP_RETRY_DELAY_MS, context.signal);
  context.signal.throwIfAborted();
  return runSetup(context, directory, setup);
}

/** Runs `commands` sequentially, since they may share a database. A failed one is retried once if `shouldRetry` allows. */
export async function runChecks(
  context: StepContext,
  directory: Directory,
  commands: string[],
  shouldRetry: (command: string) => boolean = () => true,
): Promise<CheckResult[]> {
  const results: CheckResult[] = [];
  for (const command of commands) {
    context.setActivity(`Running ${command}`);
    const firstAttempt = await directory.run(command, getCommandOptions(context));
    const isRetried = firstAttempt.exitCode !== 0 && shouldRetry(command);
    const lastAttempt = isRetried ? await directory.run(command, getCommandOptions(context)) : firstAttempt;
    const passed = lastAttempt.exitCode === 0;
    context.log(passed ? `${command}: green` : `${command}: red\n${truncateStart(lastAttempt.output, 2000)}`);
    results.push({ ...toCheckResult(context, command, lastAttempt), ...(isRetried && passed && { flaky: true }) });
  }
  return results;
}

export async function measureTargets(
  context: StepContext,
  directory: Directory,
  targets: Target[],
): Promise<Array<Measurement & { missing: string | undefined }>> {
  const measurements = [];
  for (const target of targets) {
    if (!target.command) continue;
    context.setActivity(`Measuring target ${target.number}`);
    const result = await directory.run(target.command, getCommandOptions(context));
    const missing = findMissingExecutable(target.command, result.output);
    measurements.push({ ...evaluateTarget(target, missing ? { exitCode: null, lastLine: '' } : result), missing });
  }
  return measurements;
}

export function storeFilterResult(
  context: StepContext,
  { withheld, cleared }: FilterResult,
): { withheld: Withheld[]; cleared: string[] } {
  const stored = withheld.map(({ path, reason, patch }) => ({
    path,
    reason,
    ...(patch !== undefined && { patch: context.storeText('patches', 'patch', patch) }),
  }));
  return { withheld: stored, cleared };
}

export async function commitWork(
  context: StepContext,
  directory: Directory,
  message: CommitMessage,
): Promise<CommitResult> {
  const { state, host } = context;
  const result = await directory.commit({
    message: async (getDiffstat) => host.redact(typeof message === 'string' ? message : await message(getDiffstat)),
    protect: state.settings.protect,
    pending: state.task.paths.withheld.map(({ path }) => path),
  });
  await recordUncommitted(context, directory, { includeUpdates: true, isAfterCommit: true });
  return result;
}

/** Commits the files of an in-place `directory` as they are. `protect` binds agents, not the user. */
export async function commitUserEdits(directory: Directory): Promise<Position> {
  return (await directory.commit({ message: 'Edits made during verification', protect: [], pending: [] })).position;
}
