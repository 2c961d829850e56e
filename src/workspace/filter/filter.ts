import type { Repository } from '../../git/repository.ts';
import { type Change, type GitPath, SUBMODULE_MODE, toText } from '../../git/trees.ts';
import type { Withheld } from '../../run/journal/schemas.ts';
import { isUnstorable } from '../../run/selectors.ts';
import { createRedactor } from '../../secrets/redact.ts';
import type { PublishingOptions } from '../options.ts';
import { getBlobIds, MAX_FILE_BYTES, searchBlobs } from './blobs.ts';
import { isWorkflowPath } from './paths.ts';
import { createSecretFinder, findAddedSecretCandidates, isInCommit } from './secrets.ts';

export type WithholdReason = Withheld['reason'];

export interface InspectionResult {
  /** Paths whose changes must not be pushed, with the reason. */
  withheld: Map<GitPath, WithholdReason>;
  /** Files that gained conflict markers, whether or not a merge wrote them. */
  markedPaths: GitPath[];
}

/** Decides which changes may leave the runner. Without `publishing`, it only detects conflict markers. */
export interface ChangeFilter {
  /** `base` is a commit whose content is already public. `conflicts` are the files that a merge left unresolved. */
  inspect(changes: readonly Change[], base: string, conflicts?: readonly GitPath[]): Promise<InspectionResult>;
  /** Records that GitHub rejected at least one of these `versions` of a file, so that `inspect` withholds them. */
  recordRejection(versions: readonly Change[], reason: WithholdReason): Promise<void>;
  redact(text: string): string;
}

const CONFLICT_MARKER = /\n(?:<{7}|>{7}) [^\n]{0,200}\n/g;
const isMarker = (match: string): boolean => match.startsWith('\n');
const findMarkers = (text: string): string[] => text.match(CONFLICT_MARKER) ?? [];

export function createChangeFilter(repository: Repository, publishing: PublishingOptions | undefined): ChangeFilter {
  const rejectedPaths = new Map<GitPath, WithholdReason>();
  const rejectedBlobs = new Map<string, WithholdReason>();
  const rejectedSecrets = new Set<string>();
  const alreadyPublic = new Map<string, Promise<boolean>>();
  let areWorkflowsRejected = false;

  async function containsNewSecret(matches: string[], base: string): Promise<boolean> {
    for (const secret of matches) {
      if (!alreadyPublic.has(secret)) alreadyPublic.set(secret, isInCommit(repository, base, secret));
      if (!(await alreadyPublic.get(secret))) return true;
    }
    return false;
  }

  function getReasonByPath({ path, before, after }: Change): WithholdReason | undefined {
    if (isWorkflowPath(path) && (areWorkflowsRejected || !publishing?.canPushWorkflows())) return 'workflow';
    // There is no way to verify that a submodule's new commit exists on its remote.
    if (after?.mode === SUBMODULE_MODE && before?.id !== after.id) return 'rejected';
    return rejectedPaths.get(path);
  }

  async function findNewConflictMarkers(candidates: Array<{ change: Change; markers: string[] }>): Promise<GitPath[]> {
    const previousBlobs = await searchBlobs(
      repository,
      getBlobIds(candidates.map(({ change }) => change.before)),
      findMarkers,
    );
    return candidates
      .filter(({ change, markers }) =>
        markers.some((match) => !previousBlobs.get(change.before?.id ?? '')?.matches.has(match)),
      )
      .map(({ change }) => change.path);
  }

  return {
    async inspect(changes, base, conflicts = []) {
      const findSecrets = publishing ? createSecretFinder([...publishing.getSecrets(), ...rejectedSecrets]) : () => [];
      const ids = getBlobIds(changes.map(({ after }) => after));
      const blobs = await searchBlobs(repository, ids, (text) => [...findSecrets(text), ...findMarkers(text)]);
      const withheld = new Map<GitPath, WithholdReason>();
      const candidates = [];
      for (const change of changes) {
        const { path, before, after } = change;
        const blob = blobs.get(after?.id ?? '');
        const matches = [...(blob?.matches ?? [])];
        const markers = matches.filter(isMarker);
        if (markers.length > 0) candidates.push({ change, markers });
        if (!publishing) continue;
        const secrets = [...matches.filter((match) => !isMarker(match)), ...(before ? [] : findSecrets(path))];
        let reason = rejectedBlobs.get(after?.id ?? '') ?? getReasonByPath(change);
        // Withholding the resolution of a conflict would silently revert one side of the merge.
        if (reason === 'workflow' && conflicts.includes(path)) reason = undefined;
        if (blob && blob.size > MAX_FILE_BYTES) reason = 'size';
        if (await containsNewSecret(secrets, base)) reason = 'secret';
        if (reason) withheld.set(path, reason);
      }
      return {
        withheld,
        markedPaths: await findNewConflictMarkers(candidates.filter(({ change }) => !withheld.has(change.path))),
      };
    },

    async recordRejection(versions, reason) {
      if (reason === 'workflow') areWorkflowsRejected = true;
      if (reason === 'rejected') for (const { path } of versions) rejectedPaths.set(path, reason);
      const secretCandidates = reason === 'secret' ? await findAddedSecretCandidates(repository, versions) : [];
      for (const candidate of secretCandidates) rejectedSecrets.add(toText(candidate));
      if (!isUnstorable({ reason }) || secretCandidates.length > 0) return;
      for (const id of getBlobIds(versions.map(({ after }) => after))) rejectedBlobs.set(id, reason);
    },

    redact: (text) => createRedactor([...(publishing?.getSecrets() ?? []), ...rejectedSecrets])(text),
  };
}
