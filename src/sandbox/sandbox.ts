import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { deferLaunch } from '../process/defer-launch.ts';
import { findExecutable } from '../process/find-executable.ts';
import { GRACE_PERIOD_MS, sendSignal } from '../process/kill-tree.ts';
import type { Home, LaunchedProcess, Launcher, LaunchOptions } from '../process/launcher.ts';
import { listProcesses, withDescendants } from '../process/process-table.ts';
import { superviseProcess, type Terminator } from '../process/supervise.ts';
import { isDistinctive } from '../secrets/credentials.ts';
import { ensureSandboxStarts, findBubblewrap } from './bubblewrap.ts';
import { getTrustedPath } from './environment.ts';
import { HomeStore, type OpenHome } from './homes.ts';
import { buildLaunchMounts } from './launch-mounts.ts';
import { prepareLayout, type SandboxLayout, type SandboxOptions } from './layout.ts';
import { buildMountArguments } from './mounts.ts';
import { createSandboxNetwork, type SandboxNetwork } from './network/sandbox-network.ts';
import { findJobServices, type Service } from './network/services.ts';
import { sanitizeWorkTree } from './work-tree.ts';

export interface Sandbox extends Launcher {
  readonly network?: SandboxNetwork | undefined;
  /** Secret values found in the credential files that the sandbox hides. */
  secrets: string[];
  /** User-facing messages for the board. */
  notices: string[];
  /** Terminates running processes. On a runner, also sanitizes the worktree for later workflow steps. */
  close(): Promise<void>;
}

/** bubblewrap also sets `no_new_privs`, under which sudo gains nothing. */
const ISOLATION_ARGS =
  '--unshare-user --unshare-pid --unshare-ipc --cap-drop ALL --new-session --die-with-parent'.split(' ');
/** With a shell as PID 1, bubblewrap exits only after the kernel has killed all other processes in the namespace. */
const INIT_PROCESS_ARGS = ['--as-pid-1', '/bin/sh', '-c', '"$@"; exit', 'sandbox'];
/** Variables that refer to directories and sockets that do not exist in the sandbox. */
const UNSET_VARIABLE = /^(?:XDG_\w+|DBUS_SESSION_BUS_ADDRESS|DOCKER_HOST|GIT_CONFIG_GLOBAL|TMP|TEMP)$/;

const NOBODY_ID = 65_534;

/** The user is root in a home's namespaces, and gets its own ids back in the sandbox. */
function buildUserArguments({ allowsNestedSandbox }: LaunchOptions): string[] {
  // Mapping uid 0 into a nested user namespace takes a capability, so root appears as another user.
  const isRemapped = allowsNestedSandbox && process.getuid?.() === 0;
  const [uid, gid] = isRemapped ? [NOBODY_ID, NOBODY_ID] : [process.getuid?.(), process.getgid?.()];
  return ['--uid', String(uid), '--gid', String(gid)];
}

function createTerminator(pid: number): Terminator {
  const ended = new AbortController();
  async function signalAll(name: NodeJS.Signals): Promise<number> {
    const descendants = withDescendants(await listProcesses(), ({ parent }) => parent === pid);
    for (const descendant of descendants) sendSignal(descendant.pid, name);
    return descendants.length;
  }
  return {
    cleanUp: async () => ended.abort(),
    async terminate() {
      // PID 1 ignores SIGTERM, so skip the grace period if it has no children yet.
      if ((await signalAll('SIGTERM')) > 1) await sleep(GRACE_PERIOD_MS, undefined, ended).catch(() => {});
      while (!ended.signal.aborted) {
        await signalAll('SIGKILL');
        await sleep(20);
      }
    },
  };
}

interface SandboxSetup {
  bubblewrap: string;
  /** `PATH` without directories that an agent can write. */
  trustedPath: string;
  layout: SandboxLayout;
  /** Finds the host's loopback services that sandboxed processes may reach. */
  findServices(): Promise<Service[]>;
}

