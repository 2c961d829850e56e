import { getErrorMessage } from '../../errors.ts';
import type { Clock } from '../../system/clock.ts';
import type { AppToken } from './app.ts';
import type { GitHubCredential } from './middleware.ts';

const RENEWAL_MARGIN_MS = 5 * 60_000;
const RENEWAL_RETRY_DELAY_MS = 60_000;

export const createStaticCredential = (token: string): GitHubCredential => ({
  getToken: async () => token,
  reportRejection: () => false,
});

/** Uses `initialToken` (`github-token`) until GitHub rejects it, then falls back to `jobToken`. */
export function createFallbackCredential(
  initialToken: string,
  jobToken: string,
  warn: (text: string) => void,
): GitHubCredential {
  let currentToken = initialToken;
  return {
    getToken: async () => currentToken,
    reportRejection(token) {
      if (token === jobToken) return false;
      if (currentToken !== jobToken)
        warn("`github-token` has expired or is not valid. Going on with the job's own token.");
      currentToken = jobToken;
      return true;
    },
  };
}

/** Uses an App token and renews it before expiry. Falls back to `jobToken` while `createToken` fails. */
export function createRenewingCredential(
  createToken: () => Promise<AppToken>,
  jobToken: string,
  clock: Clock,
  warn: (text: string) => void,
): GitHubCredential {
  let currentToken = jobToken;
  let renewAt = Number.NEGATIVE_INFINITY;
  let pendingRenewal: Promise<void> | undefined;
  async function renewToken(): Promise<void> {
    try {
      const { token, expiresAt } = await createToken();
      currentToken = token;
      renewAt = expiresAt - Math.min(RENEWAL_MARGIN_MS, (expiresAt - clock.now()) / 2);
    } catch (error) {
      warn(`No token for the App, so the job's own is used for now. ${getErrorMessage(error)}`);
      currentToken = jobToken;
      renewAt = clock.now() + RENEWAL_RETRY_DELAY_MS;
    }
    pendingRenewal = undefined;
  }
  return {
    async getToken() {
      if (clock.now() >= renewAt) pendingRenewal ??= renewToken();
      await pendingRenewal;
      return currentToken;
    },
    reportRejection(token) {
      if (token === jobToken) return false;
      if (token === currentToken) renewAt = Number.NEGATIVE_INFINITY;
      return true;
    },
  };
}
