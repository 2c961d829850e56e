// The sandbox on macOS: agents' commands run in their CLI's own, and checks in one with the same rules.
import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runExecutable } from '../../agents/run-executable.ts';
import { deferLaunch } from '../../process/defer-launch.ts';
import type { LaunchedProcess, Launcher, LaunchOptions } from '../../process/launcher.ts';
import { createHostNetwork } from '../../sandbox/network/host-network.ts';
import { buildProxyEnvironment } from '../../sandbox/network/proxy-environment.ts';
import { type FileRules, getHomeRules, withLaunchPaths } from '../../sandbox/seatbelt/file-rules.ts';
import { withSeatbelt } from '../../sandbox/seatbelt/seatbelt.ts';
import { hasGlobCharacters, resolveRealPaths } from '../../system/paths.ts';
import { removeRecursively } from '../../system/remove.ts';
import { toSingleLine } from '../../text/sanitize.ts';
import { splitEnvironment } from './agent-environment.ts';
import { configureClaudeSandbox, withCodexSandbox } from './cli-sandboxes.ts';
import { listRequestLogins } from './hidden-logins.ts';
import { type Isolation, openUnsandboxedIsolation, PROBE_TIMEOUT_MS, type SandboxRequest } from './isolation.ts';
import { listPrivateCliPaths, listTokenHosts } from './sign-ins.ts';

/** Succeeds only if the file `$0` can be neither read nor written, and the temporary directory is writable. */
const PROBE_SCRIPT = '! cat "$0" && ! (echo > "$0") && echo > "$TMPDIR/probe"';

const getProbePath = ({ project }: SandboxRequest): string =>
  join(realpathSync(project.stateDirectory), 'sandbox-probe');

async function getJobRules(request: SandboxRequest): Promise<FileRules> {
  const { env, project, home } = request;
  const { write, read, deny } = getHomeRules(home);
  const stateDirectory = realpathSync(project.stateDirectory);
  return {
    write: [...write, ...resolveRealPaths([tmpdir(), '/tmp'])],
    read,
    deny: [
      ...deny,
      ...listPrivateCliPaths(env),
      ...(await listRequestLogins(request)),
      join(stateDirectory, 'runs'),
      getProbePath(request),
    ],
  };
}

/** Does not verify that the sandbox can start. */
export async function createSeatbeltIsolation(request: SandboxRequest): Promise<Isolation> {
  const { env, project, plan } = request;
  const jobRules = await getJobRules(request);
  const unsandboxed = openUnsandboxedIsolation(env, project, plan);
  const { commandEnv } = splitEnvironment(env, plan.inputSettings.passEnv);
  const tempDirectory = realpathSync(mkdtempSync(join(tmpdir(), 'marathon-')));
  // These tools run programs from their caches, so the user's own are read-only.
  const cacheEnv = { npm_config_cache: join(tempDirectory, 'npm'), UV_CACHE_DIR: join(tempDirectory, 'uv') };
  const launcher: Launcher = { sandboxed: true, launch };
  const directory = join(project.stateDirectory, 'sandbox');
  await removeRecursively(directory);
  mkdirSync(directory, { recursive: true });
  const network = createHostNetwork({ jobEnv: env, services: [], directory, launcher });
  const isNetworkOpen = plan.inputSettings.network === 'open';
  network.setRules('sign-ins', { public: listTokenHosts(plan), explicit: isNetworkOpen ? ['*'] : [] });

  function confineLaunch(options: LaunchOptions, filterPort: number): LaunchOptions {
    const rules = withLaunchPaths(jobRules, options);
    const proxyEnv = buildProxyEnvironment(commandEnv, filterPort);
    const provider = plan.clis.find(({ executable }) => executable === options.file)?.provider;
    if (provider === 'anthropic') {
      configureClaudeSandbox(options, rules, filterPort);
      // Claude Code keeps the user's proxy for itself, but must reach the model proxy directly.
      const noProxy = [env.no_proxy ?? env.NO_PROXY, proxyEnv.NO_PROXY].filter(Boolean).join(',');
      return { ...options, env: { ...cacheEnv, NO_PROXY: noProxy, no_proxy: noProxy, ...options.env } };
    }
    const filtered = { ...options, env: { ...cacheEnv, ...proxyEnv, TMPDIR: tempDirectory, ...options.env } };
    return provider === 'openai' ? withCodexSandbox(filtered, rules, env) : withSeatbelt(filtered, rules);
  }

  async function startConfined(options: LaunchOptions): Promise<LaunchedProcess> {
    const { port, close } = await network.openPort(options.networkObserver ?? {});
    const launched = unsandboxed.launcher.launch(confineLaunch(options, port));
    launched.exited.then(close).catch(() => {});
    return launched;
  }

  function launch(options: LaunchOptions): LaunchedProcess {
    // Marathon's own git writes paths that the profile always denies, such as `.vscode/`.
    return options.home === 'none' ? unsandboxed.launcher.launch(options) : deferLaunch(startConfined(options));
  }

  const filteredNetwork = isNetworkOpen ? undefined : network;
  return {
    ...unsandboxed,
    launcher: { ...launcher, network: filteredNetwork },
    network: filteredNetwork,
    async close() {
      network.close();
      await unsandboxed.close();
      await removeRecursively(tempDirectory).catch(() => {});
    },
  };
}

/** Resolves to the isolation once a command has been seen to be confined, or else to the reason why none was. */
export async function openSeatbeltIsolation(request: SandboxRequest): Promise<Isolation | { reason: string }> {
  const globPath = [request.root, request.home].find(hasGlobCharacters);
  if (globPath) return { reason: `the CLIs' sandboxes would take ${globPath} for a pattern` };
  writeFileSync(getProbePath(request), '');
  const isolation = await createSeatbeltIsolation(request);
  const probe = { file: '/bin/sh', args: ['-c', PROBE_SCRIPT, getProbePath(request)], cwd: request.project.path };
  const { failure } = await runExecutable(isolation.launcher, probe, PROBE_TIMEOUT_MS);
  if (failure === undefined) return isolation;
  await isolation.close();
  return { reason: `sandbox-exec does not confine commands here (${toSingleLine(failure)})` };
}
