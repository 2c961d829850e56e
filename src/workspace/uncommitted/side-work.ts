// Work that an agent left in its repository but off the work branch: stashes, other branches and linked worktrees.
import { rmSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { readCommit } from '../../git/commits.ts';
import type { Repository } from '../../git/repository.ts';
import { type Change, EMPTY_TREE, listChanges, splitRecords, toGitPath, updateTree } from '../../git/trees.ts';
import { listInside, readInside } from '../../system/nofollow-fs.ts';
import type { WorkspaceContext } from '../context.ts';
import {
  importCommits,
  listAgentBranches,
  parseCommitId,
  readAgentFile,
  resolveAgentHead,
} from '../managed/agent-git.ts';
import { isLinkedWorktree } from '../worktree/linked-worktrees.ts';
import type { ShadowIndex } from '../worktree/shadow-index.ts';
import type { UncommittedCandidate } from './reporter.ts';
import { storeFiles } from './store-files.ts';

/** A commit in the agent's repository that may hold work. For a linked worktree, it is the worktree's HEAD. */
interface SideRef {
  reason: 'stash' | 'branch' | 'worktree';
  source: string;
  commit: string;
}

const SHORT_ID_LENGTH = 8;

function listLinkedWorktreeRefs(root: string): SideRef[] {
  return listInside(root, '.git/worktrees').flatMap(({ name }): SideRef[] => {
    const commit = resolveAgentHead(root, `worktrees/${name}/HEAD`);
    const gitFile = readAgentFile(root, `worktrees/${name}/gitdir`)?.trim();
    if (!commit || !gitFile) return [];
    const detachedHead: SideRef = { reason: 'branch', source: commit.slice(0, SHORT_ID_LENGTH), commit };
    const source = relative(root, dirname(resolve(root, '.git/worktrees', name, gitFile))).replaceAll(sep, '/');
    const isInside = /^(?!\.\.(\/|$))[^:]+$/.test(source) && isLinkedWorktree(root, toGitPath(`${source}/`));
    return isInside ? [detachedHead, { reason: 'worktree', source, commit }] : [detachedHead];
  });
}

function listSideRefs(root: string): SideRef[] {
  const toRef = (reason: SideRef['reason'], commit: string): SideRef => ({
    reason,
    source: commit.slice(0, SHORT_ID_LENGTH),
    commit,
  });
  const stashLog = readAgentFile(root, 'logs/refs/stash')?.split('\n') ?? [];
  const stashes = stashLog.flatMap((line) => parseCommitId(line.slice(41)) ?? []);
  const headLog = readInside(root, '.git/logs/HEAD')?.content.toString() ?? '';
  const detachedHeads = headLog.match(/(?<=\tcheckout: moving from )[0-9a-f]{40}(?= to )/g) ?? [];
  const refs = [
    ...stashes.map((commit) => toRef('stash', commit)),
    ...[...listAgentBranches(root)].map(([source, commit]): SideRef => ({ reason: 'branch', source, commit })),
    ...detachedHeads.map((commit) => toRef('branch', commit)),
    ...listLinkedWorktreeRefs(root),
  ];
  const groups = Map.groupBy(refs, ({ reason, source, commit }) => (reason === 'worktree' ? source : commit));
  return [...groups.values()].map(([first]) => first as SideRef);
}

async function listStashChanges(repository: Repository, commit: string): Promise<Change[]> {
  const [base, , untracked] = (await readCommit(repository, commit)).parents;
  return [
    ...(await listChanges(repository, base ?? commit, commit)),
    ...(await listChanges(repository, EMPTY_TREE, untracked ?? EMPTY_TREE)),
  ];
}

/** Returns the combined changes of the commits that only `tip` has. */
async function listBranchChanges(repository: Repository, tip: string, knownCommits: string[]): Promise<Change[]> {
  const log = await repository.git([
    'rev-list',
    '--first-parent',
    '--parents',
    tip,
    '--not',
    '--tags',
    ...knownCommits,
  ]);
  if (log === '') return [];
  const [, forkPoint = EMPTY_TREE] = log.slice(log.lastIndexOf('\n') + 1).split(' ');
  return listChanges(repository, forkPoint, tip);
}

async function listLinkedWorktreeChanges(
  context: WorkspaceContext,
  shadowIndex: ShadowIndex,
  { source, commit }: SideRef,
): Promise<Change[]> {
  const { repository } = context;
  const cwd = join(shadowIndex.root, source);
  const env = { GIT_INDEX_FILE: repository.createTempPath(), GIT_WORK_TREE: cwd };
  try {
    await repository.git(['read-tree', commit], { env });
    const listing = await repository.gitBytes(['ls-files', '-z', '-m', '-o', '--exclude-standard'], { env, cwd });
    const paths = splitRecords(listing).filter((path) => !path.endsWith('/'));
    const toOuterPath = (path: string): string => `${toGitPath(source)}/${path}`;
    const entries = await storeFiles(context, shadowIndex.root, paths.map(toOuterPath));
    const tree = await updateTree(
      repository,
      commit,
      paths.map((path) => [path, entries.get(toOuterPath(path))]),
    );
    return await listChanges(repository, commit, tree);
  } finally {
    rmSync(env.GIT_INDEX_FILE, { force: true });
  }
}

/**
 * Returns a function that lists the changes off the work branch whose content is not in the shadow index.
 * `knownCommits` are commits whose work is accounted for; Marathon's repository must have them.
 */
export function createSideWorkReader(
  context: WorkspaceContext,
  shadowIndex: ShadowIndex,
): (knownCommits: string[]) => Promise<UncommittedCandidate[]> {
  const { repository } = context;
  const importedCommits = new Set<string>();

  async function listRefChanges(ref: SideRef, knownCommits: string[]): Promise<Change[]> {
    const { reason, commit } = ref;
    const isKnown = knownCommits.includes(commit);
    if (isKnown && reason === 'branch') return [];
    if (!isKnown && !importedCommits.has(commit)) {
      if (!(await importCommits(context, shadowIndex.root, [commit], knownCommits))) return [];
      importedCommits.add(commit);
    }
    if (reason === 'stash') return listStashChanges(repository, commit);
    if (reason === 'branch') return listBranchChanges(repository, commit, knownCommits);
    return listLinkedWorktreeChanges(context, shadowIndex, ref);
  }

  return async (knownCommits) => {
    const candidatesByRef: UncommittedCandidate[][] = [];
    for (const ref of listSideRefs(shadowIndex.root)) {
      const changes = await listRefChanges(ref, knownCommits);
      if (changes.length === 0) continue;
      const tree = await shadowIndex.writeTree();
      const entries = changes.map(({ path, after }) => [path, after] as const);
      const differences = await listChanges(repository, tree, await updateTree(repository, tree, entries));
      const differingPaths = new Set(differences.map(({ path }) => path));
      candidatesByRef.push(
        changes
          .filter(({ path }) => differingPaths.has(path))
          .map((change) => ({ reason: ref.reason, source: ref.source, path: change.path, change })),
      );
    }
    return candidatesByRef.flat();
  };
}
