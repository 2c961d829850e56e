import { mkdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import type { Environment } from '../process/launcher.ts';
import { isWithinDirectory, resolveRealPath, resolveRealPaths } from '../system/paths.ts';
import { getTrustedPath } from './environment.ts';
import { listHiddenDirectories, listHiddenFiles } from './hidden-paths.ts';
import { createHomeOverlay } from './home-overlay.ts';
import type { CacheLayer } from './homes.ts';
import type { JobMounts } from './launch-mounts.ts';
import { findLoginPaths, isCredentialFile, readFileSecrets } from './login-paths.ts';
import { createMounts, findCoveringMount, findRenamableDirectories, isHostPathVisible, type Mount } from './mounts.ts';
import type { Dialer } from './network/dialer.ts';
import { findToolchains, getPnpmStore } from './toolchains.ts';
import { prepareWorkTree, type WorkTreePaths } from './work-tree.ts';

export interface SandboxOptions extends WorkTreePaths {
  /** The job's unfiltered environment, used to locate the runner's directories. */
  jobEnv: Environment;
  /** The filtered environment that sandboxed processes receive. */
  env: Environment;
  actionDirectory: string;
  /** If true, processes share the host's network and no filter starts. */
  isNetworkOpen?: boolean;
  dialer?: Dialer | undefined;
}

export interface SandboxLayout extends JobMounts {
  home: string;
  cacheLayers?: CacheLayer[];
  secrets: string[];
  notices: string[];
}

/** Finds the files that withheld variables such as `GOOGLE_APPLICATION_CREDENTIALS` refer to. */
export function findCredentialFiles({ jobEnv, env }: Pick<SandboxOptions, 'jobEnv' | 'env'>): string[] {
  const values = Object.entries(jobEnv).map(([name, value]) =>
    name in env || /^(?:INPUT|STATE|ACTIONS|GITHUB|MARATHON)_/.test(name) ? undefined : value,
  );
  return resolveRealPaths(values.filter((value) => value && isAbsolute(value))).filter(isCredentialFile);
}

/** `own` lists directories that the sandbox replaces with private versions in `store`. */
export function buildCommonMounts(
  { hidden, own, shown }: Record<'hidden' | 'own' | 'shown', string[]>,
  copyMounts: Mount[],
  store: string,
): Mount[] {
  const createOverlayMount = (path: string): Mount => {
    mkdirSync(join(store, path), { recursive: true });
    return { kind: 'writable', path, from: join(store, path) };
  };
  const overlayMounts = own.map(createOverlayMount);
  const mounts = [...createMounts('hidden', hidden), ...overlayMounts];
  const isInOverlay = ({ path }: Mount): boolean =>
    overlayMounts.some((mount) => mount === findCoveringMount(mounts, dirname(path)));
  for (const path of shown.toSorted()) if (!isHostPathVisible(mounts, path)) mounts.push({ kind: 'readable', path });
  // A copy inside an overlaid directory is already visible through that directory's mount.
  mounts.push(...copyMounts.filter((copy) => !isInOverlay(copy)));
  const pinnedDirectories = mounts.filter(isInOverlay).flatMap(({ path }) => findRenamableDirectories(mounts, path));
  return [...pinnedDirectories.map(createOverlayMount), ...mounts];
}

/** Computes the mounts common to all sandboxed processes of a job, and creates the seed of their homes. */
export async function prepareLayout(options: SandboxOptions): Promise<SandboxLayout> {
  const { jobEnv, env } = options;
  for (const directory of [options.workTree, options.privateDirectory]) mkdirSync(directory, { recursive: true });
  const [workTree = '', realPrivateDirectory = ''] = resolveRealPaths([options.workTree, options.privateDirectory]);
  const seedDirectory = join(realPrivateDirectory, 'sandbox', 'seed');
  const tempMount: Mount = { kind: 'writable', path: '/tmp', from: join(seedDirectory, 'tmp') };
  mkdirSync(join(seedDirectory, 'tmp'), { recursive: true });
  const home = resolveRealPath(jobEnv.HOME) ?? homedir();
  const credentialPaths = [
    ...findCredentialFiles(options),
    ...findLoginPaths({ jobEnv, env, workTree, home, cwd: workTree }),
  ];
  const secrets = readFileSecrets(credentialPaths);

  const hidden = [...listHiddenDirectories(jobEnv), '/tmp', workTree, realPrivateDirectory];
  const isRestricted = (directory: string): boolean =>
    [...hidden, home].some((restrictedPath) => isWithinDirectory(directory, restrictedPath)) ||
    isWithinDirectory(workTree, directory) ||
    isWithinDirectory(realPrivateDirectory, directory);
  const toolchains = findToolchains(env, home, isRestricted);
  const overlayPaths = {
    home,
    store: join(seedDirectory, 'copies'),
    pnpmStore: getPnpmStore(env, home),
    searchPath: getTrustedPath(jobEnv.PATH, workTree),
  };
  const excludeWorkTree = (paths: string[]): string[] => paths.filter((path) => !isWithinDirectory(workTree, path));
  const overlay = await createHomeOverlay(
    { ...toolchains, settings: excludeWorkTree(toolchains.settings) },
    overlayPaths,
  );
  secrets.push(
    ...overlay.secrets,
    ...(await prepareWorkTree({ workTree, privateDirectory: realPrivateDirectory }, credentialPaths)),
  );

  const isCopied = (path: string): boolean => toolchains.copied.some((directory) => isWithinDirectory(directory, path));
  const shown = [...excludeWorkTree(toolchains.shown), ...resolveRealPaths(['/etc/resolv.conf'])].filter(
    (path) => !isCopied(path),
  );
  const own = [
    home,
    ...resolveRealPaths([jobEnv.RUNNER_TEMP]).filter((path) => ![realPrivateDirectory, '/tmp'].includes(path)),
  ];
  return {
    home,
    secrets,
    notices: overlay.notices,
    workTree,
    mounts: [...buildCommonMounts({ hidden, own, shown }, overlay.mounts, overlayPaths.store), tempMount],
    seedDirectory,
    actionFiles: resolveRealPaths(['dist', 'action.yml'].map((name) => join(options.actionDirectory, name))),
    secretPaths: [...listHiddenFiles(jobEnv), ...excludeWorkTree(credentialPaths)],
  };
}
