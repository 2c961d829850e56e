// The agent's `.git` directory. Marathon accesses it as plain files, and runs git in it only through the launcher.

import { constants, copyFileSync, existsSync, readFileSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import {
  listInside,
  makeDirectoryInside,
  readInside,
  removeInside,
  replaceInside,
  statInside,
  writeInside,
} from '../../system/nofollow-fs.ts';
import { removeRecursively } from '../../system/remove.ts';
import type { WorkspaceContext } from '../context.ts';
import { readExcludes } from '../worktree/excludes.ts';
import type { ResolvedPosition } from '../worktree/resolved-position.ts';
import type { ShadowIndex } from '../worktree/shadow-index.ts';

/** Commit ids read from the agent's repository; `undefined` where the ref is missing or invalid. */
export interface AgentRefs {
  branch: string | undefined;
  head: string | undefined;
  merging: string | undefined;
  rebasing: boolean;
  /** Edits that git stashed for a rebase or merge that is still in progress. */
  autostashes: string[];
}

const IN_PROGRESS_STATE_FILE =
  /\.lock$|^(rebase-|BISECT_|MERGE_|SQUASH_MSG|sequencer|AUTO_MERGE|commondir|config\.worktree)|^(CHERRY_PICK|REVERT|REBASE)_HEAD$/;
const IMPORT_TIMEOUT_MS = 10 * 60_000;
export const parseCommitId = (text: string | undefined): string | undefined => text?.match(/^[0-9a-f]{40}\b/)?.[0];

/**
 * Resets the agent's repository to `position`, with a copy of the shadow index. Keeps hooks, config, stashes and other branches.
 */
export async function resetAgentGit(
  context: WorkspaceContext,
  shadowIndex: ShadowIndex,
  position: ResolvedPosition,
): Promise<void> {
  if (context.publishing?.history?.isComplete() === false) context.shallowRoots.add(shadowIndex.root);
  try {
    writeAgentGit(context, shadowIndex, position);
  } catch {
    // An agent has made part of `.git` read-only.
    await removeRecursively(join(shadowIndex.root, '.git'));
    writeAgentGit(context, shadowIndex, position);
  }
  if (statInside(shadowIndex.root, '.git/packed-refs')) return;
  // Without the history, `waitForHistory` adds the tags.
  const tags = context.shallowRoots.has(shadowIndex.root) ? Buffer.alloc(0) : await listTags(context);
  writeCloneRefs(context, shadowIndex.root, tags);
}

/** Waits for the repository's history, and gives it and its tags to the worktrees that were entered without it. */
export async function waitForHistory(context: WorkspaceContext, signal: AbortSignal): Promise<void> {
  const { publishing, shallowRoots, environmentByRoot } = context;
  await publishing?.history?.waitUntilComplete(signal);
  if (shallowRoots.size === 0) return;
  const tags = await listTags(context);
  for (const root of shallowRoots.intersection(environmentByRoot)) {
    removeInside(root, '.git/shallow');
    writeCloneRefs(context, root, tags);
  }
  shallowRoots.clear();
}

const listTags = ({ repository }: WorkspaceContext): Promise<Buffer> =>
  repository.gitBytes(['for-each-ref', '--format=%(objectname) %(refname)', 'refs/tags/']);

/** Writes the refs that a fresh clone has: the tags, and a local branch for the base. */
function writeCloneRefs({ base }: WorkspaceContext, root: string, tags: Buffer): void {
  const baseBranch = Buffer.from(base ? `${base.commit} refs/heads/${base.name}\n` : '');
  writeInside(root, '.git/packed-refs', Buffer.concat([Buffer.from('# pack-refs with: \n'), baseBranch, tags]));
  if (base) writeInside(root, '.git/refs/remotes/origin/HEAD', `ref: refs/remotes/origin/${base.name}\n`);
}

function writeAgentGit(context: WorkspaceContext, shadowIndex: ShadowIndex, { tip, merging }: ResolvedPosition): void {
  const { repository, branch, base } = context;
  const { root } = shadowIndex;
  const ensureGitFile = (name: string, text: string): void => {
    if (readAgentFile(root, name) !== text) writeInside(root, `.git/${name}`, text);
  };
  const staleFiles = listInside(root, '.git')
    .map(({ name }) => name)
    .filter((name) => IN_PROGRESS_STATE_FILE.test(name));
  for (const name of [...staleFiles, `refs/heads/${branch}.lock`]) {
    removeInside(root, `.git/${name}`);
  }
  const config = readAgentFile(root, 'config') ?? '';
  if (!config.includes('[marathon]') || /^\s*(bare\s*=\s*true|worktree\s*=)/im.test(config))
    ensureGitFile('config', formatAgentConfig(context));
  if (!statInside(root, '.git/hooks')) makeDirectoryInside(root, '.git/hooks');
  ensureGitFile('HEAD', `ref: refs/heads/${branch}\n`);
  ensureGitFile(`refs/heads/${branch}`, `${tip.id}\n`);
  if (merging) ensureGitFile('MERGE_HEAD', `${merging}\n`);
  if (base) ensureGitFile(`refs/remotes/origin/${base.name}`, `${base.commit}\n`);
  ensureGitFile('objects/info/alternates', `${join(repository.gitDir, 'objects').replaceAll('\\', '/')}\n`);
  ensureGitFile('info/exclude', readExcludes(repository));
  const shallow = join(repository.gitDir, 'shallow');
  // Once the history is complete, only the state ref is shallow.
  if (existsSync(shallow) && !context.publishing?.history?.isComplete())
    ensureGitFile('shallow', readFileSync(shallow, 'utf8'));
  replaceInside(root, '.git/index', (temporary) => {
    copyFileSync(shadowIndex.indexFile, temporary, constants.COPYFILE_EXCL);
    // Preserve the index mtime: git trusts cached stat data only for files older than the index.
    const { atime, mtime } = statSync(shadowIndex.indexFile);
    utimesSync(temporary, atime, mtime);
  });
}

function formatAgentConfig({ repository: { identity }, publishing }: WorkspaceContext): string {
  const url = publishing?.remoteUrl;
  const remote = url
    ? `[remote "origin"]\n\turl = ${JSON.stringify(url)}\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n`
    : '';
  return `[core]
	repositoryformatversion = 0
	filemode = ${process.platform !== 'win32'}
	logAllRefUpdates = true
[user]
	name = ${JSON.stringify(identity.name)}
	email = ${JSON.stringify(identity.email)}
[commit]
	gpgSign = false
[gc]
	auto = 0
[lfs]
	skipDownloadErrors = true
[marathon]
	made = true
${remote}`;
}

export function readAgentFile(root: string, name: string): string | undefined {
  return readInside(root, `.git/${name}`)?.content.toString();
}

function readPackedRefs(root: string): Map<string, string> {
  const matches = (readAgentFile(root, 'packed-refs') ?? '').matchAll(/^([0-9a-f]{40}) (.+)$/gm);
  return new Map(matches.map(([, commit = '', ref = '']) => [ref, commit]));
}

function resolveRef(root: string, ref: string): string | undefined {
  const looseRef = readAgentFile(root, ref);
  return looseRef === undefined ? readPackedRefs(root).get(ref) : parseCommitId(looseRef);
}

/** Resolves `headFile`, which is `HEAD` or that of a linked worktree. */
export function resolveAgentHead(root: string, headFile: string): string | undefined {
  const head = readAgentFile(root, headFile);
  const checkedOut = head?.match(/^ref: (refs(?:\/[^./\s\\:\0][^/\s\\:\0]*)+)\s*$/)?.[1];
  return checkedOut ? resolveRef(root, checkedOut) : parseCommitId(head);
}

/** Returns the tip of each local branch, by name. */
export function listAgentBranches(root: string): Map<string, string> {
  const refs = readPackedRefs(root);
  const directories = ['refs/heads'];
  for (const directory of directories) {
    for (const entry of listInside(root, `.git/${directory}`)) {
      const ref = `${directory}/${entry.name}`;
      const commit = parseCommitId(readAgentFile(root, ref));
      if (entry.isDirectory()) directories.push(ref);
      else if (commit) refs.set(ref, commit);
    }
  }
  const branches = refs.entries().filter(([ref]) => ref.startsWith('refs/heads/'));
  return new Map(branches.map(([ref, commit]) => [ref.slice('refs/heads/'.length), commit]));
}

export function readAgentRefs(root: string, branch: string): AgentRefs {
  const autostashFiles = ['rebase-merge/autostash', 'rebase-apply/autostash', 'MERGE_AUTOSTASH'];
  return {
    branch: resolveRef(root, `refs/heads/${branch}`),
    head: resolveAgentHead(root, 'HEAD'),
    merging: parseCommitId(readAgentFile(root, 'MERGE_HEAD')),
    rebasing: ['rebase-merge', 'rebase-apply'].some((name) => statInside(root, `.git/${name}`)),
    autostashes: autostashFiles.flatMap((name) => parseCommitId(readAgentFile(root, name)) ?? []),
  };
}

/** Imports `wants` from the agent's repository as a validated pack. Returns whether all reachable objects arrived. */
export async function importCommits(
  { repository, launcher }: WorkspaceContext,
  root: string,
  wants: readonly string[],
  haves: readonly string[],
): Promise<boolean> {
  const packProcess = launcher.launch({
    file: repository.executable,
    args: ['--git-dir=.git', 'pack-objects', '--revs', '--local', '--stdout', '--quiet', '--window=0'],
    cwd: root,
    env: {
      GIT_ALTERNATE_OBJECT_DIRECTORIES: join(repository.gitDir, 'objects'),
      GIT_NO_REPLACE_OBJECTS: '1',
      GIT_CONFIG_GLOBAL: '/dev/null',
    },
  });
  packProcess.stdin.on('error', () => {}).end(`${[...wants, ...haves.map((id) => `^${id}`)].join('\n')}\n`);
  packProcess.stderr.resume();
  const timer = setTimeout(() => {
    packProcess.terminate().catch(() => {});
  }, IMPORT_TIMEOUT_MS);
  try {
    const unpack = await repository.tryGit(['unpack-objects', '-q', '--strict'], { input: packProcess.stdout });
    if (unpack.exitCode !== 0) return false;
    const revisions = [...wants.map((id) => `${id}^{commit}`), '--not', ...haves];
    return (await repository.tryGit(['rev-list', '--objects', '--quiet', ...revisions])).exitCode === 0;
  } finally {
    clearTimeout(timer);
    packProcess.stdout.resume();
    await packProcess.terminate();
  }
}
