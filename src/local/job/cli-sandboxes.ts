// Configures each CLI's own sandbox. The CLI runs outside it, and so keeps a sign-in that is in the keychain.
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buildProfileArguments } from '../../agents/codex/permission-profile.ts';
import type { Environment, LaunchOptions } from '../../process/launcher.ts';
import type { FileRules } from '../../sandbox/seatbelt/file-rules.ts';
import { resolveRealPaths } from '../../system/paths.ts';
import { buildCodexFilesystem } from './sign-ins.ts';

/** In Claude Code's settings an absolute path starts with two slashes. */
const toSettingsPath = (path: string): string => `/${path}`;

function toPermissionRules(tool: 'Read' | 'Edit', paths: string[]): string[] {
  const patterns = paths.map((path) => toSettingsPath(path).replace(/[\\*?[\]()]/g, '\\$&'));
  return patterns.flatMap((pattern) => [`${tool}(${pattern})`, `${tool}(${pattern}/**)`]);
}

/** Adds the sandbox to the settings file of `launch`. Its commands reach other hosts only through `filterPort`. */
export function configureClaudeSandbox(
  { args }: LaunchOptions,
  { write, read, deny }: FileRules,
  filterPort: number,
): void {
  // A launch without settings, such as `--version`, runs no command.
  const settingsPath = args.includes('--settings') && args[args.indexOf('--settings') + 1];
  if (!settingsPath) return;
  const settings = JSON.parse(readFileSync(settingsPath, 'utf8'));
  const readOnlyPaths = [...read, ...deny, ...resolveRealPaths([dirname(settingsPath)])];
  const sandbox = {
    enabled: true,
    failIfUnavailable: true,
    allowUnsandboxedCommands: false,
    // `permission-mode` decides which commands run.
    autoAllowBashIfSandboxed: false,
    enableWeakerNetworkIsolation: true,
    filesystem: {
      allowWrite: write.map(toSettingsPath),
      denyWrite: readOnlyPaths.map(toSettingsPath),
      denyRead: deny.map(toSettingsPath),
    },
    network: { httpProxyPort: filterPort, allowLocalBinding: true },
  };
  // The sandbox covers only commands, not the file tools.
  const deniedCalls = [...toPermissionRules('Edit', readOnlyPaths), ...toPermissionRules('Read', deny)];
  const permissions = { ...settings.permissions, deny: [...(settings.permissions.deny ?? []), ...deniedCalls] };
  writeFileSync(settingsPath, JSON.stringify({ ...settings, sandbox, permissions }));
}

/** Codex's own proxy passes every request on to the one that the environment of `launch` names. */
export function withCodexSandbox(launch: LaunchOptions, rules: FileRules, env: Environment): LaunchOptions {
  if (launch.args[0] !== 'app-server') return launch;
  // Codex makes `.git` read-only unless a rule names it, and `git mv` writes the index.
  const gitDirectories = resolveRealPaths(rules.write.map((path) => join(path, '.git')));
  const profileArgs = buildProfileArguments({
    filesystem: buildCodexFilesystem(env, { ...rules, write: [...rules.write, ...gitDirectories] }),
    network: {
      enabled: true,
      allow_local_binding: true,
      allow_upstream_proxy: true,
      enable_socks5: false,
      domains: { '*': 'allow' },
    },
  });
  return { ...launch, args: [...launch.args, ...profileArgs, '-c', 'features.network_proxy=true'] };
}
