// An agent pool with the real CLIs and the real proxy, backed by a scripted model server.

import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach } from '@jest/globals';
import type { AgentEvent, AgentRequest } from '../../src/agents/agent.ts';
import { createAgentPool } from '../../src/agents/agent-pool.ts';
import type { AgentPoolOptions } from '../../src/agents/agent-pool-options.ts';
import type { Provider } from '../../src/models/catalog.ts';
import type { Launcher, LaunchOptions } from '../../src/process/launcher.ts';
import { createUnsandboxedLauncher } from '../../src/process/unsandboxed-launcher.ts';
import type { Charge } from '../../src/proxy/meter.ts';
import type { Outage } from '../../src/run/journal/schemas.ts';
import { systemClock } from '../../src/system/clock.ts';
import { getInstalledExecutable } from './build.ts';
import { KEYS, type ModelServer, type Script, startModelServer } from './model/index.ts';
import { type Files, writeFiles } from './write-files.ts';

export const PROVIDERS: Provider[] = ['anthropic', 'openai'];

const cleanups: Array<() => unknown> = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

export function createTempDirectory() {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), 'marathon-crew-')));
  cleanups.push(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

export async function startScriptedModel(script: Script) {
  const model = await startModelServer(script);
  cleanups.push(() => model.close());
  return model;
}

interface AgentHarnessOptions extends Partial<Pick<AgentPoolOptions, 'settings' | 'resolveExecutable' | 'clock'>> {
  files?: Files;
  /** The base branch's configuration files, as on a runner. `false` simulates a local run. */
  base?: Files | false;
  home?: Files;
  env?: Record<string, string>;
  /** Replaces the launcher. `env` is the environment that its processes should get. */
  createLauncher?(
    paths: { root: string; directory: string; home: string },
    env: Record<string, string>,
  ): Promise<Launcher>;
  credentials?(model: ModelServer): AgentPoolOptions['credentialsByProvider'];
}

export async function createAgentHarness(script: Script, options: AgentHarnessOptions = {}) {
  const root = createTempDirectory();
  const model = await startScriptedModel(script);
  const directory = writeFiles(join(root, 'the project'), options.files);
  const home = writeFiles(join(root, 'home'), options.home);
  execFileSync('git', ['init', '-q'], { cwd: directory });
  const path = `${dirname(process.execPath)}:/usr/bin:/bin`;
  // A signed-in Codex also requests account data from ChatGPT. The scripted server rejects that HTTPS_PROXY tunnel.
  const unsandboxedLauncher = createUnsandboxedLauncher({
    env: { PATH: path, HOME: home, HTTPS_PROXY: model.url, NO_PROXY: '127.0.0.1', ...options.env },
  });
  const launches: LaunchOptions[] = [];
  const agentPool = await createAgentPool({
    launcher: (await options.createLauncher?.({ root, directory, home }, { PATH: path, HOME: home })) ?? {
      sandboxed: false,
      launch(launch) {
        if (launch.args[0] !== '--version') launches.push(launch);
        return unsandboxedLauncher.launch(launch);
      },
    },
    clock: options.clock ?? systemClock,
    environment: {},
    toolPolicy: options.base === false ? 'restricted' : 'allow-all',
    settings: options.settings ?? {},
    resolveExecutable:
      options.resolveExecutable ??
      (async (provider) => getInstalledExecutable(provider === 'openai' ? 'codex' : 'claude')),
    credentialsByProvider: options.credentials?.(model) ?? {
      anthropic: [{ baseUrl: model.url, credentials: { apiKey: KEYS.anthropic } }],
      openai: [{ baseUrl: model.openaiUrl, credentials: { apiKey: KEYS.openai } }],
    },
    privateDirectory: join(root, 'crew'),
    baseConfigDirectory: options.base === false ? undefined : writeFiles(join(root, 'base'), options.base),
  });
  cleanups.push(() => agentPool.close());

  async function startAgent(provider: Provider, overrides: Partial<AgentRequest> = {}) {
    const events: AgentEvent[] = [];
    const charges: Charge[] = [];
    const outages: Outage[] = [];
    const listeners: Array<() => void> = [];
    const agent = await agentPool.start({
      ...{ role: 'worker', provider, model: provider === 'openai' ? 'gpt-6.2-sol' : 'sonnet', effort: 'normal' },
      ...{ directory, systemPrompt: 'You are a Marathon worker.', commands: [], env: {} },
      redact: (text) => text,
      meter: {
        admit: async ({ maxUsd }) => ({ usd: maxUsd, settle: (charge) => charge && charges.push(charge) }),
        reportActivity() {},
        reportOutage: (outage) => outages.push(outage),
      },
      onEvent(event) {
        events.push(event);
        for (const listener of listeners) listener();
      },
      ...overrides,
    });
    const waitForAction = (text: string) =>
      new Promise<void>((resolve) => {
        const checkEvents = () =>
          events.some((event) => event.kind === 'action' && event.text.includes(text)) && resolve();
        listeners.push(checkEvents);
        checkEvents();
      });
    return { ...agent, events, charges, outages, doing: waitForAction };
  }

  /** Starts an agent, sends it `prompt` and stops it. */
  async function runAgent(provider: Provider, prompt = 'Go.', overrides: Partial<AgentRequest> = {}) {
    const agent = await startAgent(provider, overrides);
    const requestCountBefore = model.requests.length;
    const reply = await agent.ask(prompt);
    await agent.stop();
    const requests = model.requests.slice(requestCountBefore);
    return { ...agent, reply, requests, firstRequest: requests[0], toolResults: requests.at(-1)?.toolResults ?? [] };
  }

  const readFile = (file: string) => readFileSync(join(directory, file), 'utf8');
  return { crew: agentPool, model, root, directory, home, launches, start: startAgent, run: runAgent, read: readFile };
}
