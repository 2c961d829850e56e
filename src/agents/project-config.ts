// Reads the repository's agent configuration and the MCP servers that `mcp-config` adds.

import { existsSync, readFileSync } from 'node:fs';
import { isAbsolute, join, posix, resolve } from 'node:path';
import { type ParseError, parse, printParseErrorCode } from 'jsonc-parser';
import { parse as parseToml } from 'smol-toml';
import * as z from 'zod';
import { getErrorMessage, UsageError } from '../errors.ts';
import type { Settings } from '../settings/schema.ts';

const stringRecordSchema = z.record(z.string(), z.coerce.string());

const mcpServerSchema = z.union(
  [
    z.looseObject({ command: z.string(), args: z.array(z.string()).optional(), env: stringRecordSchema.optional() }),
    z.looseObject({ url: z.string(), headers: stringRecordSchema.optional(), command: z.undefined().optional() }),
  ],
  { error: 'a server needs a "command", with "args" as a list, or a "url"' },
);
export type McpServer = z.infer<typeof mcpServerSchema>;

const mcpServersSchema = z.record(z.string(), mcpServerSchema);
const mcpFileSchema = z.preprocess(
  (value) => (value as { mcpServers?: unknown } | null)?.mcpServers ?? value,
  mcpServersSchema,
);

const hooksSchema = z.record(
  z.string(),
  z.array(z.looseObject({ hooks: z.array(z.looseObject({ command: z.string().optional() })) })),
);
export type Hooks = z.infer<typeof hooksSchema>;

const rulesSchema = z.array(z.string()).optional();
const settingsFileSchema = z.looseObject({
  hooks: hooksSchema.optional(),
  env: stringRecordSchema.optional(),
  permissions: z.object({ allow: rulesSchema, deny: rulesSchema }).optional(),
});

export interface BaseBranchConfig {
  directory: string;
  claude: z.infer<typeof settingsFileSchema>;
  /** The contents of `.codex/config.toml`. */
  codex: Record<string, unknown>;
  codexHooks: Hooks | undefined;
}

export interface ProjectConfig {
  mcpServers: Record<string, McpServer>;
  /** Set only on a runner. Locally, the CLIs load the user's and the work tree's settings. */
  base: BaseBranchConfig | undefined;
}

export const CONFIG_PATHS = ['.claude', '.codex', '.agents', '.mcp.json', 'CLAUDE.md', 'AGENTS.md'];

const isJson = (text: string): boolean => text.trimStart().startsWith('{');

/** Lists the paths of the base commit that `baseConfigDirectory` must contain. */
export function listConfigPaths({ mcpConfig }: Pick<Settings, 'mcpConfig'>): string[] {
  const mcpConfigPath =
    mcpConfig && !isJson(mcpConfig) && !isAbsolute(mcpConfig) ? posix.normalize(mcpConfig) : undefined;
  return [...CONFIG_PATHS, ...(mcpConfigPath && !mcpConfigPath.startsWith('..') ? [mcpConfigPath] : [])];
}

function parseJsonConfig<T>(schema: z.ZodType<T>, text: string, name: string): T {
  const errors: ParseError[] = [];
  const value = parse(text.trim() || '{}', errors, { allowTrailingComma: true });
  const [error] = errors;
  if (error) throw new UsageError(`${name} is not JSON: ${printParseErrorCode(error.error)} at ${error.offset}.`);
  const { data, error: validationError } = schema.safeParse(value);
  const [issue] = validationError?.issues ?? [];
  if (issue) throw new UsageError(`${name} has a mistake at "${issue.path.join('.')}": ${issue.message}.`);
  return data as T;
}

/** Parses the TOML file at `path`, which may be missing. `name` identifies it in an error message. */
export function readTomlConfig(path: string, name: string): Record<string, unknown> {
  if (!existsSync(path)) return {};
  try {
    return parseToml(new TextDecoder().decode(readFileSync(path)));
  } catch (error) {
    // The later lines of the message quote the file, which may hold a key.
    throw new UsageError(`${name} cannot be read: ${getErrorMessage(error).split('\n', 1)[0]}.`);
  }
}

function readConfiguredServers(
  mcpConfig: string | undefined,
  baseDirectory: string | undefined,
): ProjectConfig['mcpServers'] {
  if (mcpConfig === undefined) return {};
  if (isJson(mcpConfig)) return parseJsonConfig(mcpFileSchema, mcpConfig, '`mcp-config`');
  const path = resolve(baseDirectory ?? '', mcpConfig);
  if (existsSync(path))
    return parseJsonConfig(mcpFileSchema, readFileSync(path, 'utf8'), `\`mcp-config\`'s file ${mcpConfig}`);
  const locationSuffix = baseDirectory === undefined || isAbsolute(mcpConfig) ? '' : ' on the base branch';
  throw new UsageError(
    `\`mcp-config\` is neither JSON nor a file${locationSuffix}. Give the path of one, or its content.`,
  );
}

export function readProjectConfig(
  { mcpConfig }: Pick<Settings, 'mcpConfig'>,
  directory: string | undefined,
): ProjectConfig {
  const configuredServers = readConfiguredServers(mcpConfig, directory);
  if (directory === undefined) return { mcpServers: configuredServers, base: undefined };
  const readConfigFile = <T>(schema: z.ZodType<T>, file: string): T => {
    const path = join(directory, file);
    return parseJsonConfig(schema, existsSync(path) ? readFileSync(path, 'utf8') : '', `The base branch's ${file}`);
  };
  return {
    mcpServers: { ...readConfigFile(mcpFileSchema, '.mcp.json'), ...configuredServers },
    base: {
      directory,
      claude: readConfigFile(settingsFileSchema, '.claude/settings.json'),
      codex: readTomlConfig(join(directory, '.codex/config.toml'), "The base branch's .codex/config.toml"),
      codexHooks: readConfigFile(settingsFileSchema, '.codex/hooks.json').hooks,
    },
  };
}

/** Returns the first of `paths` that exists in `directory`, joined to `directory`. */
export function findFirstExisting(directory: string, ...paths: string[]): string | undefined {
  return paths.map((path) => join(directory, path)).find((path) => existsSync(path));
}
