import type { Identity } from '../../git/commit-message.ts';
import type { Environment } from '../../process/launcher.ts';
import type { Job } from '../actions/job.ts';
import { ACTIONS_BOT } from '../api/accounts.ts';
import { getDataOrUndefined } from '../api/errors.ts';

const createNoReplyIdentity = (login: string, id?: number): Identity => ({
  name: login,
  email: `${id === undefined ? '' : `${id}+`}${login}@users.noreply.github.com`,
});
export const ACTIONS_IDENTITY = createNoReplyIdentity(ACTIONS_BOT, 41898282);

/**
 * Returns the committer identity. GitHub verifies a signature only if the committer email belongs to the key's
 * owner.
 */
export async function getCommitterIdentity({
  environment,
  settings,
  client,
}: Job & { environment: Environment }): Promise<Identity> {
  const { GIT_COMMITTER_EMAIL: email, GIT_COMMITTER_NAME: name } = environment;
  if (email) return { name: name || 'Marathon', email };
  const app = await client.getAppToken?.().catch(() => undefined);
  if (app) return createNoReplyIdentity(app.login);
  const needsTokenOwner = settings.signingKey && client.api !== client.jobTokenApi;
  const owner = needsTokenOwner && (await getDataOrUndefined(client.api.rest.users.getAuthenticated(), 403));
  return owner ? createNoReplyIdentity(owner.login, Number(owner.id)) : ACTIONS_IDENTITY;
}
