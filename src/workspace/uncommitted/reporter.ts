// Reports the changes of one worktree that are in no commit, each with a patch unless it must not be stored.

import { hash } from 'node:crypto';
import { basename } from 'node:path';
import { createPatches } from '../../git/patches.ts';
import { type Change, type GitPath, splitRecords, toBytes, toGitPath, toText } from '../../git/trees.ts';
import type { Uncommitted } from '../../run/journal/schemas.ts';
import { statInside } from '../../system/nofollow-fs.ts';
import type { WorkspaceContext } from '../context.ts';
import { getBlobIds, searchBlobs } from '../filter/blobs.ts';
import type { WithholdReason } from '../filter/filter.ts';
import { findPathsRequiringDrivers } from '../managed/filter-drivers.ts';
import { openMarathonDirectory } from '../marathon-directory.ts';
import type { Directory, UncommittedReport } from '../workspace.ts';
import type { Worktree } from '../worktree/worktree.ts';
import { storeFiles } from './store-files.ts';

/** With neither `change` nor `fileVersion`, the path is only named. */
export interface UncommittedCandidate extends Pick<Uncommitted, 'reason' | 'source' | 'unstored'> {
  path: GitPath;
  change?: Change | undefined;
  /** Set if the content is to be read from `path` on disk. */
  fileVersion?: string;
}

const MAX_STORED_FILE_BYTES = 10 << 20;
/** Limits for the patches of one report. */
const MAX_STORED_BYTES = 40 << 20;
const MAX_STORED_FILES = 1000;
/** A larger file, or a log, is not stored again at every snapshot. */
const MAX_INTERIM_UPDATE_BYTES = 256 << 10;
const LOG_FILE = /\.log$|(^|\/)nohup\.out$/;

/** Files that projects ignore because they hold credentials, in a form that no token pattern may match. */
const CREDENTIAL_FILE =
  /(^|\/)(\.env(\.[^/]*)?|\.(npmrc|netrc|pypirc|envrc)|id_(rsa|ed25519|ecdsa)|[^/]*\.(env|pem|key|p12|pfx|jks|tfvars|tfstate)|[^/]*(secret|credential)s?([^/]*\.(json|ya?ml|toml|ini|txt))?)$/i;

const getVersion = ({ change, fileVersion }: UncommittedCandidate): string =>
  fileVersion ?? `${change?.before?.id} ${change?.after?.id} ${change?.after?.mode}`;

