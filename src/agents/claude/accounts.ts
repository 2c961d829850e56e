import { join } from 'node:path';
import { parse } from 'jsonc-parser';
import { UPSTREAMS } from '../../proxy/upstreams/index.ts';
import { systemClock } from '../../system/clock.ts';
import { readBytesIfExists } from '../../system/text-file.ts';
import type { Account, AccountQuery, DetectedAccounts } from '../account.ts';
import { getClaudeConfigDirectory } from '../config-directories.ts';
import { detectCloudEndpoint, findEnabledCloud, findUnmeteredRouteVariable } from './cloud-modes.ts';
import { readClaudeSettings } from './user-settings.ts';

const METERED_ROUTE_FIX =
  "use an Anthropic sign-in, or set CLAUDE_CODE_USE_BEDROCK, CLAUDE_CODE_USE_VERTEX or CLAUDE_CODE_USE_FOUNDRY in your environment or in Claude Code's user settings";

const refuseRoute = (route: string, fix: string): DetectedAccounts => ({
  accounts: [],
  refusal: { reason: `uses ${route}, whose spend Marathon cannot meter`, fix },
});

export async function detectClaudeAccounts({ env: processEnv, runCli }: AccountQuery): Promise<DetectedAccounts> {
  const settings = readClaudeSettings(processEnv);
  const env = { ...processEnv, ...settings.env };
  const unmeteredVariable = findUnmeteredRouteVariable(env);
  if (unmeteredVariable) return refuseRoute(unmeteredVariable, `unset it, and ${METERED_ROUTE_FIX}`);
  const cloud = findEnabledCloud(env);
  if (cloud) {
    const credential = await detectCloudEndpoint(cloud, {
      env,
      clock: systemClock,
      awsCredentialCommand: settings.awsCredentialExport,
      configuredModels: [settings.model ?? [], Object.values(settings.modelOverrides)].flat(),
    });
    return { accounts: [{ name: UPSTREAMS[cloud].title, billing: 'key', credential }] };
  }

  const credential = { baseUrl: env.ANTHROPIC_BASE_URL || undefined };
  const apiKeyAccount: Account = { name: 'an Anthropic API key', billing: 'key', credential };
  const subscription: Account = { name: 'a Claude subscription', billing: 'subscription', credential };
  if (env.ANTHROPIC_API_KEY || env.ANTHROPIC_AUTH_TOKEN || settings.apiKeyHelper) return { accounts: [apiKeyAccount] };
  if (env.CLAUDE_CODE_OAUTH_TOKEN) return { accounts: [subscription] };
  if (!runCli) {
    const storedText = readBytesIfExists(join(getClaudeConfigDirectory(processEnv), '.credentials.json'))?.toString();
    return { accounts: parse(storedText ?? '')?.claudeAiOauth ? [subscription] : [] };
  }
  const status = parse((await runCli(['auth', 'status']))?.stdout ?? '');
  if (!status?.loggedIn) return { accounts: [] };
  if (status.apiProvider !== 'firstParty') return refuseRoute(`the provider ${status.apiProvider}`, METERED_ROUTE_FIX);
  return { accounts: [status.authMethod === 'claude.ai' && !status.apiKeySource ? subscription : apiKeyAccount] };
}
