// Selects and prepares the directories in which evidence is gathered.

import type { CheckResult } from '../run/journal/schemas.ts';
import { getChecks, isFailed } from '../run/selectors.ts';
import { type Directory, MAIN_WORKTREE, type VerificationCheckout } from '../workspace/workspace.ts';
import type { StepContext } from './step-context.ts';
import { runChecks, runSetup, runSetupWithRetry, toCheckResult } from './worktree-operations.ts';

interface CheckTarget {
  commit: string;
  /** The worktree whose work is checked. The checks run there if the workspace has no verification checkout. */
  worktreeName?: string;
  /** Defaults to true. See `CheckoutRequest`. */
  isExact?: boolean;
  /** Overrides `state.installCommand`; `null` for none. */
  installCommand?: string | null | undefined;
}

export interface PreparedDirectory {
  directory: Directory;
  failedSetup: CheckResult | undefined;
  /** Undefined if the workspace has no verification checkout. */
  checkout: VerificationCheckout | undefined;
}

/** Whether dependencies reach the checks only through an install command that an agent names. */
export const needsInstallCommand = ({ workspace, state }: StepContext): boolean =>
  workspace.withVerificationCheckout !== undefined && state.settings.setup.length === 0;

function getSetupCommands({ state }: StepContext, installCommand = state.installCommand): string[] {
  return state.settings.setup.length === 0 && installCommand ? [installCommand] : state.settings.setup;
}

/** Fails `command` if it changed a tracked file, since the checks would then not test the commit. */
async function checkInstallCommand(
  context: StepContext,
  checkout: VerificationCheckout,
  command: string,
): Promise<CheckResult | undefined> {
  const modifiedFiles = await checkout.listModifiedFiles();
  if (modifiedFiles.length === 0) return undefined;
  const output = `The install command may change no tracked file, but it changed: ${modifiedFiles.slice(0, 20).join(', ')}. Commit these changes, or name a command that makes none.`;
  return toCheckResult(context, command, { exitCode: 1, output, lastLine: '', ms: 0 });
}

/** Calls `use` with the directory for the checks on `target.commit`, after `setup` has run there. */
export async function withCheckDirectory<T>(
  context: StepContext,
  { commit, worktreeName = MAIN_WORKTREE, isExact = true, installCommand }: CheckTarget,
  use: (prepared: PreparedDirectory) => Promise<T>,
): Promise<T> {
  const { workspace } = context;
  if (!workspace.withVerificationCheckout) {
    const directory = await workspace.enter(worktreeName, { commit });
    return use({ directory, failedSetup: await runSetup(context, directory), checkout: undefined });
  }
  const setup = getSetupCommands(context, installCommand);
  return workspace.withVerificationCheckout({ commit, setup, isExact }, async (checkout) => {
    const { directory } = checkout;
    let failedSetup = await runSetupWithRetry(context, directory, setup);
    if (needsInstallCommand(context) && setup[0])
      failedSetup ??= await checkInstallCommand(context, checkout, setup[0]);
    return use({ directory, failedSetup, checkout });
  });
}

/**
 * Calls `use` with a temporary copy of `commit`, made from the verification checkout if there is one. The copy's HEAD is
 * `copyCommit`, which must have the same tree.
 */
export async function withCleanCopy<T>(
  context: StepContext,
  commit: string,
  use: (directory: Directory, failedSetup: CheckResult | undefined) => Promise<T>,
  copyCommit = commit,
): Promise<T> {
  const { workspace } = context;
  const copy =
    workspace.withVerificationCheckout &&
    (await withCheckDirectory(context, { commit }, async ({ checkout }) => checkout?.createCopy(copyCommit)));
  if (!copy)
    return workspace.withTemporaryCopy(copyCommit, async (directory) =>
      use(directory, await runSetup(context, directory)),
    );
  try {
    // `setup` runs again only if some of its output was too large to copy.
    return await use(copy.directory, await runSetup(context, copy.directory, getSetupCommands(context)));
  } finally {
    await copy.remove();
  }
}

/** Runs `setup` and `commands` on any `commit`, without changing a worktree. A failed command is not retried by default. */
export function checkCommit(
  context: StepContext,
  commit: string,
  commands: string[] = getChecks(context.state),
  shouldRetry: (command: string) => boolean = () => false,
): Promise<{ failedSetup: CheckResult | undefined; results: CheckResult[] }> {
  const runCommands = async (directory: Directory, failedSetup: CheckResult | undefined) => ({
    failedSetup,
    results: failedSetup ? [] : await runChecks(context, directory, commands, shouldRetry),
  });
  if (!context.workspace.withVerificationCheckout) return withCleanCopy(context, commit, runCommands);
  return withCheckDirectory(context, { commit }, ({ directory, failedSetup }) => runCommands(directory, failedSetup));
}

/** Runs the checks unless `setup` failed. Each failed result lists the paths that only `worktreeName` has. */
export async function runPreparedChecks(
  context: StepContext,
  { directory, failedSetup, checkout }: PreparedDirectory,
  worktreeName: string,
  shouldRetry?: (command: string) => boolean,
): Promise<CheckResult[]> {
  const results = failedSetup
    ? [failedSetup]
    : await runChecks(context, directory, getChecks(context.state), shouldRetry);
  const workerOnlyPaths = results.some(isFailed) ? await checkout?.listWorkerOnlyPaths(worktreeName) : undefined;
  if (!workerOnlyPaths?.length) return results;
  return results.map((result) => (isFailed(result) ? { ...result, workerOnlyPaths } : result));
}