/** `listCandidates` returns all uncommitted changes that the worktree has now. */
export function createUncommittedReporter(
  context: WorkspaceContext,
  { shadowIndex, preexistingFiles }: Pick<Worktree, 'shadowIndex' | 'preexistingFiles'>,
  listCandidates: (ignoredPaths?: GitPath[]) => Promise<UncommittedCandidate[]>,
): Directory['reportUncommitted'] {
  const { repository, filter } = context;
  const { root } = shadowIndex;
  const reportedVersions = new Map<string, string>();
  const getId = ({ reason, source, path }: UncommittedCandidate): string =>
    hash('sha1', JSON.stringify([basename(shadowIndex.gitDirectory), reason, source, path])).slice(0, 12);

  /** Sets `change` from the file on disk, and `unstored` where a size limit applies. */
  async function loadContent(candidates: UncommittedCandidate[]): Promise<void> {
    const getIds = ({ change }: UncommittedCandidate): string[] => getBlobIds([change?.before, change?.after]);
    const blobs = await searchBlobs(repository, candidates.flatMap(getIds), () => []);
    const getSize = (candidate: UncommittedCandidate): number => {
      if (!candidate.fileVersion) return Math.max(0, ...getIds(candidate).map((id) => blobs.get(id)?.size ?? 0));
      if (candidate.path.endsWith('/')) return Number.POSITIVE_INFINITY;
      return Number(statInside(root, toBytes(candidate.path))?.size ?? 0);
    };
    const sized = candidates.map((candidate) => ({ candidate, size: getSize(candidate) }));
    let totalBytes = 0;
    for (const [index, { candidate, size }] of sized.sort((a, b) => a.size - b.size).entries()) {
      totalBytes += size;
      if (size > MAX_STORED_FILE_BYTES || totalBytes > MAX_STORED_BYTES || index >= MAX_STORED_FILES)
        candidate.unstored = 'size';
    }
    const onDisk = candidates.filter(({ fileVersion, unstored }) => fileVersion && !unstored);
    const entries = await storeFiles(
      context,
      root,
      onDisk.map(({ path }) => path),
    );
    for (const candidate of onDisk) {
      const after = entries.get(candidate.path);
      candidate.change = after && { path: candidate.path, before: undefined, after };
    }
  }

  /** A patch shows the old content too, so both sides of each change are inspected. */
  async function findSecretPaths(changes: Change[]): Promise<Set<GitPath>> {
    if (!context.publishing) return new Set();
    const reversed = changes.map(({ path, before, after }) => ({ path, before: after, after: before }));
    const inspect = async (side: Change[]): Promise<Map<GitPath, WithholdReason>> =>
      (await filter.inspect(side, shadowIndex.getHead() ?? '')).withheld;
    const reasonMaps = await Promise.all([
      inspect(changes),
      inspect(reversed),
      findPathsRequiringDrivers(
        shadowIndex,
        changes.map(({ path }) => path),
      ),
    ]);
    const isSecret = ({ path, before, after }: Change): boolean =>
      reasonMaps.some((reasons) => reasons.get(path) === 'secret') ||
      (!before && CREDENTIAL_FILE.test(path)) ||
      preexistingFiles.has(path) ||
      getBlobIds([before, after]).some(preexistingFiles.hasContent);
    return new Set(changes.filter(isSecret).map(({ path }) => path));
  }

  /** `candidates` have the same `reason` and `source`, so their paths are distinct. */
  async function describeCandidates(candidates: UncommittedCandidate[]): Promise<UncommittedReport['changes']> {
    const changes = candidates.flatMap(({ change, unstored }) => (change && !unstored ? [change] : []));
    const secretPaths = changes.length > 0 ? await findSecretPaths(changes) : new Set();
    const patches = await createPatches(
      repository,
      changes.filter(({ path }) => !secretPaths.has(path)),
    );
    return candidates.map((candidate) => {
      const { reason, source, path } = candidate;
      const patch = patches.get(path);
      return {
        id: getId(candidate),
        path: filter.redact(toText(path)),
        reason,
        source: source && filter.redact(source),
        unstored: secretPaths.has(path) ? 'secret' : candidate.unstored,
        patch,
        patchFile: patch && `uncommitted/${hash('sha1', patch).slice(0, 12)}.patch`,
      };
    });
  }

  /** Returns the ids in `recorded` of files that have since been committed, or that a command has since written. */
  async function findResolvedFiles(recorded: readonly Uncommitted[]): Promise<string[]> {
    const files = recorded.filter(({ reason }) => reason === 'ignored' || reason === 'unreadable');
    if (files.length === 0) return [];
    const trackedPaths = new Set(splitRecords(await shadowIndex.git(['ls-files', '-z'])));
    const isResolved = (path: GitPath): boolean => trackedPaths.has(path) || context.commandOutputs.has(path);
    return files.filter(({ path }) => isResolved(toGitPath(path))).map(({ id }) => id);
  }

  function isCheapToUpdate({ path, fileVersion }: UncommittedCandidate): boolean {
    if (!fileVersion) return true;
    if (path.endsWith('/') || LOG_FILE.test(path)) return false;
    return (statInside(root, toBytes(path))?.size ?? 0) <= MAX_INTERIM_UPDATE_BYTES;
  }

  function isReportDue(id: string, candidate: UncommittedCandidate, includeUpdates: boolean): boolean {
    if (!reportedVersions.has(id)) return true;
    return reportedVersions.get(id) !== getVersion(candidate) && (includeUpdates || isCheapToUpdate(candidate));
  }

  return async ({ recorded, includeUpdates, isAfterCommit }) => {
    const ignoredPaths = isAfterCommit ? shadowIndex.getScannedIgnored() : undefined;
    const current = new Map((await listCandidates(ignoredPaths)).map((candidate) => [getId(candidate), candidate]));
    const vanishedIds = [...reportedVersions.keys()].filter((id) => !current.has(id));
    const unreported = [...current]
      .filter(([id, candidate]) => isReportDue(id, candidate, includeUpdates))
      .map(([, candidate]) => ({ ...candidate }));
    await loadContent(unreported.filter(({ change, fileVersion }) => change || fileVersion));
    const changes: UncommittedReport['changes'] = [];
    for (const group of Map.groupBy(unreported, ({ reason, source }) => `${reason} ${source}`).values()) {
      changes.push(...(await describeCandidates(group)));
    }
    const resolvedFileIds = (await findResolvedFiles(recorded)).filter((id) => !current.has(id));

    for (const id of vanishedIds) reportedVersions.delete(id);
    for (const candidate of unreported) reportedVersions.set(getId(candidate), getVersion(candidate));
    // Without a remote, the user finds the patches in the main directory.
    for (const { patch, patchFile } of context.publishing ? [] : changes) {
      if (patch && patchFile) openMarathonDirectory(context.mainRoot, context.subdirectory).write(patchFile, patch);
    }
    return { changes, resolved: [...new Set([...vanishedIds, ...resolvedFileIds])] };
  };
}