/** Creates the launcher for `setup.layout`. It does not touch the work tree, and does not verify that it can start. */
export async function startSandbox(
  options: Pick<SandboxOptions, 'jobEnv' | 'env' | 'isNetworkOpen' | 'dialer'>,
  { bubblewrap, trustedPath, layout, findServices }: SandboxSetup,
): Promise<Sandbox> {
  const inherited = Object.entries(options.env).filter(([name]) => !UNSET_VARIABLE.test(name));
  const directory = mkdtempSync(join(layout.seedDirectory, '..', 'job-'));
  const launcher: Launcher = { sandboxed: true, launch, removeHome: (home) => homes.remove(home) };
  const network = options.isNetworkOpen
    ? undefined
    : createSandboxNetwork({
        ...options,
        services: await findServices(),
        launcher,
        directory: join(directory, 'network'),
      });
  const baseEnv = { ...Object.fromEntries(inherited), ...network?.env, HOME: layout.home, TMPDIR: '/tmp' };
  const searchPath = `${trustedPath}:/usr/bin:/bin`;
  const homes = new HomeStore({
    bubblewrap,
    nsenter: findExecutable('nsenter', { PATH: searchPath }) ?? '/usr/bin/nsenter',
    isolatesNetwork: network !== undefined,
    seedDirectory: layout.seedDirectory,
    cacheLayers: layout.cacheLayers ?? [],
    directory: join(directory, 'homes'),
    searchPath,
  });
  const running = new Set<LaunchedProcess>();

  function spawnSandboxed(launch: LaunchOptions, home?: OpenHome): ChildProcessWithoutNullStreams {
    const variables = Object.entries({ ...baseEnv, ...launch.env });
    const { mounts, file } = buildLaunchMounts(layout, launch, home?.root);
    const bubblewrapArgs = [
      ...ISOLATION_ARGS,
      ...(home ? buildUserArguments(launch) : ['--unshare-net']),
      ...buildMountArguments([...mounts, ...(network?.mounts ?? [])]),
      ...['--chdir', launch.cwd],
      ...variables.flatMap(([name, value]) => (value === undefined ? [] : ['--setenv', name, value])),
    ];
    if (bubblewrapArgs.some((argument) => argument.includes('\0')))
      throw new Error('A path or variable holds a NUL character.');
    const [executable = bubblewrap, ...prefixArgs] = [...(home?.namespaces.enterCommand ?? []), bubblewrap];
    // bubblewrap runs unsandboxed, so it gets an empty environment. Options go through fd 3 to keep keys out of argv.
    const child = spawn(executable, [...prefixArgs, '--args', '3', ...INIT_PROCESS_ARGS, file, ...launch.args], {
      cwd: '/',
      env: {},
      detached: true,
      stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
    });
    (child.stdio[3] as Writable | undefined)?.on('error', () => {}).end(`${bubblewrapArgs.join('\0')}\0`);
    return child as ChildProcessWithoutNullStreams;
  }

  function startProcess(launchOptions: LaunchOptions, home?: OpenHome): LaunchedProcess {
    return superviseProcess(() => spawnSandboxed(launchOptions, home), createTerminator);
  }

  async function startInHome(launchOptions: LaunchOptions, home: Home): Promise<LaunchedProcess> {
    const openHome = await homes.open(home);
    const detach = await network?.loopback.attach(openHome.namespaces, { ...launchOptions.networkObserver });
    const launched = startProcess(launchOptions, openHome);
    launched.exited.then(detach).catch(() => {});
    return launched;
  }

  function launch(launchOptions: LaunchOptions): LaunchedProcess {
    const { home = { name: launchOptions.cwd } } = launchOptions;
    const launched = home === 'none' ? startProcess(launchOptions) : deferLaunch(startInHome(launchOptions, home));
    running.add(launched);
    launched.exited.then(() => running.delete(launched)).catch(() => {});
    return launched;
  }

  async function close(): Promise<void> {
    await Promise.all([...running].map((launched) => launched.terminate()));
    network?.loopback.close();
    await homes.close();
  }

  return {
    ...launcher,
    network,
    close,
    secrets: layout.secrets.filter(isDistinctive),
    notices: layout.notices,
  };
}

/** Sets up the bubblewrap sandbox for one job on a runner. Throws a `UsageError` with the fix if it cannot start. */
export async function createSandboxLauncher(options: SandboxOptions): Promise<Sandbox> {
  const { jobEnv, workTree } = options;
  const runner = {
    path: getTrustedPath(jobEnv.PATH, workTree),
    isHosted: jobEnv.RUNNER_ENVIRONMENT === 'github-hosted',
  };
  const sandbox = await startSandbox(options, {
    bubblewrap: await findBubblewrap(runner),
    trustedPath: runner.path,
    layout: await prepareLayout(options),
    findServices: () => findJobServices(jobEnv, runner),
  });

  async function probe(): Promise<string | undefined> {
    const script = 'test -w . || { echo "the work tree does not belong to this user" >&2; exit 1; }';
    const home = { name: 'probe' };
    const { stderr, exited } = sandbox.launch({ file: '/bin/sh', args: ['-c', script], cwd: workTree, home });
    const [errorOutput, code] = await Promise.all([text(stderr), exited]);
    sandbox.removeHome?.(home).catch(() => {});
    return code === 0 ? undefined : errorOutput || `bubblewrap exited with ${code}`;
  }

  await ensureSandboxStarts(runner, probe);
  return {
    ...sandbox,
    async close() {
      await sandbox.close();
      await sanitizeWorkTree(options);
    },
  };
}
