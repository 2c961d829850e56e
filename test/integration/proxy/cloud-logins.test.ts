import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test } from '@jest/globals';
import { execa } from 'execa';
import { detectClaudeAccounts } from '../../../src/agents/claude/accounts.ts';
import { createJobRedactor } from '../../../src/local/job/secrets.ts';
import { projectRoot } from '../../harness/build.ts';
import { NO_METADATA_ENV, startCloudServer } from '../../harness/model/clouds.ts';
import { createTempDirectory } from '../../harness/temp-directory.ts';
import { writeFiles } from '../../harness/write-files.ts';
import { createProxyHarness, respondWithJson, startServer } from './proxy-harness.ts';

let cloudServer: Awaited<ReturnType<typeof startCloudServer>> | undefined;
afterEach(() => cloudServer?.close());

/** Detects the account of a user whose `awsCredentialExport` is the result of `getCommand`. */
async function detectExportAccount(getCommand = (loginCommand: string) => loginCommand) {
  const HOME = createTempDirectory();
  const model = await startServer(respondWithJson(200, { usage: { input_tokens: 1, output_tokens: 1 } }));
  cloudServer = await startCloudServer(model.url, HOME);
  const settings = {
    awsCredentialExport: getCommand(cloudServer.awsCommand),
    env: {
      CLAUDE_CODE_USE_BEDROCK: '1',
      AWS_REGION: 'us-west-2',
      ANTHROPIC_BEDROCK_BASE_URL: `${cloudServer.url}/bedrock`,
    },
  };
  writeFiles(HOME, { '.claude/settings.json': JSON.stringify(settings) });
  const env = { HOME, ...NO_METADATA_ENV };
  const { accounts } = await detectClaudeAccounts({ env });
  return { env, accounts, credential: accounts[0].credential };
}

test('`awsCredentialExport` runs again when Bedrock rejects its session, and the job redacts both tokens', async () => {
  const { env, accounts, credential } = await detectExportAccount();
  const redact = createJobRedactor(env, [{ accounts }]);
  const { ask } = await createProxyHarness([], { ...credential, provider: 'bedrock' });
  const invokeModel = () =>
    ask(
      { model: undefined, anthropic_version: 'bedrock-2023-05-31' },
      { path: '/model/us.anthropic.claude-opus-5-5/invoke' },
    );
  expect(await invokeModel()).toMatchObject({ status: 200 });
  cloudServer.expireTokens();
  expect(await invokeModel()).toMatchObject({ status: 200 });
  expect(redact(cloudServer.issuedTokens.join(' '))).toBe('[redacted] [redacted]');
});

test('`awsCredentialExport` may print the response of `aws sts assume-role`', async () => {
  const Credentials = { AccessKeyId: 'MADEUPKEY', SecretAccessKey: 'made-up', Expiration: '2099-01-01T00:00:00+00:00' };
  const { credential } = await detectExportAccount(() => `echo '${JSON.stringify({ Credentials })}'`);
  expect(await credential.credentials.tokenSource.getToken()).toMatchObject({ expiresAt: Date.UTC(2099, 0) });
});

test('an `awsCredentialExport` that prints no key is named', async () => {
  const { credential } = await detectExportAccount(() => 'echo Signed out');
  await expect(credential.credentials.tokenSource.getToken()).rejects.toThrow('`awsCredentialExport` printed no JSON');
});

/** Runs `body` in a new process, whose environment the credential libraries read. Returns the JSON that it prints. */
async function runWithEnvironment(body: string, env: Record<string, string>) {
  const script = `
    import { registerHooks } from 'node:module';
    const libraries = new Set();
    registerHooks({
      resolve(specifier, context, resolve) {
        if (/^(@aws-sdk|@smithy|@azure|google-auth)/.test(specifier) && !context.parentURL.includes('node_modules'))
          libraries.add(specifier);
        return resolve(specifier, context);
      },
    });
    const { createModelCredentials, getLoginDeadline } = await import('./src/github/jobs/relay/model-credentials.ts');
    const clock = { now: Date.now };
    const createCredentials = (settings, variables) =>
      createModelCredentials({ settings, environment: { ...process.env, ...variables }, clock, jobStartedAt: Date.now() });
    ${body}`;
  const options = { cwd: projectRoot, extendEnv: false, env: { ...NO_METADATA_ENV, ...env } };
  return JSON.parse((await execa(process.execPath, ['--input-type=module', '-e', script], options)).stdout);
}

test('after `azure/login`, a job hands over before the token of `az` expires, and loads no other library', async () => {
  const expiresAt = Date.UTC(2099, 0);
  const directory = createTempDirectory({
    az: '#!/bin/sh\necho "$@" > "$AZURE_CONFIG_DIR/arguments"; cat "$AZURE_CONFIG_DIR/token.json"\n',
    'token.json': JSON.stringify({ accessToken: 'made-up-entra-token', expires_on: expiresAt / 1000 }),
  });
  chmodSync(join(directory, 'az'), 0o755);
  const variables = { AZURE_CONFIG_DIR: directory, ANTHROPIC_FOUNDRY_BASE_URL: 'http://127.0.0.1' };
  const result = await runWithEnvironment(
    `const { anthropic } = await createCredentials({ provider: 'foundry' }, ${JSON.stringify(variables)});
    console.log(JSON.stringify({ deadline: await getLoginDeadline(anthropic, clock), libraries: [...libraries] }));`,
    { HOME: directory, PATH: `${directory}:/usr/bin:/bin`, AZURE_TOKEN_CREDENTIALS: 'AzureCliCredential' },
  );
  expect(result).toEqual({ deadline: expiresAt - 120_000, libraries: ['@azure/identity'] });
  expect(readFileSync(join(directory, 'arguments'), 'utf8')).toContain('--resource https://ai.azure.com');
});

test("a job with an API key loads no cloud's library", async () => {
  const result = await runWithEnvironment(
    `await import('./src/agents/agent-pool.ts');
    const { anthropic } = await createCredentials({ anthropicApiKey: 'made-up' });
    console.log(JSON.stringify({ apiKey: anthropic[0].credentials.apiKey, libraries: [...libraries] }));`,
    {},
  );
  expect(result).toEqual({ apiKey: 'made-up', libraries: [] });
});
