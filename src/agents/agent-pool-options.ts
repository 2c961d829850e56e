import type { Provider } from '../models/catalog.ts';
import type { Environment, Launcher } from '../process/launcher.ts';
import type { Endpoint } from '../proxy/endpoint.ts';
import type { UpstreamId } from '../proxy/upstreams/index.ts';
import type { Settings } from '../settings/schema.ts';
import type { Clock } from '../system/clock.ts';

/**
 * The upstream URL and credentials for a CLI's requests. Without `credentials`, the CLI's own are forwarded.
 * `upstream` defaults to the provider's own API.
 */
export type Credential = Endpoint & { upstream?: UpstreamId };

/** Resolves the path of the CLI for `provider`. On rejection, the error message names the fix. */
export type ExecutableResolver = (provider: Provider) => Promise<string>;

export interface AgentPoolOptions {
  launcher: Launcher;
  clock: Clock;
  /** Marathon's environment, read for the HTTP proxy variables. */
  environment: Environment;
  settings: Pick<
    Settings,
    'permissionMode' | 'allowedTools' | 'mcpConfig' | 'modelMap' | 'planShare' | 'checkMinutes' | 'idleMinutes'
  >;
  /** `allow-all` relies on `launcher` for isolation. `restricted` leaves each CLI's own permissions in force. */
  toolPolicy: 'allow-all' | 'restricted';
  resolveExecutable: ExecutableResolver;
  /** Each provider's credentials, in failover order. */
  credentialsByProvider: Partial<Record<Provider, Credential[]>>;
  /** An empty directory outside the work tree, used only by the pool. */
  privateDirectory: string;
  /**
   * On a runner, a directory with the base commit's `listConfigPaths`: agents get private home directories with that
   * config. If undefined, agents use the user's CLI settings.
   */
  baseConfigDirectory?: string | undefined;
}
