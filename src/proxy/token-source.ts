import { getErrorMessage, UsageError } from '../errors.ts';
import { createRedactor } from '../secrets/redact.ts';
import type { Clock } from '../system/clock.ts';

const MAX_RENEWAL_MARGIN_MS = 5 * 60_000;

/** A short-lived credential. */
export interface AccessToken {
  /** A bearer token, or the secret access key of `awsKey`. */
  value: string;
  /** Epoch milliseconds. */
  expiresAt: number;
  /** True if the login cannot issue a token that outlasts this one. */
  isFinal?: boolean;
  awsKey?: { accessKeyId: string; sessionToken?: string | undefined };
  /** The Google Cloud project that is charged for quota. */
  quotaProject?: string | undefined;
}

export interface TokenSourceOptions {
  clock: Clock;
  /** Receives the secrets of each new token before its first use. */
  onSecrets?: ((secrets: string[]) => void) | undefined;
}

/** Shares one token between all agents, and renews it before it expires. */
export class TokenSource {
  readonly #fetchToken: () => Promise<AccessToken>;
  readonly #options: TokenSourceOptions;
  readonly #secrets = new Set<string>();
  #redact = (text: string): string => text;
  #current: { token: AccessToken; renewAt: number } | undefined;
  #pendingRenewal: Promise<AccessToken> | undefined;

  /** `fetchToken` rejects with a `UsageError` that names the fix, or with any other error if a retry may succeed. */
  constructor(fetchToken: () => Promise<AccessToken>, options: TokenSourceOptions) {
    this.#fetchToken = fetchToken;
    this.#options = options;
  }

  async getToken(): Promise<AccessToken> {
    if (this.#current && this.#options.clock.now() < this.#current.renewAt) return this.#current.token;
    this.#pendingRenewal ??= this.#renewToken().finally(() => {
      this.#pendingRenewal = undefined;
    });
    return this.#pendingRenewal;
  }

  /** Discards `token`, which the upstream has rejected, unless it has been replaced already. */
  invalidateToken(token: AccessToken): void {
    if (this.#current?.token === token) this.#current = undefined;
  }

  /** Redacts every token issued so far. */
  redact(text: string): string {
    return this.#redact(text);
  }

  async #renewToken(): Promise<AccessToken> {
    const { clock, onSecrets } = this.#options;
    let token: AccessToken;
    try {
      token = await this.#fetchToken();
    } catch (error) {
      if (this.#current && clock.now() < this.#current.token.expiresAt) return this.#current.token;
      // A library's error object can hold the request's credentials, so only its redacted message is kept.
      const message = createRedactor([...this.#secrets])(getErrorMessage(error));
      throw error instanceof UsageError ? new UsageError(message) : new Error(message);
    }
    const newSecrets = [token.value, token.awsKey?.sessionToken]
      .filter((secret) => secret !== undefined)
      .filter((secret) => !this.#secrets.has(secret));
    for (const secret of newSecrets) this.#secrets.add(secret);
    this.#redact = createRedactor([...this.#secrets]);
    if (newSecrets.length > 0) onSecrets?.(newSecrets);
    const marginMs = Math.min(MAX_RENEWAL_MARGIN_MS, (token.expiresAt - clock.now()) / 2);
    this.#current = { token, renewAt: token.expiresAt - marginMs };
    return token;
  }
}
