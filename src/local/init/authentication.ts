// The ways in which a generated workflow can authenticate to a model.

interface Authentication {
  /** The inputs of Marathon's step. */
  inputs: Record<string, string>;
  env?: Record<string, string>;
  /** A login step that precedes Marathon's. */
  login?: { uses: string; with: Record<string, string> };
  /** For a keyless method: what the user must configure at the vendor. */
  trustInstruction?: string;
  secretHint?: string;
}

const toSecret = (name: string): string => `\${{ secrets.${name} }}`;
const toVariable = (name: string): string => `\${{ vars.${name} }}`;
const toVariables = (...names: string[]): Record<string, string> =>
  Object.fromEntries(names.map((name) => [name, toVariable(name)]));

/** By the value of `init --key`. */
const AUTHENTICATIONS = {
  'anthropic-api-key': { inputs: { 'anthropic-api-key': toSecret('ANTHROPIC_API_KEY') } },
  'claude-oauth-token': {
    inputs: { 'claude-oauth-token': toSecret('CLAUDE_CODE_OAUTH_TOKEN') },
    secretHint: ' (get a token with "claude setup-token")',
  },
  'openai-api-key': { inputs: { 'openai-api-key': toSecret('OPENAI_API_KEY') } },
  'anthropic-federation': {
    inputs: {
      'anthropic-federation-rule-id': toVariable('ANTHROPIC_FEDERATION_RULE_ID'),
      'anthropic-organization-id': toVariable('ANTHROPIC_ORGANIZATION_ID'),
      'anthropic-service-account-id': toVariable('ANTHROPIC_SERVICE_ACCOUNT_ID'),
    },
    trustInstruction: 'In the Claude Console, add a federation rule that trusts this repository.',
  },
  'openai-federation': {
    inputs: {
      'openai-identity-provider-id': toVariable('OPENAI_IDENTITY_PROVIDER_ID'),
      'openai-service-account-id': toVariable('OPENAI_SERVICE_ACCOUNT_ID'),
    },
    trustInstruction: 'In the OpenAI Platform, add a workload identity provider that trusts this repository.',
  },
  bedrock: {
    inputs: { provider: 'bedrock' },
    login: {
      uses: 'aws-actions/configure-aws-credentials@v6',
      with: { 'role-to-assume': toVariable('AWS_ROLE_ARN'), 'aws-region': toVariable('AWS_REGION') },
    },
    trustInstruction: "In AWS, add a role that trusts this repository's OIDC token and may invoke Claude on Bedrock.",
  },
  vertex: {
    inputs: { provider: 'vertex' },
    env: toVariables('ANTHROPIC_VERTEX_PROJECT_ID', 'CLOUD_ML_REGION'),
    login: {
      uses: 'google-github-actions/auth@v3',
      with: {
        workload_identity_provider: toVariable('GCP_WORKLOAD_IDENTITY_PROVIDER'),
        service_account: toVariable('GCP_SERVICE_ACCOUNT'),
      },
    },
    trustInstruction: 'In Google Cloud, let this repository act as a service account that has roles/aiplatform.user.',
  },
  foundry: {
    inputs: { provider: 'foundry' },
    env: toVariables('ANTHROPIC_FOUNDRY_RESOURCE', 'AZURE_CLIENT_ID', 'AZURE_TENANT_ID'),
    trustInstruction:
      'In Azure, add a federated credential for this repository to an identity that may use the Foundry resource.',
  },
} satisfies Record<string, Authentication>;

export type KeyInput = keyof typeof AUTHENTICATIONS;
export const KEY_INPUTS = Object.keys(AUTHENTICATIONS);

export const getAuthentication = (key: KeyInput): Authentication => AUTHENTICATIONS[key];

/** Lists what the user must do before a workflow can authenticate by `key`. */
export function listAuthenticationSteps(key: KeyInput): string[] {
  const { inputs, env, login, trustInstruction, secretHint = '' } = getAuthentication(key);
  const names = Object.values({ ...inputs, ...env, ...login?.with }).flatMap(
    (value) => /\.(\w+) \}\}$/.exec(value)?.[1] ?? [],
  );
  if (!trustInstruction) return [`Store the credential${secretHint}: gh secret set ${names[0]}`];
  return [trustInstruction, `Store each of these with "gh variable set": ${names.join(', ')}`];
}
