import type { Launcher } from '../process/launcher.ts';
import type { ProxyGrant } from '../proxy/proxy.ts';
import type { Agent, AgentEvent, AgentRequest } from './agent.ts';
import type { AgentPoolOptions, Credential } from './agent-pool-options.ts';
import type { ProjectConfig } from './project-config.ts';

/** An `AgentRequest` without its listeners. */
export type AgentSpec = Omit<AgentRequest, 'meter' | 'onEvent'>;

/** Everything that a driver needs to launch one CLI process. */
export interface AgentLaunchConfig extends AgentSpec {
  launcher: Launcher;
  executable: string;
  settings: AgentPoolOptions['settings'];
  toolPolicy: AgentPoolOptions['toolPolicy'];
  projectConfig: ProjectConfig;
  /** An empty directory used only by this process. */
  home: string;
  /** How the CLI reaches the proxy. */
  route: { grant: ProxyGrant; credential: Credential; env: Record<string, string> };
}

export interface AgentSession extends Agent {
  /** False after the process has exited. */
  isRunning(): boolean;
  /** Whether CLI startup ran project code, such as a hook or an MCP server. Valid after the first turn. */
  hasRunProjectCode(): boolean;
}

export type Driver = (config: AgentLaunchConfig, emit: (event: AgentEvent) => void) => AgentSession;
