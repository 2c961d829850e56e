import type { CheckResult } from '../../run/journal/schemas.ts';
import { isHostLearningDue } from '../../run/network.ts';
import { getPhase } from '../../run/phase.ts';
import type { Directory } from '../../workspace/workspace.ts';
import { isUnchangedByAgents, withHostLearning } from '../network.ts';
import type { StepContext, StepResult } from '../step-context.ts';
import { enterMainWorktree, runChecks, runSetupWithRetry } from '../worktree-operations.ts';

/** Runs the user's checks only for the hosts that they contact. */
function runUserChecks(context: StepContext, directory: Directory): Promise<CheckResult[]> {
  return runChecks(context, directory, context.state.settings.check, () => false);
}

/** For a run that agents have worked on without learned hosts, such as one of journal format 1. */
async function learnHostsOnStartCommit(context: StepContext): Promise<void> {
  const { workspace, state } = context;
  await withHostLearning(context, async (learningContext) => {
    const runCommands = async (directory: Directory): Promise<CheckResult[]> => {
      const failedSetup = await runSetupWithRetry(learningContext, directory);
      return failedSetup ? [failedSetup] : runUserChecks(learningContext, directory);
    };
    return workspace.withTemporaryCopy(state.start.head, runCommands).catch((error: unknown) => {
      context.signal.throwIfAborted();
      // A force-push may have removed the commit.
      context.log(`No hosts were learned on the starting commit: ${error}`);
      return [];
    });
  });
}

export async function runSetupStep(context: StepContext): Promise<StepResult> {
  const { state } = context;
  const main = await enterMainWorktree(context);
  if (isHostLearningDue(state) && !isUnchangedByAgents(state)) await learnHostsOnStartCommit(context);
  if (state.stopping) return { type: 'step-aborted' };

  // The kickoff runs the checks anyway, and learns their hosts then.
  const isLeftToKickoff = getPhase(state) === 'kickoff' && state.settings.check.length > 0;
  const shouldRunChecks = isHostLearningDue(state) && !isLeftToKickoff;
  let failure: CheckResult | undefined;
  await withHostLearning(
    context,
    async (learningContext) => {
      failure = await runSetupWithRetry(learningContext, main);
      if (failure) return [failure];
      return shouldRunChecks ? runUserChecks(learningContext, main) : [];
    },
    () => !failure && !isLeftToKickoff,
  );
  return { type: 'setup-completed', failure };
}
