// What each agent CLI needs inside the sandbox to stay signed in, and what its commands must not see of that.
import { existsSync, mkdirSync, readdirSync, realpathSync } from 'node:fs';
import { basename, join } from 'node:path';
import { readClaudeSettings } from '../../agents/claude/user-settings.ts';
import type { PermissionProfile } from '../../agents/codex/permission-profile.ts';
import { getClaudeConfigDirectory, getCodexConfigDirectory } from '../../agents/config-directories.ts';
import type { Provider } from '../../models/catalog.ts';
import type { Environment, LaunchOptions } from '../../process/launcher.ts';
import { getHomeDirectory } from '../../system/home-directory.ts';
import { hasGlobCharacters, resolveRealPath, resolveRealPaths } from '../../system/paths.ts';
import type { JobPlan } from './plan.ts';

type SignInAccess = Pick<LaunchOptions, 'env' | 'writable' | 'readable'>;

/** The hosts at which a CLI renews a subscription's token. */
const TOKEN_HOSTS: Readonly<Record<Provider, string[]>> = {
  anthropic: ['platform.claude.com', 'console.anthropic.com'],
  openai: ['auth.openai.com'],
};

/** The entries of Claude Code's config directory that its commands and hooks may read. */
const SHARED_CLAUDE_ENTRY = /^(?:skills|commands|agents|hooks|plugins|scripts|bin|.*\.(?:sh|py|m?js|ts))$/;

/** The entries of a CLI's config directory that hold credentials or the user's conversations. */
const PRIVATE_ENTRY =
  /auth|credentials|secrets|config\.toml|claude\.json|sessions$|^(?:settings\.json|history\.jsonl|\.env|backups)$/;

export const listTokenHosts = ({ access }: JobPlan): string[] =>
  (['anthropic', 'openai'] as const).flatMap((provider) =>
    access[provider] === 'subscription' ? TOKEN_HOSTS[provider] : [],
  );

/** Names a sign-in of the run's CLIs that depends on a program, file or service which the sandbox hides. */
export function findUnsandboxableSignIn(env: Environment, { clis, providers }: JobPlan): string | undefined {
  const accountsByProvider = clis.filter(({ provider }) => providers.includes(provider));
  for (const {
    provider,
    accounts: [account],
  } of accountsByProvider) {
    if (!account) continue;
    if (provider === 'anthropic' && readClaudeSettings(env).apiKeyHelper) return "Claude Code's apiKeyHelper";
    const isInKeyring = !account.credential.credentials && !existsSync(join(getCodexConfigDirectory(env), 'auth.json'));
    if (provider === 'openai' && isInKeyring) return "Codex's sign-in in the system keyring";
  }
  return undefined;
}

/** Creates `directory`, since a command could otherwise plant settings there, and returns its real path. */
function prepareConfigDirectory(directory: string): string {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  return realpathSync(directory);
}

const listEntries = (directory: string): string[] =>
  existsSync(directory) ? readdirSync(directory).map((name) => join(directory, name)) : [];

/** Lists the targets of the symlinks that dotfile managers and skill installers leave in a config directory. */
function listLinkTargets(directory: string): string[] {
  const entries = [directory, ...resolveRealPaths([join(directory, 'skills')])].flatMap(listEntries);
  return resolveRealPaths(entries.filter((path) => resolveRealPath(path) !== path));
}

/** Returns the launch of a CLI with the variables and paths of `grants`. */
export function withAccess(options: LaunchOptions, ...grants: SignInAccess[]): LaunchOptions {
  const layers = [...grants, options];
  return {
    ...options,
    env: Object.assign({}, ...layers.map(({ env }) => env)),
    writable: layers.flatMap(({ writable = [] }) => writable),
    readable: layers.flatMap(({ readable = [] }) => readable),
    allowsNestedSandbox: true,
  };
}

const getClaudeStateFile = (env: Environment): string => join(realpathSync(getHomeDirectory(env)), '.claude.json');

export function getClaudeAccess(env: Environment): SignInAccess {
  const directory = prepareConfigDirectory(getClaudeConfigDirectory(env));
  const isDefault = directory === join(realpathSync(getHomeDirectory(env)), '.claude');
  return {
    env: isDefault ? {} : { CLAUDE_CONFIG_DIR: directory },
    writable: [directory, getClaudeStateFile(env)],
    readable: listLinkTargets(directory),
  };
}

export function getCodexAccess(env: Environment): SignInAccess {
  const directory = prepareConfigDirectory(getCodexConfigDirectory(env));
  const sharedDirectory = join(getHomeDirectory(env), '.agents');
  return {
    env: { CODEX_HOME: directory },
    writable: [directory],
    readable: [...listLinkTargets(directory), ...listLinkTargets(sharedDirectory), join(sharedDirectory, 'skills')],
  };
}

const listPrivateEntries = (directory: string): string[] =>
  resolveRealPaths(listEntries(directory).filter((path) => PRIVATE_ENTRY.test(basename(path))));

/** Lists the files of both CLIs that no command may read. */
export const listPrivateCliPaths = (env: Environment): string[] => [
  ...[getClaudeConfigDirectory(env), getCodexConfigDirectory(env)].flatMap(listPrivateEntries),
  ...resolveRealPaths([getClaudeStateFile(env)]),
];

/** Builds the file rules of Codex's commands: `pathsByAccess`, and no change to its settings or access to its sign-in. */
export function buildCodexFilesystem(
  env: Environment,
  { write = [], read = [], deny = [] }: Partial<Record<'read' | 'write' | 'deny', readonly string[]>>,
): PermissionProfile['filesystem'] {
  const directory = prepareConfigDirectory(getCodexConfigDirectory(env));
  // Codex refuses to start with such a path, so the working directory is named by its role too.
  const isLiteral = (path: string): boolean => !hasGlobCharacters(path);
  return Object.fromEntries([
    [':workspace_roots', { '.': 'write' }],
    ...write.filter(isLiteral).map((path) => [path, 'write']),
    ...[':root', directory, ...read].filter(isLiteral).map((path) => [path, 'read']),
    ...[...deny, ...listPrivateEntries(directory)].map((path) => [path, 'deny']),
  ]);
}

/**
 * Builds the command that nests a sandbox without Claude Code's sign-in. Its user namespace also denies access to
 * Claude Code's environment and memory. `readOnlyDirectory` holds the settings that Marathon passes to Claude Code.
 */
export function buildNestedSandboxCommand(bubblewrap: string, env: Environment, readOnlyDirectory: string): string[] {
  const directory = prepareConfigDirectory(getClaudeConfigDirectory(env));
  const sharedNames = ['shell-snapshots', ...readdirSync(directory).filter((name) => SHARED_CLAUDE_ENTRY.test(name))];
  const readOnlyPaths = [readOnlyDirectory, ...sharedNames.map((name) => join(directory, name))];
  const secretFiles = resolveRealPaths([
    getClaudeStateFile(env),
    ...['settings.json', '.credentials.json'].map((name) => join(directory, name)),
  ]);
  return [
    ...[bubblewrap, '--unshare-user', '--cap-drop', 'ALL', '--dev-bind', '/', '/', '--tmpfs', directory],
    ...['--uid', String(process.getuid?.()), '--gid', String(process.getgid?.())],
    ...readOnlyPaths.flatMap((path) => ['--ro-bind-try', path, path]),
    ...secretFiles.flatMap((path) => ['--ro-bind', '/dev/null', path]),
  ];
}
