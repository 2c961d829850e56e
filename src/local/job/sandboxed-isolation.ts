// Runs the agent CLIs and the checks in bubblewrap. Each CLI nests a second sandbox for its commands.
import { mkdirSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { buildProfileArguments } from '../../agents/codex/permission-profile.ts';
import { getClaudeConfigDirectory, getCodexConfigDirectory } from '../../agents/config-directories.ts';
import { runExecutable } from '../../agents/run-executable.ts';
import { findExecutable } from '../../process/find-executable.ts';
import type { Launcher } from '../../process/launcher.ts';
import { getTrustedPath } from '../../sandbox/environment.ts';
import { createLocalSandbox } from '../../sandbox/local-sandbox.ts';
import { isWithinDirectory, resolveRealPath, resolveRealPaths } from '../../system/paths.ts';
import { toSingleLine } from '../../text/sanitize.ts';
import { removeDirectoryIfEmpty } from '../install/remove-if-empty.ts';
import { splitEnvironment } from './agent-environment.ts';
import { listRequestLogins } from './hidden-logins.ts';
import { getAgentPoolDirectory, type Isolation, PROBE_TIMEOUT_MS, type SandboxRequest } from './isolation.ts';
import { createShellWrapper } from './shell-wrapper.ts';
import {
  buildCodexFilesystem,
  buildNestedSandboxCommand,
  findUnsandboxableSignIn,
  getClaudeAccess,
  getCodexAccess,
  listTokenHosts,
  withAccess,
} from './sign-ins.ts';

/** Makes each launch's `.claude/` read-only: its settings can name programs that Claude Code runs with its sign-in. */
function withReadOnlyProjectSettings(launcher: Launcher, createdDirectories: Set<string>): Launcher {
  return {
    ...launcher,
    launch(options) {
      if (options.home === 'none') return launcher.launch(options);
      const directory = join(options.cwd, '.claude');
      try {
        mkdirSync(directory);
        createdDirectories.add(directory);
      } catch {
        // It exists, or nothing can create it.
      }
      const readOnlyPaths = resolveRealPath(directory) === directory ? [directory] : [];
      return launcher.launch({ ...options, readable: [...(options.readable ?? []), ...readOnlyPaths] });
    },
  };
}

async function createIsolation(request: SandboxRequest, bubblewrap: string): Promise<Isolation> {
  const { env, project, plan, root, home } = request;
  const { network, passEnv } = plan.inputSettings;
  const { commandEnv, withheldEnv, withheldNames } = splitEnvironment(env, passEnv);
  const stateDirectory = realpathSync(project.stateDirectory);
  const sandbox = await createLocalSandbox({
    bubblewrap,
    home,
    jobEnv: env,
    env: commandEnv,
    workTree: root,
    trustedPath: getTrustedPath(env.PATH, root),
    privateDirectory: join(stateDirectory, 'sandbox'),
    hiddenDirectories: [
      ...[dirname(stateDirectory), env.XDG_CONFIG_HOME, env.GNUPGHOME],
      ...[getClaudeConfigDirectory(env), getCodexConfigDirectory(env)],
    ],
    loginPaths: await listRequestLogins(request),
    isNetworkOpen: network === 'open',
  });
  sandbox.network?.setRules('sign-ins', { public: listTokenHosts(plan) });
  const sandboxCommand = buildNestedSandboxCommand(bubblewrap, env, getAgentPoolDirectory(project));
  const shellWrapper = createShellWrapper({ env, stateDirectory, withheldNames, sandboxCommand });
  const signInVariables = Object.entries(withheldEnv).filter(([name]) => /^(?:ANTHROPIC|CLAUDE)_/.test(name));
  const createdDirectories = new Set<string>();
  return {
    launcher: withReadOnlyProjectSettings(sandbox, createdDirectories),
    network: sandbox.network,
    withheldNames,
    cliAdapters: {
      anthropic: (options) =>
        withAccess(options, getClaudeAccess(env), {
          env: { ...Object.fromEntries(signInVariables), ...shellWrapper.env },
          readable: [shellWrapper.directory],
        }),
      openai(options) {
        // The outer sandbox decides what is writable inside these directories, and what is reachable.
        const projectPaths = isWithinDirectory(root, options.cwd) ? [root, join(root, '.git')] : [options.cwd];
        const filesystem = buildCodexFilesystem(env, {
          write: resolveRealPaths([...projectPaths, ...(options.writable ?? []), home, '/tmp']),
        });
        const profileArgs = buildProfileArguments({ filesystem, network: { enabled: true } });
        const args = options.args[0] === 'app-server' ? [...options.args, ...profileArgs] : options.args;
        return withAccess({ ...options, args }, getCodexAccess(env));
      },
    },
    async close() {
      await sandbox.close();
      shellWrapper.remove();
      for (const directory of createdDirectories) removeDirectoryIfEmpty(directory);
    },
  };
}

/** Resolves to the isolation, or to the reason why no sandbox can start. */
export async function openSandboxedIsolation(request: SandboxRequest): Promise<Isolation | { reason: string }> {
  const { env, project, plan, root, home } = request;
  if ([home, '/tmp', realpathSync(project.stateDirectory)].some((path) => isWithinDirectory(root, path)))
    return { reason: `${root} contains your home, temporary or state directory` };
  if (process.platform === 'darwin') return (await import('./seatbelt-isolation.ts')).openSeatbeltIsolation(request);
  if (process.platform !== 'linux') return { reason: 'it needs Linux or macOS' };
  const bubblewrap = findExecutable('bwrap', { PATH: getTrustedPath(env.PATH, root) });
  if (!bubblewrap) return { reason: 'bubblewrap is not installed' };
  const signIn = findUnsandboxableSignIn(env, plan);
  if (signIn) return { reason: `${signIn} would not work in it` };

  const isolation = await createIsolation(request, bubblewrap);
  const probe = {
    file: bubblewrap,
    args: ['--unshare-user', '--dev-bind', '/', '/', '/bin/sh', '-c', 'test -w .'],
    cwd: project.path,
    allowsNestedSandbox: true,
  };
  const { failure } = await runExecutable(isolation.launcher, probe, PROBE_TIMEOUT_MS);
  if (failure === undefined) return isolation;
  await isolation.close();
  return { reason: `bubblewrap cannot create nested user namespaces here (${toSingleLine(failure)})` };
}
