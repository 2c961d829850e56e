// Stop reasons specific to the GitHub host, each with its fix.

import type { Stop } from '../../run/journal/schemas.ts';
import { LIMITS } from '../../run/limits.ts';
import { createBlockedStop } from '../../run/scheduler/stop-rules.ts';
import type { State } from '../../run/state.ts';
import { formatRecoveryInstructions } from './layout.ts';

const formatBranchName = ({ start }: State): string => `\`${start.github?.branch}\``;

/** Appends instructions for recovering unpushed work to `stop.detail`. */
const withRecoveryInstructions = (state: State, stop: Stop): Stop => ({
  ...stop,
  detail: `${stop.detail}\n\n${formatRecoveryInstructions(state.start.run, state.pullRequest)}`,
});

export const createClosedStop = (state: State, isMerged: boolean): Stop =>
  withRecoveryInstructions(state, {
    status: 'stopped',
    cause: 'closed',
    detail: `The pull request was ${isMerged ? 'merged' : 'closed'}.`,
  });

export const createBranchDeletedStop = (state: State): Stop =>
  withRecoveryInstructions(state, {
    status: 'stopped',
    cause: 'closed',
    detail: `The branch ${formatBranchName(state)} was deleted, and Marathon does not bring it back.`,
  });

export const createRuleViolationStop = (state: State, rules: string): Stop =>
  withRecoveryInstructions(
    state,
    createBlockedStop(
      'branch',
      `A rule of the repository refused the push to ${formatBranchName(state)}: ${rules}\n\nLeave this branch out of the rule under Settings > Rules, or let Marathon's App bypass it. For signed commits, set \`signing-key\`.`,
    ),
  );

export const createPushRejectedStop = (state: State, errorMessage: string): Stop =>
  withRecoveryInstructions(
    state,
    createBlockedStop('branch', `GitHub keeps refusing the push to ${formatBranchName(state)}: ${errorMessage}`),
  );

const formatMergeRequest = (state: State, workflowPath: string): string =>
  `The base branch has to be merged into ${formatBranchName(state)}, and both changed \`${workflowPath}\`. GitHub does not let Marathon's token push that merge. Merge the base branch yourself and push it, then continue.`;

/** For a merge that has not begun. The head can still be pushed, so the cause is not `branch`. */
export const createWorkflowConflictStop = (state: State, workflowPath: string): Stop =>
  createBlockedStop('host', formatMergeRequest(state, workflowPath));

export const createUnpushableMergeStop = (state: State, workflowPath: string): Stop =>
  withRecoveryInstructions(state, createBlockedStop('branch', formatMergeRequest(state, workflowPath)));

export const createNonFastForwardStop = (state: State): Stop =>
  withRecoveryInstructions(
    state,
    createBlockedStop(
      'branch',
      `The work does not build on the tip of ${formatBranchName(state)}, and Marathon never forces a push.`,
    ),
  );

export const createDefaultBranchStop = (state: State): Stop =>
  createBlockedStop(
    'branch',
    `${formatBranchName(state)} is the default branch, and Marathon never pushes to that. Start a new run.`,
  );

export const createMissingHistoryStop = (state: State): Stop =>
  createBlockedStop(
    'branch',
    `GitHub no longer has the commits that the unfinished work builds on, after a force-push to ${formatBranchName(state)}. Push them to any branch, or close the pull request and start a new run.`,
  );

export const createCancelledStop = (url: string | undefined): Stop => ({
  status: 'stopped',
  cause: 'cancelled',
  detail: 'The job was cancelled.',
  ...(url ? { links: [url] } : {}),
});

export const createJobLimitStop = (): Stop =>
  createBlockedStop('size', `The run has reached its limit of ${LIMITS.jobs} jobs. Start a new run.`);
