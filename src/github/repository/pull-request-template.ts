import type { Job } from '../actions/job.ts';
import { getDataOrUndefined } from '../api/errors.ts';

/** In GitHub's lookup order. */
const TEMPLATE_DIRECTORIES = ['.github', '', 'docs'];

export async function readPullRequestTemplate({ client, context }: Job, ref: string): Promise<string | undefined> {
  const { getContent } = client.api.rest.repos;
  for (const path of TEMPLATE_DIRECTORIES) {
    const listing = await getDataOrUndefined(getContent({ ...context.repo, path, ref }), 404);
    const file =
      Array.isArray(listing) && listing.find(({ name }) => /^pull_request_template(\.md|\.txt)$/i.test(name));
    if (file)
      return String((await getContent({ ...context.repo, path: file.path, ref, mediaType: { format: 'raw' } })).data);
  }
  return undefined;
}
