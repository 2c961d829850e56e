// Finds the files that a worker has and the verification checkout lacks, which may be why a check fails only there.

import { posix } from 'node:path';
import { toGitPath, toText } from '../../git/trees.ts';
import type { Home } from '../../process/launcher.ts';
import { readOutput } from '../../process/read-output.ts';
import { listInside, statInside } from '../../system/nofollow-fs.ts';
import type { WorkspaceContext } from '../context.ts';
import type { Worktree } from '../worktree/worktree.ts';
import { createReusablePathMatcher } from './reusable-paths.ts';
import { listUncommittedPaths } from './seed.ts';

const MAX_LISTED_PATHS = 25;
const MAX_VISITED_PATHS = 10_000;
/** A missing directory with more entries is listed as one path. */
const MAX_EXPANDED_ENTRIES = 5;
const IRRELEVANT_PATH = /(?:^|\/)(?:__pycache__|\.[\w-]*cache|\.git|\.bin)\/$|\.(?:log|dist-info\/)$/;
const PACKAGE_DIRECTORY = /(?:^|\/)(?:node_modules\/(?:@[^/]+\/)?|site-packages\/)[^@/]+\/$/;

async function listProjectPaths(worker: Worktree, checkout: Worktree): Promise<string[]> {
  const { root } = worker.shadowIndex;
  const isReusable = createReusablePathMatcher(root);
  const queue = (await listUncommittedPaths(worker)).filter(({ tracked }) => !tracked).map(({ path }) => toText(path));
  const missingPaths: string[] = [];
  for (const path of queue) {
    if (IRRELEVANT_PATH.test(path)) continue;
    const name = path.replace(/\/$/, '');
    const isExpandable = path !== name && queue.length < MAX_VISITED_PATHS && !PACKAGE_DIRECTORY.test(path);
    const entries = isExpandable ? listInside(root, name) : undefined;
    const isMissing = !statInside(checkout.shadowIndex.root, name);
    if (isMissing && (!entries || entries.length > MAX_EXPANDED_ENTRIES)) missingPaths.push(path);
    else for (const entry of entries ?? []) queue.push(`${path}${entry.name}${entry.isDirectory() ? '/' : ''}`);
  }
  const getRank = (path: string): number => Number(isReusable(toGitPath(path)));
  return missingPaths.sort((a, b) => getRank(a) - getRank(b));
}

/** Skips caches, the agent CLIs' files, and the top-level directory that holds the job's workspace, `$0`. */
const LIST_HOME_SCRIPT = `cd && top=\${0#"$HOME"/} && find . -maxdepth 5 \\( -path "./\${top%%/*}" -o -path ./go/pkg \\
  -o -name '.cache' -o -name .npm -o -name '.claude*' -o -name .codex -o -name registry -o -name __pycache__ \\
  \\) -prune -o -print0`;
const LIST_HOME_TIMEOUT_MS = 20_000;

async function listHome({ launcher, mainRoot }: WorkspaceContext, cwd: string, home: Home): Promise<Set<string>> {
  const search = launcher.launch({ file: '/bin/sh', args: ['-c', LIST_HOME_SCRIPT, mainRoot], cwd, home });
  const output = await readOutput(search, LIST_HOME_TIMEOUT_MS);
  return new Set(output.split('\0').slice(0, -1));
}

async function listHomePaths(context: WorkspaceContext, worker: Worktree, checkout: Worktree): Promise<string[]> {
  const { homes, launcher } = context;
  if (!launcher.sandboxed) return [];
  const [workerPaths, checkoutPaths] = await Promise.all([
    listHome(context, worker.path, homes.getAgentHome(worker.shadowIndex.root)),
    listHome(context, checkout.path, homes.getCheckHome(checkout.shadowIndex.root)),
  ]);
  return [...workerPaths.difference(checkoutPaths)]
    .filter((path) => checkoutPaths.has(posix.dirname(path)))
    .map((path) => path.replace('.', '~'));
}

/** Lists source files before dependencies. Paths are relative to the agents' working directory, or start with `~/`. */
export async function listWorkerOnlyPaths(
  context: WorkspaceContext,
  worker: Worktree,
  checkout: Worktree,
): Promise<string[]> {
  const [projectPaths, homePaths] = await Promise.all([
    listProjectPaths(worker, checkout),
    listHomePaths(context, worker, checkout),
  ]);
  const toRelativePath = (path: string): string =>
    posix.relative(`/${context.subdirectory}`, `/${path}`) + (path.endsWith('/') ? '/' : '');
  return [...projectPaths.slice(0, MAX_LISTED_PATHS).map(toRelativePath), ...homePaths.slice(0, MAX_LISTED_PATHS)];
}
