import type { Job } from '../actions/job.ts';
import type { Author } from '../api/accounts.ts';
import { fetchAllPages } from '../api/pagination.ts';

/** Returns the latest event named `name` in the history of the issue or pull request `number`. */
export async function findLastIssueEvent(
  { client, context }: Job,
  number: number,
  name: 'closed' | 'renamed',
): Promise<{ actor?: Author | null; created_at: string } | undefined> {
  const events = await fetchAllPages((page) =>
    client.api.rest.issues.listEvents({ ...context.repo, issue_number: number, ...page }),
  );
  return events.findLast(({ event }) => event === name);
}
