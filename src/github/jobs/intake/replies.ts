import { UsageError } from '../../../errors.ts';
import { renderNotice } from '../../../views/posts.ts';
import type { Job } from '../../actions/job.ts';
import { CommentStore } from '../../display/comment-store.ts';
import { formatErrorForUser } from '../error-messages.ts';
import type { IntakeRequest } from './request.ts';

type ReplyTarget = Pick<IntakeRequest, 'id' | 'at'> & { thread: { number: number } };

/** Posts at most one comment for `key`, even if the job is re-run. */
export async function postOnce(
  job: Job,
  { at, thread }: Omit<ReplyTarget, 'id'>,
  run: string,
  key: string,
  render: (run: string, key: string) => string,
): Promise<void> {
  await new CommentStore(job, run, { ids: {}, at }).post(thread.number, key, render(run, key));
}

/** Logs `text` and posts it as the reply to a `request` that no run handles. */
export async function postNotice(job: Job, request: ReplyTarget, text: string): Promise<void> {
  const thread = String(request.thread.number);
  job.log.info(text);
  await postOnce(job, request, thread, `notice-${request.id}`, (run, key) => renderNotice(run, key, text));
}

/** Fails the job, and tries to post the reason on the request's thread. */
export async function reportFailure(job: Job, request: ReplyTarget, error: unknown): Promise<void> {
  const text = formatErrorForUser(job, error);
  job.log.fail(text);
  await postNotice({ ...job, log: { ...job.log, info() {} } }, request, text).catch((postError) =>
    job.log.fail(`That could not be said on the thread. ${formatErrorForUser(job, postError)}`),
  );
}

/** Reports that the workflow's settings became invalid while `run` was active. */
export function reportInvalidRelaySettings(job: Job, run: string, validationError: UsageError): Promise<void> {
  const request = { id: `workflow-${job.context.workflow.sha}`, at: 0, thread: { number: Number.parseInt(run, 10) } };
  const text = `${validationError.message}\n\nThe run waits. Fix the workflow, then comment \`/marathon continue\`.`;
  return reportFailure(job, request, new UsageError(text));
}
