// Runs the commands with which reviewers reproduce defects.

import { getTopOpenDefects } from '../gate/defects.ts';
import type { Finding } from '../gate/review.ts';
import type { CheckResult } from '../run/journal/schemas.ts';
import { isGated } from '../run/selectors.ts';
import type { StepContext } from './step-context.ts';
import { withCleanCopy } from './verification.ts';
import { runChecks } from './worktree-operations.ts';

/** Each command gets its own copy, because it may create or change files. Returns `undefined` if it is not allowed. */
export async function runDefectCommand(
  context: StepContext,
  commit: string,
  command: string,
): Promise<CheckResult | undefined> {
  if (!(await context.host.isCommandAllowed(command))) return undefined;
  const [result] = await withCleanCopy(context, commit, (copy) => runChecks(context, copy, [command], () => false));
  return result;
}

/** A timeout, and the shell's exit codes for a command that cannot run, do not show a defect. */
export const isDefectReproduced = (result: CheckResult | undefined): boolean =>
  typeof result?.exitCode === 'number' && ![0, 126, 127].includes(result.exitCode);

/** Returns `findings` with only those commands that fail on `commit`. */
export async function withVerifiedCommands(
  context: StepContext,
  commit: string,
  findings: Finding[],
): Promise<Finding[]> {
  const verifiedFindings: Finding[] = [];
  for (const finding of findings) {
    // The journal stores the redacted command, so that is the one to verify.
    const command = context.host.redact(finding.command ?? '').trim();
    const result = command ? await runDefectCommand(context, commit, command) : undefined;
    verifiedFindings.push({
      ...finding,
      command: isDefectReproduced(result) ? command : null,
    });
  }
  return verifiedFindings;
}

/** Runs the command of each open defect on `commit`. */
export async function runOpenDefectCommands(context: StepContext, commit: string): Promise<CheckResult[]> {
  const { state } = context;
  const defects = isGated(state) ? getTopOpenDefects(state.task.gate.defects) : [];
  const results: CheckResult[] = [];
  for (const command of new Set(defects.flatMap((defect) => defect.command ?? []))) {
    const result = await runDefectCommand(context, commit, command);
    if (result) results.push(result);
  }
  return results;
}
