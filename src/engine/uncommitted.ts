// Records the changes that agents made and that are in no commit, and passes them on to later workers.
import { listUncommittedForWorker } from '../prompts/uncommitted.ts';
import type { Directory } from '../workspace/workspace.ts';
import type { StepContext } from './step-context.ts';

/**
 * While an agent is running, pass `includeUpdates: false`, so that a growing log is not stored again and again.
 * A failure is only logged, since it must not cost the commit or snapshot; the next call reports the same changes.
 */
export async function recordUncommitted(
  { state, host, report, log }: StepContext,
  directory: Directory,
  options: { includeUpdates: boolean; isAfterCommit?: boolean },
): Promise<void> {
  const { changes = [], resolved = [] } =
    (await directory
      .reportUncommitted({ recorded: state.uncommitted ?? [], ...options })
      .catch((error) => log(`Uncommitted changes could not be listed: ${error}`))) ?? {};
  if (changes.length === 0 && resolved.length === 0) return;
  for (const { patch, patchFile } of changes) if (patch && patchFile) host.texts.write(patchFile, host.redact(patch));
  report({ type: 'uncommitted-updated', changes: changes.map(({ patch: _patch, ...record }) => record), resolved });
}

/** Writes the patches that a leg's prompt names to `.marathon/`. */
export async function writeUncommittedPatches({ state, host }: StepContext, directory: Directory): Promise<void> {
  for (const { patchFile } of listUncommittedForWorker(state)) {
    if (!patchFile || (await directory.hasFile(`.marathon/${patchFile}`))) continue;
    await directory.writeFile(patchFile, await host.texts.read(patchFile));
  }
}
