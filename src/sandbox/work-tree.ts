// The worktree outlives the sandbox: later steps and other actions' post steps use it with the job's secrets.
import { chmodSync, existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { withoutCredentials } from '../secrets/credentials.ts';
import { isWithinDirectory, listAncestorDirectories, resolveRealPath } from '../system/paths.ts';
import { removeRecursively } from '../system/remove.ts';

export interface WorkTreePaths {
  workTree: string;
  privateDirectory: string;
}

const SETTINGS_FILES = [
  '.npmrc',
  '.yarnrc',
  '.yarnrc.yml',
  '.pypirc',
  'pip.conf',
  '.bundle/config',
  '.cargo/config.toml',
];
const CREDENTIAL_FILE = /^(?:\.netrc|\.git-credentials|gha-kubeconfig-\w+)$/;
/** The post step of a local action runs from this directory. */
const LOCAL_ACTIONS = '.github/actions';

const getBackupDirectory = (privateDirectory: string): string => join(privateDirectory, 'sandbox', 'originals');
/** The marker is a sibling of `workTree`, where agents cannot write and a self-hosted runner's next job finds it. */
const getUsedMarkerPath = (workTree: string): string => `${workTree}.marathon-used`;

const isFile = (path: string): boolean => resolveRealPath(path) === path && lstatSync(path).isFile();

function listFiles(path: string): string[] {
  if (!lstatSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
  return readdirSync(path).flatMap((name) => listFiles(join(path, name)));
}

function makeDirectoryWritable(directory: string): void {
  const { mode } = lstatSync(directory);
  if ((mode & 0o700) !== 0o700) chmodSync(directory, mode | 0o700);
}

function findGitConfigFiles(gitDirectory: string): string[] {
  const listSubdirectories = (directory: string): string[] =>
    existsSync(directory)
      ? readdirSync(directory, { withFileTypes: true })
          .filter((entry) => entry.isDirectory())
          .map(({ name }) => join(directory, name))
      : [];
  const configFile = join(gitDirectory, 'config');
  // A submodule name may contain slashes, so recurse until a `config` file is found.
  return isFile(configFile)
    ? [configFile, ...listSubdirectories(join(gitDirectory, 'modules')).flatMap(findGitConfigFiles)]
    : listSubdirectories(gitDirectory).flatMap(findGitConfigFiles);
}

/** Deletes the files left by an earlier job's agents, unless a checkout has since replaced them. */
async function removeStaleFiles(workTree: string): Promise<void> {
  if (existsSync(getUsedMarkerPath(workTree)) && !existsSync(join(workTree, '.git'))) {
    await Promise.all(readdirSync(workTree).map((name) => removeRecursively(join(workTree, name))));
  }
  try {
    writeFileSync(getUsedMarkerPath(workTree), '');
  } catch {
    // If the parent directory is not writable, this is not a runner's workspace and no later job reuses it.
  }
}

/**
 * Removes the credentials that earlier steps left in `workTree`, and returns their values. `credentialPaths` are the
 * clouds' logins and the files that withheld variables refer to. They are emptied without being searched.
 */
export async function prepareWorkTree(
  { workTree, privateDirectory }: WorkTreePaths,
  credentialPaths: string[],
): Promise<string[]> {
  await removeStaleFiles(workTree);
  const backupDirectory = getBackupDirectory(privateDirectory);
  mkdirSync(backupDirectory, { recursive: true });
  const backedUpPaths: string[] = [];
  async function backUpPath(path: string): Promise<void> {
    const name = relative(workTree, path);
    if (existsSync(path)) await cp(path, join(backupDirectory, name), { recursive: true, verbatimSymlinks: true });
    backedUpPaths.push(name);
  }
  if (resolveRealPath(join(workTree, LOCAL_ACTIONS)) === join(workTree, LOCAL_ACTIONS))
    await backUpPath(join(workTree, LOCAL_ACTIONS));

  const gitDirectory = join(workTree, '.git');
  const gitConfigFiles = lstatSync(gitDirectory, { throwIfNoEntry: false })?.isDirectory()
    ? findGitConfigFiles(gitDirectory)
    : [];
  const credentialFileNames = readdirSync(workTree).filter((name) => CREDENTIAL_FILE.test(name));
  const credentialFiles = new Set(
    credentialPaths.filter((path) => isWithinDirectory(workTree, path)).flatMap(listFiles),
  );
  const filesToEmpty = new Set([...credentialFileNames.map((name) => join(workTree, name)), ...credentialFiles]);
  const files = new Set([...gitConfigFiles, ...SETTINGS_FILES.map((name) => join(workTree, name)), ...filesToEmpty]);
  const secrets: string[] = [];
  for (const path of [...files].filter((file) => isWithinDirectory(workTree, file) && isFile(file))) {
    const stripped = withoutCredentials(readFileSync(path, 'utf8'));
    if (stripped.secrets.length === 0 && !filesToEmpty.has(path)) continue;
    if (!gitConfigFiles.includes(path)) await backUpPath(path);
    writeFileSync(path, filesToEmpty.has(path) ? '' : stripped.text);
    if (!credentialFiles.has(path)) secrets.push(...stripped.secrets);
  }
  writeFileSync(`${backupDirectory}.json`, JSON.stringify(backedUpPaths));
  return secrets;
}

/**
 * Removes `.git`, because a later `git` would use the config, hooks and index that an agent could write, and restores
 * the original local actions and credential files. Call it only after all sandboxed processes have exited.
 */
export async function sanitizeWorkTree({ workTree: workTreePath, privateDirectory }: WorkTreePaths): Promise<void> {
  const backupDirectory = getBackupDirectory(privateDirectory);
  const workTree = resolveRealPath(workTreePath);
  if (!workTree || !existsSync(`${backupDirectory}.json`)) return;
  makeDirectoryWritable(workTree);
  await removeRecursively(join(workTree, '.git'));
  for (const name of JSON.parse(readFileSync(`${backupDirectory}.json`, 'utf8')) as string[]) {
    // An agent may have replaced an ancestor directory with a symlink.
    const ancestors = listAncestorDirectories(join(workTree, name)).filter((ancestor) =>
      isWithinDirectory(workTree, ancestor),
    );
    for (const directory of ancestors.reverse()) {
      if (lstatSync(directory, { throwIfNoEntry: false })?.isDirectory()) makeDirectoryWritable(directory);
      else rmSync(directory, { force: true });
    }
    await removeRecursively(join(workTree, name));
    mkdirSync(dirname(join(workTree, name)), { recursive: true });
    await cp(join(backupDirectory, name), join(workTree, name), { recursive: true, verbatimSymlinks: true });
  }
  rmSync(`${backupDirectory}.json`);
}
