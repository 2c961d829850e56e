import type { Provider } from '../models/catalog.ts';
import type { AgentCli } from './agent-cli.ts';
import { claudeCli } from './claude/cli.ts';
import { codexCli } from './codex/cli.ts';

/** The CLI that runs each provider's models. */
export const AGENT_CLIS: Readonly<Record<Provider, AgentCli>> = { anthropic: claudeCli, openai: codexCli };

export const formatInstallCommand = (cli: AgentCli): string => `npm install -g ${cli.package}`;
