import { parseHostRule } from '../commands/host-rule.ts';
import type { Environment, HostRules } from '../process/launcher.ts';
import type { ProviderAccess } from '../proxy/provider-access.ts';
import type { ProjectConfig } from './project-config.ts';

/** The hosts that the CLIs try to reach for themselves. Their model requests go through the model proxy. */
const CLI_HOST = /(?:^|\.)(?:anthropic\.com|claude\.ai|claude\.com|openai\.com|chatgpt\.com)$/;

export const isCliHost = (host: string): boolean => CLI_HOST.test(host);

const expandVariables = (text: string, env: Environment): string =>
  text.replace(/\$\{(\w+)(?::-([^}]*))?\}/g, (_match, name: string, fallback = '') => env[name] || fallback);

/** Returns the rules for the MCP servers' hosts, and for `WebFetch` or `WebFetch(domain:example.com)`. */
export function getToolRules(
  { mcpServers }: ProjectConfig,
  allowedTools: readonly string[],
  env: Environment,
): HostRules {
  return {
    explicit: Object.values(mcpServers).flatMap((server) =>
      server.command === undefined ? (parseHostRule(expandVariables(server.url, env)) ?? []) : [],
    ),
    public: allowedTools.flatMap((tool) => {
      const [match, domain = '*'] = /^WebFetch(?:\((?:domain:)?(.+)\))?$/.exec(tool) ?? [];
      if (!match) return [];
      return domain === '*' ? domain : (parseHostRule(domain) ?? []);
    }),
  };
}

/** Lists what the model provider may not do for an agent behind the network filter. */
export function listDeniedAccess(allowedTools: readonly string[]): ProviderAccess[] {
  if (allowedTools.includes('WebFetch')) return [];
  return allowedTools.includes('WebSearch') ? ['fetch'] : ['fetch', 'search'];
}
