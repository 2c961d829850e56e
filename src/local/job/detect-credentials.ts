import { existsSync } from 'node:fs';
import type { Account, DetectedAccounts } from '../../agents/account.ts';
import { AGENT_CLIS } from '../../agents/clis.ts';
import { UsageError } from '../../errors.ts';
import type { Provider } from '../../models/catalog.ts';
import { findExecutable } from '../../process/find-executable.ts';
import type { Environment } from '../../process/launcher.ts';
import type { TokenSource } from '../../proxy/token-source.ts';
import type { Settings } from '../../settings/schema.ts';
import type { Probe } from './probe.ts';

/** An agent CLI's executable and accounts, as detected on this machine. */
export interface DetectedCli extends DetectedAccounts {
  provider: Provider;
  executable: string | undefined;
}

export const listTokenSources = (clis: readonly DetectedCli[]): TokenSource[] =>
  clis.flatMap(({ accounts }) => accounts).flatMap(({ credential }) => credential.credentials?.tokenSource ?? []);

function detectEndpointAccounts({ MARATHON_API_BASE_URL: baseUrl, MARATHON_API_KEY: apiKey }: Environment): Account[] {
  if (!baseUrl && !apiKey) return [];
  if (!baseUrl || !apiKey) throw new UsageError('Set both MARATHON_API_BASE_URL and MARATHON_API_KEY, or neither.');
  if (!/^https?:\/\//i.test(baseUrl) || !URL.canParse(baseUrl)) {
    throw new UsageError('MARATHON_API_BASE_URL must be an address that starts with https://.');
  }
  return [
    { name: 'MARATHON_API_KEY', billing: 'key', credential: { baseUrl, credentials: { apiKey: apiKey.trim() } } },
  ];
}

function resolveExecutable(
  name: 'claude' | 'codex',
  configuredPath: string | undefined,
  env: Environment,
): string | undefined {
  const isPath = configuredPath && /[\\/]/.test(configuredPath);
  const executable = isPath
    ? existsSync(configuredPath) && configuredPath
    : findExecutable(configuredPath ?? name, env);
  if (!executable && configuredPath)
    throw new UsageError(`${name}-path cannot be "${configuredPath}": there is no such program.`);
  return executable || undefined;
}

/** Detects both CLIs and their accounts. Without `probe` it spawns no process, and may miss a keychain credential. */
export async function detectClis(
  env: Environment,
  settings: Settings,
  probe?: Probe,
): Promise<[claude: DetectedCli, codex: DetectedCli]> {
  async function detectCli(provider: Provider): Promise<DetectedCli> {
    const { name, detectAccounts } = AGENT_CLIS[provider];
    const executable = resolveExecutable(name, settings[`${name}Path`], env);
    if (!executable) return { provider, executable, accounts: [] };
    const runCli = probe && ((args: string[]) => probe(executable, args));
    return { provider, executable, ...(await detectAccounts({ env, runCli })) };
  }
  const endpointAccounts = detectEndpointAccounts(env);
  const [claude, codex] = await Promise.all([detectCli('anthropic'), detectCli('openai')]);
  return [claude, codex.executable ? { ...codex, accounts: [...endpointAccounts, ...codex.accounts] } : codex];
}
