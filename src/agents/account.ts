import type { Environment } from '../process/launcher.ts';
import type { Credential } from './agent-pool-options.ts';

/** A sign-in or API key that a CLI has on the user's machine. */
export interface Account {
  /** Display name, such as "a Claude subscription". */
  name: string;
  billing: 'key' | 'subscription';
  credential: Credential;
}

export interface AccountQuery {
  env: Environment;
  /** Runs the CLI, which alone can read the system keychain. Undefined if no process may be spawned. */
  runCli?: ((args: string[]) => Promise<{ ok: boolean; stdout: string; stderr: string } | undefined>) | undefined;
}

export interface DetectedAccounts {
  /** In failover order. */
  accounts: Account[];
  /** Set if `accounts` is empty because the CLI's requests cannot be metered. */
  refusal?: { reason: string; fix: string };
}
