import type { Job } from './job.ts';

/**
 * Whether the workflow file starts a job for a review that requests changes. Auto-fix is off without that condition,
 * so a workflow that predates it never spends without a command.
 */
export async function hasAutoFixTrigger({ client, context: { repo, workflow } }: Job): Promise<boolean> {
  const file = { ...repo, path: `.github/workflows/${workflow.file}`, ref: workflow.sha };
  const { data } = await client.jobTokenApi.rest.repos.getContent({ ...file, mediaType: { format: 'raw' } });
  return /^[^#\n]*changes_requested/im.test(String(data));
}
