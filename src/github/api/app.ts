import { createAppAuth } from '@octokit/auth-app';
import { UsageError } from '../../errors.ts';
import { getHttpStatus } from './errors.ts';
import type { Api } from './schemas.ts';

export interface AppToken {
  token: string;
  expiresAt: number;
  login: string;
  permissions: Record<string, string | undefined>;
}

/** Creates an installation token scoped to `repo`. */
export async function createAppToken(
  app: { id: string; privateKey: string },
  repo: { owner: string; repo: string },
  createApi: (token: string) => Api,
): Promise<AppToken> {
  const appAuth = await createAppAuth({ appId: app.id, privateKey: app.privateKey })({ type: 'app' }).catch(() => {
    throw new UsageError('`app-private-key` is not a private key. Store the whole `.pem` file in the secret.');
  });
  const { apps } = createApi(appAuth.token).rest;
  try {
    const { data: installation } = await apps.getRepoInstallation(repo);
    const { data } = await apps.createInstallationAccessToken({
      installation_id: installation.id,
      repositories: [repo.repo],
    });
    return {
      token: data.token,
      expiresAt: Date.parse(data.expires_at),
      login: `${installation.app_slug}[bot]`,
      permissions: { ...data.permissions },
    };
  } catch (error) {
    if (getHttpStatus(error) === 401) {
      throw new UsageError('GitHub refused `app-id` with `app-private-key`. Check that both belong to the same App.');
    }
    if (getHttpStatus(error) !== 404) throw error;
    throw new UsageError("The App is not installed on this repository. Install it from the App's settings page.");
  }
}
