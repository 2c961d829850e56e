import type { Job } from '../actions/job.ts';
import type { Author } from '../api/accounts.ts';
import { getDataOrUndefined } from '../api/errors.ts';
import type { Api } from '../api/schemas.ts';

const normalizeBotName = (login: string): string => login.toLowerCase().replace(/^@|\[bot\]$/g, '');

/** Whether `author` may issue commands: a user with write permission, or a bot listed in `allowed-bots`. */
export async function isAuthorized(
  { context, settings }: Pick<Job, 'context' | 'settings'>,
  api: Api,
  author: Author | null | undefined,
): Promise<boolean> {
  if (!author) return false;
  if (author.type === 'Bot')
    return (settings.allowedBots ?? []).map(normalizeBotName).includes(normalizeBotName(author.login));
  const request = api.rest.repos.getCollaboratorPermissionLevel({ ...context.repo, username: author.login });
  const permission = (await getDataOrUndefined(request, 404))?.permission;
  return permission === 'write' || permission === 'admin';
}
