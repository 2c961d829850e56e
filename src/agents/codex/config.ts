import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { LaunchOptions } from '../../process/launcher.ts';
import { SYSTEM_PROMPT_SUFFIXES } from '../../prompts/system.ts';
import { listInside, statInside } from '../../system/nofollow-fs.ts';
import { getCommandTimeouts } from '../command-timeouts.ts';
import type { AgentLaunchConfig } from '../driver.ts';
import { filterCommandHooks, withBaseScripts } from '../hooks.ts';
import { readBaseInstructions } from '../instructions.ts';
import { type BaseBranchConfig, findFirstExisting, type Hooks } from '../project-config.ts';
import { getOutputDirectory, MAX_OUTPUT_LENGTH } from '../tool-output.ts';
import { toCodexServers } from './mcp-servers.ts';
import { PERMISSION_PROFILE } from './permission-profile.ts';

const PROVIDER_ID = 'marathon';
/** Codex estimates tokens from the length of text. */
const BYTES_PER_TOKEN = 4;

/**
 * Only `app-server` accepts a message mid-turn and reports each request.
 * The three disabled features would make network requests at startup.
 */
export const CODEX_ARGUMENTS = [
  'app-server',
  ...['analytics.enabled', 'features.plugins', 'features.apps'].flatMap((name) => ['-c', `${name}=false`]),
];

const FEATURES = {
  // These tools are useless in an unattended run.
  goals: false,
  sleep_tool: false,
  image_generation: false,
  // If enabled, a steering message discards the in-flight response, which is still billed.
  instant_interrupt: false,
  unbounded_connection_retries: false,
  enable_request_compression: false,
};

export function findBaseSkills({ projectConfig: { base } }: AgentLaunchConfig): string | undefined {
  return base && findFirstExisting(base.directory, '.agents/skills', '.codex/skills', '.claude/skills');
}

export function buildCodexLaunch(launchConfig: AgentLaunchConfig): LaunchOptions {
  const { executable, directory, home, env, route } = launchConfig;
  const { base } = launchConfig.projectConfig;
  return {
    file: executable,
    args: CODEX_ARGUMENTS,
    cwd: directory,
    env: {
      ...env,
      ...route.env,
      MARATHON_OUTPUT: getOutputDirectory(launchConfig),
      ...(base && { CODEX_HOME: home, CLAUDE_PROJECT_DIR: directory }),
    },
    writable: [home],
    readable: base ? [base.directory] : [],
  };
}

const getBaseHooks = (base: BaseBranchConfig): Hooks => base.codexHooks ?? filterCommandHooks(base.claude.hooks ?? {});

/**
 * Whether a warm process may start its thread while the previous leg is running. The start must run no hook or MCP
 * server, which is known only on a runner, and read no AGENTS.md above `directory`, which the pool does not watch.
 */
export function canStartThreadEarly({ directory, projectConfig: { base, mcpServers } }: AgentLaunchConfig): boolean {
  if (!base || !statInside(directory, '.git')) return false;
  return Object.keys({ ...getBaseHooks(base), ...(base.codex.mcp_servers as object), ...mcpServers }).length === 0;
}

/** Writes hooks and subagents into `home`. Call before the launch: a running agent can create symlinks there. */
export function prepareHomeDirectory({ home, directory, projectConfig: { base } }: AgentLaunchConfig): void {
  if (!base) return;
  const hooks = withBaseScripts(getBaseHooks(base), base.directory, directory);
  writeFileSync(join(home, 'hooks.json'), JSON.stringify({ hooks }));
  const subagents = findFirstExisting(base.directory, '.codex/agents');
  if (subagents) symlinkSync(subagents, join(home, 'agents'), 'junction');
}

function buildRunnerConfig(launchConfig: AgentLaunchConfig, base: BaseBranchConfig): object {
  const { directory } = launchConfig;
  const workTreeSkills = ['.agents/skills', '.codex/skills'].flatMap((skillsDirectory) =>
    listInside(directory, skillsDirectory).map(({ name }) => ({
      path: join(directory, skillsDirectory, name, 'SKILL.md'),
      enabled: false,
    })),
  );
  return {
    // Safe because Codex loads only the base branch's hooks, from `home`.
    bypass_hook_trust: true,
    agents: { enabled: findFirstExisting(base.directory, '.codex/agents') !== undefined },
    skills: {
      bundled: { enabled: false },
      include_instructions: Boolean(findBaseSkills(launchConfig)),
      config: workTreeSkills,
    },
    // A login shell would reset the PATH set by the job's earlier steps.
    allow_login_shell: false,
  };
}

function buildProviderConfig({ grant, credential }: AgentLaunchConfig['route']): object {
  return {
    name: 'Marathon',
    base_url: grant.baseUrl,
    wire_api: 'responses',
    supports_websockets: false,
    // The two retry counts multiply, and the proxy already retries transient errors.
    request_max_retries: 1,
    stream_max_retries: 4,
    ...(credential.credentials ? { experimental_bearer_token: grant.key } : { requires_openai_auth: true }),
  };
}

function selectSandbox({ toolPolicy, launcher }: AgentLaunchConfig): object {
  if (toolPolicy === 'allow-all') return { sandbox: 'danger-full-access' };
  return launcher.sandboxed ? { permissions: PERMISSION_PROFILE } : { sandbox: 'workspace-write' };
}

/** Builds the `thread/start` parameters, which override config files. Omits `cwd`, which would trust the project. */
export function buildThreadParameters(launchConfig: AgentLaunchConfig): object {
  const { model, effort, systemPrompt, route, projectConfig, directory, schema } = launchConfig;
  const { allowedTools = [] } = launchConfig.settings;
  const baseBranchInstructions = readBaseInstructions(launchConfig);
  return {
    model,
    modelProvider: PROVIDER_ID,
    // `schema` applies to every message, so each progress update would be a complete fabricated answer.
    developerInstructions:
      systemPrompt +
      SYSTEM_PROMPT_SUFFIXES.codexCommands +
      (schema ? SYSTEM_PROMPT_SUFFIXES.singleMessage : '') +
      (baseBranchInstructions ?? ''),
    ...selectSandbox(launchConfig),
    approvalPolicy: 'never',
    ephemeral: true,
    config: {
      model_providers: { [PROVIDER_ID]: buildProviderConfig(route) },
      model_reasoning_effort: effort === 'low' ? 'low' : 'medium',
      ...(baseBranchInstructions === undefined
        ? { project_doc_fallback_filenames: ['CLAUDE.md'] }
        : { project_doc_max_bytes: 0 }),
      ...(!allowedTools.includes('WebSearch') && { web_search: 'disabled' }),
      mcp_servers: {
        ...(projectConfig.base?.codex.mcp_servers as object),
        ...toCodexServers(projectConfig.mcpServers),
      },
      // A script that yields costs a request, only for the model to wait again.
      features: { ...FEATURES, code_mode: { default_exec_yield_time_ms: getCommandTimeouts(launchConfig).defaultMs } },
      tool_output_token_limit: MAX_OUTPUT_LENGTH / BYTES_PER_TOKEN,
      // Nobody would answer this tool.
      tools: { experimental_request_user_input: { enabled: false } },
      agents: {
        enabled: allowedTools.includes('Agent') || findFirstExisting(directory, '.codex/agents') !== undefined,
      },
      skills: { bundled: { enabled: false } },
      ...(projectConfig.base && buildRunnerConfig(launchConfig, projectConfig.base)),
    },
  };
}
