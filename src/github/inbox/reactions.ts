import { getErrorMessage } from '../../errors.ts';
import type { Job } from '../actions/job.ts';

export type ReactionTarget =
  { comment: number } | { reviewComment: number } | { issue: number } | { reviewNode: string };

// The REST API does not support reactions on reviews.
const ADD_REACTION_MUTATION =
  'mutation($id: ID!) { addReaction(input: { subjectId: $id, content: EYES }) { clientMutationId } }';

function sendReaction({ client: { noRetryApi }, context }: Job, target: ReactionTarget): Promise<unknown> {
  const reaction = { ...context.repo, content: 'eyes' } as const;
  const { reactions } = noRetryApi.rest;
  if ('reviewNode' in target) return noRetryApi.graphql(ADD_REACTION_MUTATION, { id: target.reviewNode });
  if ('issue' in target) return reactions.createForIssue({ ...reaction, issue_number: target.issue });
  if ('comment' in target) return reactions.createForIssueComment({ ...reaction, comment_id: target.comment });
  return reactions.createForPullRequestReviewComment({ ...reaction, comment_id: target.reviewComment });
}

/** Acknowledges a command with an `eyes` reaction. Idempotent; a failure is only logged. */
export async function addReaction(job: Job, target: ReactionTarget): Promise<void> {
  await sendReaction(job, target).catch((error) =>
    job.log.info(`No reaction could be added: ${getErrorMessage(error)}`),
  );
}
