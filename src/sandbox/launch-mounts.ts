import { statSync } from 'node:fs';
import { basename, isAbsolute, join, relative } from 'node:path';
import type { LaunchOptions } from '../process/launcher.ts';
import { isWithinDirectory, resolveRealPath, resolveRealPaths } from '../system/paths.ts';
import { listUnixSockets } from './hidden-paths.ts';
import { createMounts, isHostPathVisible, type Mount } from './mounts.ts';

/** Sandbox configuration common to all launches of a job. */
export interface JobMounts {
  workTree: string;
  mounts: Mount[];
  /** The initial content of every home. Each of `mounts` that has a `from` path refers to this directory. */
  seedDirectory: string;
  /** The action's own files. With `uses: ./`, code that Marathon has not loaded yet is inside the worktree. */
  actionFiles: string[];
  /** Files and directories outside the work tree that no launch may read. */
  secretPaths: string[];
  /** Git-ignored paths, relative to the work tree, that agents and checks may read neither there nor in a copy of it. */
  workTreeSecrets?: string[];
}

/** The mounts of one launch, and the path of its executable inside the sandbox. */
export interface LaunchMounts {
  mounts: Mount[];
  file: string;
}

/** Adds a mount for the executable `file` if it is installed in a hidden directory. */
function withExecutable(mounts: Mount[], file: string): LaunchMounts {
  const realFile = isAbsolute(file) ? resolveRealPath(file) : undefined;
  if (!realFile || (isHostPathVisible(mounts, file) && isHostPathVisible(mounts, realFile))) return { mounts, file };
  if (isHostPathVisible(mounts, realFile)) return { mounts, file: realFile };
  // An executable installed by npm needs its sibling packages.
  const packages = /^.*?\/node_modules(?=\/)/.exec(realFile)?.[0];
  if (packages) return { mounts: [...mounts, { kind: 'readable', path: packages }], file: realFile };
  const path = join('/run/marathon', basename(file));
  return { mounts: [...mounts, { kind: 'readable', path, from: realFile }], file: path };
}

/** Redirects a mount of the seed directory to `homeRoot` or, without a home, to an empty directory. */
function toHomeMount(mount: Mount, seedDirectory: string, homeRoot: string | undefined): Mount {
  if (mount.from === undefined) return mount;
  if (homeRoot) return { ...mount, from: join(homeRoot, relative(seedDirectory, mount.from)) };
  return { kind: statSync(mount.from).isDirectory() ? 'hidden' : 'masked', path: mount.path };
}

export const createSecretMount = (path: string): Mount => ({
  kind: statSync(path, { throwIfNoEntry: false })?.isDirectory() ? 'hidden' : 'masked',
  path,
});

const createSelfMount = (path: string): Mount => ({ kind: 'writable', path, from: path });

export function buildLaunchMounts(job: JobMounts, launch: LaunchOptions, homeRoot: string | undefined): LaunchMounts {
  const writable = resolveRealPaths([launch.cwd, ...(launch.writable ?? [])]);
  const isAgentWritable = (path: string): boolean =>
    [job.workTree, ...writable].some((directory) => isWithinDirectory(directory, path));
  const baseMounts: Mount[] = [
    ...job.mounts.map((mount) => toHomeMount(mount, job.seedDirectory, homeRoot)),
    ...createMounts('readable', resolveRealPaths(launch.readable ?? [])),
    ...createMounts('writable', writable),
    // Codex's sandbox masks a socket under every path at which the mount table shows `/tmp`, and fails if one is missing.
    ...(homeRoot && launch.allowsNestedSandbox ? [createSelfMount(join(homeRoot, 'tmp'))] : []),
  ];
  // Do not resolve an executable in an agent-writable path, where it could be a symlink to a hidden file.
  const { mounts, file } = isAgentWritable(launch.file)
    ? { mounts: baseMounts, file: launch.file }
    : withExecutable(baseMounts, launch.file);
  const isVisible = (path: string): boolean => isHostPathVisible(mounts, path);
  const actionFiles = job.actionFiles.filter((path) => isVisible(path) && isAgentWritable(path));
  const secrets = [...resolveRealPaths(job.secretPaths), ...listUnixSockets()].filter(
    (path) => isVisible(path) && !isAgentWritable(path),
  );
  const workTreeSecrets = (homeRoot ? (job.workTreeSecrets ?? []) : [])
    .flatMap((name) => [job.workTree, ...writable].map((root) => join(root, name)))
    .filter((path) => isVisible(path) && resolveRealPath(path) === path);
  const secretMounts = [...secrets, ...workTreeSecrets].map(createSecretMount);
  return { mounts: [...mounts, ...createMounts('readable', actionFiles), ...secretMounts], file };
}
