import { joinMessages } from '../../git/commits.ts';
import { readDeclaredSubmodules } from '../../git/gitmodules.ts';
import type { Repository } from '../../git/repository.ts';
import { type GitPath, SUBMODULE_MODE, splitRecords, type TreeEntries, toBytes } from '../../git/trees.ts';
import { getFileVersion, statInside } from '../../system/nofollow-fs.ts';
import type { WorkspaceContext } from '../context.ts';
import { MAX_FILE_BYTES } from '../filter/blobs.ts';
import type { RejectedChange } from '../filter/report.ts';
import { isAgentIndexIdentical, queryAgentIndex } from '../worktree/agent-index.ts';
import type { GeneratedFiles } from '../worktree/generated-files.ts';
import type { ResolvedPosition } from '../worktree/resolved-position.ts';
import type { ShadowIndex } from '../worktree/shadow-index.ts';
import { createStagedCheck } from '../worktree/staged-check.ts';
import { importCommits, readAgentRefs } from './agent-git.ts';
import { type AgentHistory, EMPTY_HISTORY, mergeAgentWork, readAgentHistory } from './agent-history.ts';

/** All changes made in a worktree, before filtering. */
export interface CollectedWork {
  history: AgentHistory;
  tree: string;
  conflicts: GitPath[];
  /** Changes rejected without reading their content. */
  rejected: RejectedChange[];
}

export interface ChangeCollector {
  /** Stages the files on disk in the shadow index, except `excludedPaths`. */
  stageFiles(excludedPaths: ReadonlySet<GitPath>): Promise<void>;
  /** Does not modify the files on disk or the agent's repository. */
  collect(resolvedPosition: ResolvedPosition): Promise<CollectedWork>;
  /** Collects now. The returned function returns that result if it is still current, or else `undefined`. */
  collectEarly(resolvedPosition: ResolvedPosition): Promise<EarlyCollection>;
}

export type EarlyCollection = (resolvedPosition: ResolvedPosition) => Promise<CollectedWork | undefined>;

