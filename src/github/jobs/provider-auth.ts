import { UsageError } from '../../errors.ts';
import { CLOUDS, type Cloud, type Provider } from '../../models/catalog.ts';
import { listSettings } from '../../settings/read-settings.ts';
import type { Access } from '../../settings/run-settings.ts';
import type { Settings } from '../../settings/schema.ts';
import type { ActionJob } from '../actions/job.ts';

const REQUIRED_FEDERATION_KEYS: Record<Provider, Array<keyof Settings>> = {
  anthropic: ['anthropicFederationRuleId', 'anthropicOrganizationId'],
  openai: ['openaiIdentityProviderId', 'openaiServiceAccountId'],
};

export const getCloud = ({ provider }: Settings): Cloud | undefined => CLOUDS.find((cloud) => cloud === provider);

/** Lists the providers that have federation ids and no other credential. Throws `UsageError` if a required id is missing. */
export function listFederatedProviders(settings: Settings): Provider[] {
  const otherCredentials = {
    anthropic: getCloud(settings) ?? settings.anthropicApiKey ?? settings.anthropicAuthToken,
    openai: settings.openaiApiKey,
  };
  return (['anthropic', 'openai'] as const).filter((provider) => {
    const inputs = listSettings('action').filter(({ key }) => REQUIRED_FEDERATION_KEYS[provider].includes(key));
    const [missingInput, ...otherMissingInputs] = inputs.filter(({ key }) => !settings[key]);
    if (otherCredentials[provider] || otherMissingInputs.length > 0) return false;
    if (!missingInput) return true;
    const names = inputs.map(({ name }) => `\`${name}\``).join(' and ');
    throw new UsageError(`\`${missingInput.name}\` is empty. Federation needs both ${names}.`);
  });
}

/** Throws `UsageError` if `settings` use federation and the job cannot request an OIDC token. */
export function requireIdentityToken({ settings, environment }: Pick<ActionJob, 'settings' | 'environment'>): void {
  if (environment.ACTIONS_ID_TOKEN_REQUEST_URL || listFederatedProviders(settings).length === 0) return;
  throw new UsageError("Federation needs GitHub's OIDC token. Add `id-token: write` to the workflow's `permissions`.");
}

function getAnthropicAccess(settings: Settings): Access['anthropic'] {
  if (getCloud(settings) ?? settings.anthropicApiKey ?? settings.anthropicAuthToken) return 'key';
  return settings.claudeOauthToken ? 'subscription' : undefined;
}

/** Returns the kind of credential that `settings` holds for each provider. Throws `UsageError` if it holds none. */
export function getProviderAccess(settings: Settings): Access {
  const access: Access = {
    anthropic: getAnthropicAccess(settings),
    openai: settings.openaiApiKey ? 'key' : undefined,
  };
  for (const provider of listFederatedProviders(settings)) access[provider] = 'key';
  if (access.anthropic ?? access.openai) return access;
  throw new UsageError(
    [
      'Marathon has no API key for a model.',
      '',
      '1. Add the secret `ANTHROPIC_API_KEY` under Settings → Secrets and variables → Actions.',
      "2. Pass it to Marathon's step: `anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}`.",
      '',
      "`claude-oauth-token` (from `claude setup-token`) and `openai-api-key` work too, and docs/keyless.md in Marathon's repository shows how to store no API key.",
    ].join('\n'),
  );
}
