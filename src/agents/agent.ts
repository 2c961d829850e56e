import type { Provider } from '../models/catalog.ts';
import type { DeniedHost } from '../process/launcher.ts';
import type { Meter } from '../proxy/meter.ts';
import type { Role } from '../run/journal/schemas.ts';

export type AgentEvent =
  /** One model response in the main conversation. `contextLimit` is the CLI's compaction threshold, if known. */
  | { kind: 'turn'; contextTokens: number; contextLimit?: number | undefined }
  /** A one-line description of a tool call, such as `Edit src/parser.ts`. */
  | { kind: 'action'; text: string }
  | { kind: 'say'; text: string }
  /** The text that a tool call returned. */
  | { kind: 'output'; text: string }
  | { kind: 'host-denied'; deniedHost: DeniedHost }
  /** `allow` is the `allowed-tools` entry that would have permitted the denied call. */
  | { kind: 'denied'; allow: string };

export interface AgentRequest {
  role: Role;
  provider: Provider;
  model: string;
  effort: 'normal' | 'low';
  directory: string;
  /** Appended to the CLI's system prompt. Identical for all agents of a role, so that the prompt cache hits. */
  systemPrompt: string;
  /** JSON Schema (draft 7) of the reply. Only workers have no schema, and only they get the edit tools. */
  schema?: Record<string, unknown> | undefined;
  /** Shell commands that the agent may run even without a sandbox. */
  commands: string[];
  env: Record<string, string>;
  /** If true, the proxy reduces each request to one for a single token. */
  isProbe?: boolean;
  /** Removes secrets from command output that is saved to a file. */
  redact(text: string): string;
  meter: Meter;
  onEvent(event: AgentEvent): void;
}

export interface AgentReply {
  /** `failed` covers API errors, proxy rejections and process exit; the request's `meter` has the cause. */
  end: 'finished' | 'interrupted' | 'failed';
  /** The agent's final message, or the error message. */
  text: string;
  /** The structured output, not yet validated. */
  output?: unknown;
}

/** One new CLI process and its conversation. No method rejects. */
export interface Agent {
  /** Sends `text` and waits until the agent is idle and every steering message is resolved. */
  ask(text: string): Promise<AgentReply>;
  /** During `ask`, injects `text` at the next tool call. Resolves to whether the model received it. */
  steer(text: string): Promise<boolean>;
  /** Aborts the current `ask` and any running tool. The conversation is kept for another `ask`. */
  interrupt(): void;
  /** Kills the process tree and revokes its proxy key. Resolves after the meter has received every charge. */
  stop(): Promise<void>;
}

export interface Agents {
  /** Rejects if the CLI cannot be found or installed. The error message names the fix. */
  start(request: AgentRequest): Promise<Agent>;
  /** Whether `provider`'s models are served by a cloud, in which each must be enabled separately. */
  needsModelProbe?(provider: Provider): boolean;
}