export function createChangeCollector(
  context: WorkspaceContext,
  shadowIndex: ShadowIndex,
  generatedFiles: GeneratedFiles,
): ChangeCollector {
  const { repository } = context;
  const { root } = shadowIndex;
  let cached: { resolvedPosition: ResolvedPosition; refs: string; tip: string; history: AgentHistory } | undefined;

  async function readHistorySince(resolvedPosition: ResolvedPosition): Promise<AgentHistory> {
    if (cached?.resolvedPosition !== resolvedPosition) cached = undefined;
    const start = resolvedPosition.start.id;
    let refs = readAgentRefs(root, context.branch);
    if (cached?.refs === JSON.stringify(refs)) return cached.history;
    const tip = cached?.tip ?? resolvedPosition.tip.id;
    const haves = [start, tip, resolvedPosition.merging, context.base?.commit].filter((id) => id !== undefined);
    const referencedCommits = [refs.branch, refs.head, refs.merging, ...refs.autostashes].filter(
      (id) => id !== undefined,
    );
    const wants = [...new Set(referencedCommits)].filter((id) => !haves.includes(id));
    const readable =
      referencedCommits.length > 0 && (wants.length === 0 || (await importCommits(context, root, wants, haves)));
    // If the agent's repository is missing or corrupt, only commit messages since the last snapshot are lost.
    if (!readable)
      refs = { branch: tip, head: tip, merging: resolvedPosition.merging, rebasing: false, autostashes: [] };

    const isUnchanged = refs.branch === start && refs.head === start && !refs.merging && refs.autostashes.length === 0;
    const upstream = context.base?.commit ?? resolvedPosition.merging;
    const history = withPendingMessage(
      isUnchanged
        ? EMPTY_HISTORY
        : await readAgentHistory(repository, refs, { start, initialTip: resolvedPosition.tip.id, tip, upstream }),
      resolvedPosition,
    );
    cached = {
      resolvedPosition,
      refs: JSON.stringify(refs),
      tip: history.commits.at(-1)?.id ?? resolvedPosition.tip.id,
      history,
    };
    return history;
  }

  async function stageFiles(
    excludedPaths: ReadonlySet<GitPath>,
    committed = new Set<GitPath>(),
  ): Promise<RejectedChange[]> {
    const scannedFiles = await shadowIndex.scan();
    const work = generatedFiles.selectAgentWork(scannedFiles, committed).map(({ path }) => path);
    // An agent may force-add an ignored file, which `scan` does not report.
    const forced = [...committed].filter(
      (path) => !generatedFiles.isExcluded(path, false) && !statInside(root, toBytes(path))?.isDirectory(),
    );
    const paths = [...new Set([...work, ...forced])].filter((path) => !excludedPaths.has(path));
    const oversizedPaths = new Set(
      context.publishing ? paths.filter((path) => (statInside(root, toBytes(path))?.size ?? 0) > MAX_FILE_BYTES) : [],
    );
    await shadowIndex.stagePaths(paths.filter((path) => !oversizedPaths.has(path)));
    const toUnreadChange = (path: GitPath): RejectedChange['change'] => ({ path, before: undefined, after: undefined });
    return [
      ...[...oversizedPaths].map((path): RejectedChange => ({ change: toUnreadChange(path), reason: 'size' })),
      ...generatedFiles
        .listEditedPreexisting()
        .map((path): RejectedChange => ({ change: toUnreadChange(path), reason: 'secret' })),
    ];
  }

  /**
   * An ignored file is committed only if the agent's index has it. Removes the others from the shadow index, and
   * returns the paths that it lacks.
   */
  async function alignIgnoredFiles(): Promise<GitPath[]> {
    if (await isAgentIndexIdentical(shadowIndex)) return [];
    const args = ['--cached', '--ignored', '--exclude-standard'];
    const [staged, agentPaths] = await Promise.all([
      shadowIndex.git(['ls-files', '-z', ...args]).then((listing) => new Set(splitRecords(listing))),
      queryAgentIndex(repository, shadowIndex, args),
    ]);
    const expected = new Set(agentPaths ?? staged);
    await shadowIndex.setEntries([...staged.difference(expected)].map((path) => [path, undefined]));
    return [...expected.difference(staged)];
  }

  async function collect(resolvedPosition: ResolvedPosition): Promise<CollectedWork> {
    const [history, forceAdded] = await Promise.all([readHistorySince(resolvedPosition), alignIgnoredFiles()]);
    await shadowIndex.setEntries(await listSubmoduleEntries(repository, history));
    const committed = history.changes.filter(({ after }) => after).map(({ path }) => path);
    const rejected = await stageFiles(new Set(), new Set([...committed, ...forceAdded]));
    return { history, rejected, ...(await mergeAgentWork(repository, await shadowIndex.writeTree(), history)) };
  }

  const readAgentGitVersion = (): string =>
    JSON.stringify([readAgentRefs(root, context.branch), getFileVersion(statInside(root, '.git/index'))]);

  async function collectEarly(earlyPosition: ResolvedPosition): Promise<EarlyCollection> {
    const agentGitVersion = readAgentGitVersion();
    const work = await collect(earlyPosition);
    const isStillStaged = createStagedCheck(
      shadowIndex,
      (files) => generatedFiles.selectAgentWork(files).length + generatedFiles.listEditedPreexisting().length > 0,
    );
    return async (resolvedPosition) => {
      const isSameHistory = resolvedPosition === earlyPosition && readAgentGitVersion() === agentGitVersion;
      if (!isSameHistory || work.rejected.length > 0 || work.tree !== (await shadowIndex.writeTree())) return undefined;
      return (await isStillStaged()) ? work : undefined;
    };
  }

  return { stageFiles: async (excludedPaths) => void (await stageFiles(excludedPaths)), collect, collectEarly };
}

/**
 * Returns the submodule changes in `history`. Git also records a nested repository as a submodule; unless
 * `.gitmodules` declares it, its files are ordinary project files.
 */
async function listSubmoduleEntries(
  repository: Repository,
  { changes, includedCommits }: AgentHistory,
): Promise<TreeEntries> {
  const gitlinks = changes.filter(({ before, after }) => (after ?? before)?.mode === SUBMODULE_MODE);
  if (gitlinks.length === 0) return [];
  const declared = await readDeclaredSubmodules(repository, includedCommits.at(-1) as string);
  return gitlinks
    .filter(({ path, before }) => before?.mode === SUBMODULE_MODE || declared.has(path))
    .map(({ path, after }) => [path, after]);
}

/** Adds the message stored with unfinished work to the first commit that includes that work. */
function withPendingMessage(history: AgentHistory, { tip, message }: ResolvedPosition): AgentHistory {
  const first = history.commits.find(({ parents }) => parents[0] === tip.id);
  if (!first) return { ...history, message: joinMessages([message, history.message]) };
  const amendedCommit = { ...first, message: joinMessages([first.message, message]) };
  return { ...history, commits: history.commits.map((commit) => (commit === first ? amendedCommit : commit)) };
}
