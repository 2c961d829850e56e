import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'jsonc-parser';
import { CHATGPT_BASE_URL } from '../../proxy/endpoint.ts';
import { readBytesIfExists } from '../../system/text-file.ts';
import type { Account, AccountQuery, DetectedAccounts } from '../account.ts';
import type { Credential } from '../agent-pool-options.ts';
import { getCodexConfigDirectory } from '../config-directories.ts';
import { readTomlConfig } from '../project-config.ts';

export async function detectCodexAccounts({ env, runCli }: AccountQuery): Promise<DetectedAccounts> {
  const configDirectory = getCodexConfigDirectory(env);
  const configPath = join(configDirectory, 'config.toml');
  const { openai_base_url: configuredUrl } = readTomlConfig(configPath, configPath);
  const baseUrl = (typeof configuredUrl === 'string' && configuredUrl) || env.OPENAI_BASE_URL || undefined;
  const chatGpt: Account = {
    name: 'a ChatGPT sign-in',
    billing: 'subscription',
    credential: { baseUrl: baseUrl ?? CHATGPT_BASE_URL },
  };
  const createApiKeyAccount = (credential: Credential): Account => ({
    name: 'an OpenAI API key',
    billing: 'key',
    credential,
  });

  const storedAuth = parse(readBytesIfExists(join(configDirectory, 'auth.json'))?.toString() ?? '');
  if (storedAuth?.tokens && storedAuth.auth_mode !== 'apikey') return { accounts: [chatGpt] };
  if (storedAuth?.OPENAI_API_KEY) return { accounts: [createApiKeyAccount({ baseUrl })] };
  const apiKey = env.CODEX_API_KEY || env.OPENAI_API_KEY;
  if (apiKey) return { accounts: [createApiKeyAccount({ baseUrl, credentials: { apiKey } })] };
  const status = existsSync(configDirectory) ? await runCli?.(['login', 'status']) : undefined;
  if (!status?.ok) return { accounts: [] };
  return { accounts: [/ChatGPT/.test(status.stdout + status.stderr) ? chatGpt : createApiKeyAccount({ baseUrl })] };
}
