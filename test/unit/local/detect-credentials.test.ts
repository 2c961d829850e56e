import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { detectClis } from '../../../src/local/job/detect-credentials.ts';
import { planJob } from '../../../src/local/job/plan.ts';
import { CHATGPT_BASE_URL } from '../../../src/proxy/endpoint.ts';
import { getInstalledExecutable } from '../../harness/build.ts';
import { writeFiles } from '../../harness/write-files.ts';

const tempDirectory = mkdtempSync(join(tmpdir(), 'marathon sign-ins '));
afterAll(() => rmSync(tempDirectory, { recursive: true }));

async function detectAccounts(env: Record<string, string>, files: Record<string, object> = {}) {
  const HOME = mkdtempSync(join(tempDirectory, 'home'));
  writeFiles(
    HOME,
    Object.fromEntries(Object.entries(files).map(([name, value]) => [name, `\ufeff${JSON.stringify(value)}`])),
  );
  const clis = await detectClis(
    { HOME, ...env },
    { claudePath: getInstalledExecutable('claude'), codexPath: getInstalledExecutable('codex') },
  );
  return clis.flatMap(({ accounts }) =>
    accounts.map(({ billing, credential }) => ({ paidBy: billing, connection: credential })),
  );
}

test("the base URL in Claude Code's settings takes precedence over the environment", async () => {
  const settings = { env: { ANTHROPIC_BASE_URL: 'https://gateway.example' }, apiKeyHelper: 'print-key' };
  const accounts = await detectAccounts(
    { ANTHROPIC_BASE_URL: 'https://other.example' },
    { '.claude/settings.json': settings },
  );
  expect(accounts).toEqual([{ paidBy: 'key', connection: { baseUrl: 'https://gateway.example' } }]);
});

test("a cloud in Claude Code's settings is detected with its location", async () => {
  const env = { CLAUDE_CODE_USE_VERTEX: 1, ANTHROPIC_VERTEX_PROJECT_ID: 'acme', CLOUD_ML_REGION: 'eu' };
  expect(await detectAccounts({}, { '.claude/settings.json': { env } })).toMatchObject([
    { paidBy: 'key', connection: { upstream: 'vertex', location: { project: 'acme', region: 'eu' } } },
  ]);
});

test("a cloud's gateway receives the CLI's own credential", async () => {
  const env = { CLAUDE_CODE_USE_BEDROCK: '1', CLAUDE_CODE_SKIP_BEDROCK_AUTH: '1', AWS_REGION: 'eu-west-1' };
  expect(await detectAccounts({ ...env, ANTHROPIC_BEDROCK_BASE_URL: 'https://gateway.example' })).toMatchObject([
    { connection: { upstream: 'bedrock', baseUrl: 'https://gateway.example', credentials: undefined } },
  ]);
});

test('a disabled cloud provider is ignored', async () => {
  expect(await detectAccounts({ CLAUDE_CODE_USE_BEDROCK: '0', CLAUDE_CODE_OAUTH_TOKEN: 'made-up' })).toEqual([
    { paidBy: 'subscription', connection: {} },
  ]);
});

test('MARATHON_API_KEY falls back to a ChatGPT credential, not to OPENAI_API_KEY', async () => {
  const env = { MARATHON_API_BASE_URL: 'https://llm.example/v1', MARATHON_API_KEY: 'made-up', OPENAI_API_KEY: 'stray' };
  expect(
    await detectAccounts(env, { '.codex/auth.json': { auth_mode: 'chatgpt', tokens: { access_token: 'made-up' } } }),
  ).toEqual([
    { paidBy: 'key', connection: { baseUrl: 'https://llm.example/v1', credentials: { apiKey: 'made-up' } } },
    { paidBy: 'subscription', connection: { baseUrl: CHATGPT_BASE_URL } },
  ]);
});

const detectClaude = (env, probe?) =>
  detectClis({ HOME: tempDirectory, ...env }, { claudePath: getInstalledExecutable('claude') }, probe);

test.each(['MANTLE', 'ANTHROPIC_GOOGLE_CLOUD', 'ANTHROPIC_AWS', 'GATEWAY'])(
  'no run starts with CLAUDE_CODE_USE_%s, although an API key is set',
  async (route) => {
    const clis = await detectClaude({ [`CLAUDE_CODE_USE_${route}`]: '1', ANTHROPIC_API_KEY: 'made-up' });
    expect(() => planJob({}, clis, { overrides: {} })).toThrow(
      `uses CLAUDE_CODE_USE_${route}, whose spend Marathon cannot meter: unset it`,
    );
  },
);

test('no run starts with a provider that only Claude Code reports', async () => {
  const stdout = JSON.stringify({ loggedIn: true, apiProvider: 'gateway' });
  const clis = await detectClaude({}, async () => ({ ok: true, stdout, stderr: '' }));
  expect(() => planJob({}, clis, { overrides: {} })).toThrow('uses the provider gateway, whose spend');
});

test('Mantle beside Bedrock is metered as Bedrock', async () => {
  const env = { CLAUDE_CODE_USE_BEDROCK: '1', CLAUDE_CODE_USE_MANTLE: '1', AWS_REGION: 'eu-west-1' };
  expect(await detectAccounts(env)).toMatchObject([{ connection: { upstream: 'bedrock' } }]);
});
