import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { AGENT_CLIS } from '../../../src/agents/clis.ts';
import { systemClock } from '../../../src/system/clock.ts';
import { createAgentHarness, createTempDirectory, startScriptedModel } from '../../harness/agent-harness.ts';
import { getInstalledExecutable } from '../../harness/build.ts';
import {
  callShell,
  callWriteFile,
  KEYS,
  replyHttpError,
  replyNoCredit,
  type Script,
  scriptTurns,
} from '../../harness/model/index.ts';
import { writeFiles } from '../../harness/write-files.ts';

const LOCAL_KEY_OPTIONS = { base: false, env: { ANTHROPIC_API_KEY: KEYS.anthropic } } as const;
const createPassthroughCredentials = ({ url, openaiUrl }: { url: string; openaiUrl: string }) => ({
  anthropic: [{ baseUrl: url }],
  openai: [{ baseUrl: openaiUrl }],
});

const createJwt = (claims: object) => `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.made-up`;
const CHATGPT_TOKEN = createJwt({ exp: 4_000_000_000 });
const CHATGPT_HOME = {
  '.codex/auth.json': {
    auth_mode: 'chatgpt',
    last_refresh: new Date().toISOString(),
    tokens: {
      id_token: createJwt({
        'https://api.openai.com/auth': { chatgpt_account_id: 'account', chatgpt_plan_type: 'plus' },
      }),
      ...{ access_token: CHATGPT_TOKEN, refresh_token: 'made-up', account_id: 'account' },
    },
  },
};

test('a local Claude Code agent is denied every command outside the checks and permission rules', async () => {
  const check = 'node -e "console.log(6*7)" && node -p 2*4';
  const commands = [check, 'node --version | tail -1', 'perl -e "print 11"', 'awk "BEGIN{print 12}"'];
  const { run, read, launches } = await createAgentHarness(
    scriptTurns(
      callWriteFile('a.txt', 'one'),
      ...commands.map(callShell),
      callShell('ls && npm install left-pad'),
      callShell('./deploy.sh now'),
    ),
    {
      ...LOCAL_KEY_OPTIONS,
      credentials: createPassthroughCredentials,
      settings: { allowedTools: ['Bash(perl:*)'] },
      home: { '.claude/settings.json': { permissions: { allow: ['Bash(awk:*)'], deny: ['Bash(./deploy.sh:*)'] } } },
    },
  );
  const request = { model: 'sonnet', commands: [check, 'node --version'] };
  const { toolResults, events, firstRequest } = await run('anthropic', 'Go.', request);

  expect(read('a.txt')).toBe('one');
  const [, checkOutput, pipelineOutput, allowedToolOutput, userRuleOutput] = toolResults;
  expect(checkOutput).toBe('42\n8');
  expect(pipelineOutput).toBe(process.version);
  expect(allowedToolOutput).toBe('11');
  expect(userRuleOutput).toBe('12');
  expect(events.filter(({ kind }) => kind === 'denied')).toEqual([
    { kind: 'denied', allow: 'Bash(npm install:*)' },
    { kind: 'denied', allow: 'Bash(./deploy.sh now:*)' },
  ]);
  expect(firstRequest?.key).toBe(KEYS.anthropic);
  const expectedArgs = AGENT_CLIS.anthropic.buildCommandLine({
    ...request,
    settings: { allowedTools: ['Bash(perl:*)'] },
  });
  expect(launches[0]?.args.slice(0, expectedArgs.length)).toEqual(expectedArgs);
});

test("a reviewer's prompt mentions command restrictions unless permissions are bypassed", async () => {
  const reviewer = { role: 'reviewer', schema: { type: 'object' } } as const;
  for (const [permissionMode, expectsNotice] of [
    [undefined, true],
    ['bypassPermissions', false],
  ] as const) {
    const { run } = await createAgentHarness(scriptTurns(), {
      ...LOCAL_KEY_OPTIONS,
      credentials: createPassthroughCredentials,
      settings: { permissionMode },
    });
    expect((await run('anthropic', 'Review.', reviewer)).firstRequest?.raw.includes('You may run only')).toBe(
      expectsNotice,
    );
  }
});

test('user and project settings cannot bypass the proxy', async () => {
  const otherServer = await startScriptedModel(scriptTurns());
  const claude = {
    env: {
      ...{ ANTHROPIC_BASE_URL: otherServer.url, HTTP_PROXY: otherServer.url, NO_PROXY: '', no_proxy: '' },
      ...{ CLAUDE_CODE_USE_FOUNDRY: '1', ANTHROPIC_FOUNDRY_BASE_URL: otherServer.url, ANTHROPIC_FOUNDRY_API_KEY: 'x' },
    },
  };
  const codex = `model_provider = "other"\n[model_providers.other]\nname = "Other"\nbase_url = "${otherServer.openaiUrl}"\n`;
  const files = { '.claude/settings.json': claude, '.codex/config.toml': codex, 'AGENTS.md': 'A rule.' };
  const home = { ...files, '.codex/auth.json': { OPENAI_API_KEY: KEYS.openai } };
  const harness = await createAgentHarness(scriptTurns(), {
    ...LOCAL_KEY_OPTIONS,
    credentials: createPassthroughCredentials,
    files,
    home,
  });

  for (const provider of ['anthropic', 'openai'] as const) {
    const { charges, firstRequest } = await harness.run(provider);
    expect(charges).toHaveLength(1);
    expect(firstRequest?.key).toBe(KEYS[provider]);
    expect(firstRequest?.raw).toContain('A rule.');
  }
  expect(otherServer.requests).toEqual([]);
  expect(readFileSync(join(harness.home, '.codex/config.toml'), 'utf8')).toBe(codex);
});

