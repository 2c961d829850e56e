// Converts `.mcp.json` servers to Codex config. Codex or a shell expands `${NAME}`, from the agent's environment only.
import type { McpServer } from '../project-config.ts';

const VARIABLE_PATTERN = /\$\{(\w+)(?::-[^}]*)?\}/g;

/** Quotes `text` as one `sh` argument in which only `${NAME}` is expanded. */
const quoteShellArgument = (text: string): string => `"${text.replace(/["\\`]|\$(?!\{\w+(?::-[^}]*)?\})/g, '\\$&')}"`;

function buildStdioServer(command: string, args: string[], env: Record<string, string>): object {
  const commandLine = [...Object.entries(env).map(([name, value]) => `${name}=${value}`), command, ...args];
  const variableNames = commandLine.flatMap((text) => [...text.matchAll(VARIABLE_PATTERN)].map(([, name]) => name));
  if (variableNames.length === 0) return { command, args, env };
  return {
    command: 'sh',
    args: ['-c', `exec env ${commandLine.map(quoteShellArgument).join(' ')}`],
    env_vars: variableNames,
  };
}

function buildHttpServer(url: string, headers: Record<string, string>): object {
  const server = { url: url.replace(/\$\{\w+:-([^}]*)\}/g, '$1'), http_headers: {}, env_http_headers: {} };
  for (const [name, value] of Object.entries(headers)) {
    const [, bearer, variable] = /^(Bearer )?\$\{(\w+)\}$/.exec(value) ?? [];
    if (bearer) Object.assign(server, { bearer_token_env_var: variable });
    else Object.assign(variable ? server.env_http_headers : server.http_headers, { [name]: variable ?? value });
  }
  return server;
}

export function toCodexServers(servers: Record<string, McpServer>): Record<string, object> {
  return Object.fromEntries(
    Object.entries(servers).map(([name, server]) => [
      name.replace(/[^\w-]/g, '_'),
      {
        ...(server.command === undefined
          ? buildHttpServer(server.url, server.headers ?? {})
          : buildStdioServer(server.command, server.args ?? [], server.env ?? {})),
        default_tools_approval_mode: 'approve',
      },
    ]),
  );
}
