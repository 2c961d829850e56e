import type { Settings } from '../../settings/schema.ts';
import type { Clock } from '../../system/clock.ts';
import { ACTIONS_BOT, type Author } from './accounts.ts';
import type { AppToken } from './app.ts';
import { getDataOrUndefined } from './errors.ts';
import {
  type Fetch,
  type GitHubCredential,
  type RateLimitState,
  toRequestOptions,
  withAuthorization,
  withBuffering,
  withEtagCache,
  withRateLimit,
  withRetry,
  withTimeout,
} from './middleware.ts';
import { GitHub } from './octokit.ts';
import type { Api } from './schemas.ts';
import { createFallbackCredential, createRenewingCredential, createStaticCredential } from './tokens.ts';

/**
 * The GitHub API clients. Every GET is conditional, so an unchanged resource costs no rate limit. `getToken` is
 * for git.
 */
export interface Client extends GitHubCredential {
  /**
   * Uses the App token, `github-token` or the job token. Waits for short rate limits, and retries idempotent
   * requests.
   */
  api: Api;
  /** Like `api`, without retries or rate limit waits. For polls and board updates, which repeat anyway. */
  noRetryApi: Api;
  /** Like `api`, always with the job token. For dispatches and the other Actions endpoints. */
  jobTokenApi: Api;
  /** The rate limit state shared by `api` and `noRetryApi`. */
  rateLimitState: Readonly<RateLimitState>;
  /** Defined only with an App: returns its latest token. Throws `UsageError` if the App is misconfigured. */
  getAppToken: (() => Promise<AppToken>) | undefined;
  /** Fetches `url` without authentication. Returns `undefined` for an error status. */
  download(url: string): Promise<{ contentType: string; bytes: Uint8Array } | undefined>;
  /** Whether `author` is an account that Marathon posts as. */
  isMarathonAuthor(author: Author | null | undefined): Promise<boolean>;
}

export interface ClientOptions {
  context: { repo: { owner: string; repo: string }; apiUrl: string };
  settings: Pick<Settings, 'githubToken' | 'appId' | 'appPrivateKey'>;
  jobToken: string;
  fetch: Fetch;
  clock: Clock;
  warn(text: string): void;
  /** Called with each newly created token before its first use. */
  onSecret(secret: string): void;
}

export function createClient({ context, settings, jobToken, fetch, clock, warn, onSecret }: ClientOptions): Client {
  const baseFetch = withEtagCache(withBuffering(fetch, clock));
  function createApi(credential: GitHubCredential, rateLimitState: RateLimitState, waitsForRateLimit = true): Api {
    const send = withRateLimit(withAuthorization(baseFetch, credential), clock, rateLimitState, waitsForRateLimit);
    const request = toRequestOptions(waitsForRateLimit ? withRetry(send, clock) : send);
    return new GitHub({ baseUrl: context.apiUrl, userAgent: 'marathon', request });
  }

  const { appId, appPrivateKey, githubToken = jobToken } = settings;
  let appToken: AppToken | undefined;
  async function issueAppToken(id: string, privateKey: string): Promise<AppToken> {
    const { createAppToken } = await import('./app.ts');
    appToken = await createAppToken({ id, privateKey }, context.repo, (jwt) =>
      createApi(createStaticCredential(jwt), { blockedUntil: 0 }),
    );
    onSecret(appToken.token);
    return appToken;
  }
  const createToken = appId && appPrivateKey ? () => issueAppToken(appId, appPrivateKey) : undefined;
  const credential = createToken
    ? createRenewingCredential(createToken, jobToken, clock, warn)
    : createFallbackCredential(githubToken, jobToken, warn);
  const hasOtherToken = createToken !== undefined || githubToken !== jobToken;

  const rateLimitState: RateLimitState = { blockedUntil: 0 };
  const api = createApi(credential, rateLimitState);
  let user: { login: string | undefined } | undefined;
  return {
    ...credential,
    api,
    noRetryApi: createApi(credential, rateLimitState, false),
    jobTokenApi: hasOtherToken ? createApi(createStaticCredential(jobToken), { blockedUntil: 0 }) : api,
    rateLimitState,
    download: (url) =>
      withTimeout(clock, async (signal) => {
        const response = await fetch(url, { method: 'GET', headers: {}, signal });
        const bytes = new Uint8Array(await response.arrayBuffer());
        return response.ok ? { contentType: response.headers.get('content-type') ?? '', bytes } : undefined;
      }),
    getAppToken: createToken && (() => credential.getToken().then(() => appToken ?? createToken())),
    async isMarathonAuthor(author) {
      if (author?.login === ACTIONS_BOT) return true;
      if (!author || !hasOtherToken) return false;
      if (createToken) await credential.getToken();
      else user ??= { login: (await getDataOrUndefined(api.rest.users.getAuthenticated(), 403))?.login };
      // An installation token passed as `github-token` cannot query its own login.
      const login = (appToken ?? user)?.login;
      return login ? author.login === login : author.type === 'Bot';
    },
  };
}