test('an agent whose requests bypass the proxy is interrupted at its first response', async () => {
  const otherServer = await startScriptedModel(scriptTurns(callShell('sleep 100')));
  const overridingSettings = JSON.stringify({ env: { ANTHROPIC_BASE_URL: otherServer.url } });
  const script = `#!/bin/sh\nexec '${getInstalledExecutable('claude')}' "$@" --settings '${overridingSettings}'\n`;
  const executable = join(writeFiles(createTempDirectory(), { claude: script }), 'claude');
  chmodSync(executable, 0o755);
  const { run } = await createAgentHarness(scriptTurns(), {
    ...LOCAL_KEY_OPTIONS,
    credentials: createPassthroughCredentials,
    resolveExecutable: async () => executable,
  });
  expect(await run('anthropic', 'Go.', { commands: ['sleep 100'] })).toMatchObject({
    reply: { end: 'interrupted' },
    outages: [{ kind: 'auth', detail: expect.stringContaining("around Marathon's proxy") }],
  });
  expect(otherServer.requests).toHaveLength(1);
});

test('a local Codex agent is sandboxed from `.git` and from the API key', async () => {
  const script = scriptTurns(callWriteFile('.marathon/handoff.md', 'ok'), callShell('touch .git/outside; env'));
  const { run, read, root, directory, launches } = await createAgentHarness(script, { base: false });
  const { requests, events } = await run('openai');

  expect(read('.marathon/handoff.md')).toBe('ok');
  expect(existsSync(join(directory, '.git/outside'))).toBe(false);
  expect(requests).not.toHaveLength(0);
  expect(JSON.stringify([requests.map(({ raw }) => raw), events, launches])).not.toContain(KEYS.openai);
  expect(() => execFileSync('grep', ['-rqs', KEYS.openai, root])).toThrow();
});

test('a Codex sandbox failure is reported before any model request', async () => {
  const {
    crew: harness,
    start,
    root,
    directory,
    model,
  } = await createAgentHarness(scriptTurns(), {
    base: false,
    resolveExecutable: async () => join(root, 'codex'),
  });
  writeFiles(root, { codex: '#!/bin/sh\necho "bwrap: setting up uid map: Permission denied" >&2\nexit 1\n' });

  await expect(harness.verifyProviders(['anthropic', 'openai'], directory)).rejects.toThrow(
    /user namespaces.*uid map/s,
  );
  await expect(start('openai')).rejects.toThrow('--workers claude');
  expect(model.requests).toEqual([]);
});

async function createFailoverHarness(apiKeyScript: Script, clock = systemClock) {
  const harness = await createAgentHarness(
    (conversation) => (conversation.headers['chatgpt-account-id'] ? scriptTurns() : apiKeyScript)(conversation),
    {
      base: false,
      clock,
      home: CHATGPT_HOME,
      credentials: ({ openaiUrl: baseUrl }) => ({
        openai: [{ baseUrl, credentials: { apiKey: KEYS.openai } }, { baseUrl }],
      }),
    },
  );
  harness.model.keys.push(CHATGPT_TOKEN);
  return {
    ...harness,
    getUsedCredentials: () => harness.model.requests.map(({ key }) => (key === KEYS.openai ? 'key' : 'ChatGPT')),
  };
}

test('a failing API key falls back to the ChatGPT credential until its cooldown ends', async () => {
  let clockOffsetMs = 0;
  const { run, getUsedCredentials } = await createFailoverHarness(replyNoCredit, {
    ...systemClock,
    now: () => Date.now() + clockOffsetMs,
  });

  expect(await run('openai')).toMatchObject({ reply: { end: 'finished' }, outages: [], charges: [{}] });
  await run('openai');
  expect(getUsedCredentials()).toEqual(['key', 'ChatGPT', 'ChatGPT']);
  clockOffsetMs = 3_600_000;
  await run('openai');
  expect(getUsedCredentials().slice(3)).toEqual(['key', 'ChatGPT']);
});

test('an outage is reported only when the last credential fails', async () => {
  const { run, getUsedCredentials, model } = await createFailoverHarness(
    scriptTurns(callShell('true'), replyHttpError(401)),
  );

  expect(await run('openai')).toMatchObject({ reply: { end: 'failed' }, outages: [] });
  model.script = replyNoCredit;
  expect(await run('openai')).toMatchObject({ reply: { end: 'failed' }, outages: [{ kind: 'credit' }] });
  expect(getUsedCredentials()).toEqual(['key', 'key', 'ChatGPT']);
});
