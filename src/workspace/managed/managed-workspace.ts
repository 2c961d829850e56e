import { mkdirSync, realpathSync } from 'node:fs';
import { relative, resolve, sep } from 'node:path';
import { UsageError } from '../../errors.ts';
import type { Position } from '../../run/journal/schemas.ts';
import { checkSubmodules } from '../check-submodules.ts';
import { createWorkspaceContext, type WorkspaceContext } from '../context.ts';
import { createWorkspace, type HostWorkspace } from '../create-workspace.ts';
import type { PublishingOptions, WorkspaceOptions } from '../options.ts';
import { MAIN_WORKTREE } from '../workspace.ts';
import { readCommitLayout } from '../worktree/commit-layout.ts';
import { RUNTIME_ARTIFACT_RULES, writeExcludes } from '../worktree/excludes.ts';
import { resolvePosition } from '../worktree/resolved-position.ts';
import { getShadowIndexDirectory, openShadowIndex } from '../worktree/shadow-index.ts';
import type { Worktree } from '../worktree/worktree.ts';
import { createManagedWorktree } from './managed-worktree.ts';
import { resetCheckout } from './reset-checkout.ts';

/** A workspace whose main worktree is a job's directory, and whose commits are pushed. */
export interface ManagedWorkspace extends HostWorkspace {
  /** Returns an error message with the fix if `commit` has submodules that are not checked out. */
  checkSubmodules(commit: string, setup: readonly string[]): Promise<string | undefined>;
}

async function openMainWorktree(context: WorkspaceContext, position: Position): Promise<Worktree> {
  const { repository, mainRoot } = context;
  const shadowIndex = openShadowIndex(context, getShadowIndexDirectory(repository, MAIN_WORKTREE), mainRoot);
  const [resolvedPosition, layout] = await Promise.all([
    resolvePosition(repository, position),
    readCommitLayout(repository, position.commit),
  ]);
  writeExcludes(repository, RUNTIME_ARTIFACT_RULES, layout.trackedModules);
  shadowIndex.setHead(position.commit);
  const existingFiles = await resetCheckout(shadowIndex, resolvedPosition.tree);
  return createManagedWorktree(context, { shadowIndex, layout, ...existingFiles }, resolvedPosition);
}

export function createManagedWorkspace(
  options: WorkspaceOptions & { publishing: PublishingOptions },
): ManagedWorkspace {
  const { path, publishing, repository } = options;
  mkdirSync(path, { recursive: true });
  const subdirectory = relative(resolve(path), resolve(path, publishing.workDir ?? '.')).replaceAll(sep, '/');
  if (subdirectory.split('/')[0] === '..')
    throw new UsageError('`work-dir` must be a directory inside the repository.');
  const context = createWorkspaceContext(options, { mainRoot: realpathSync(path), subdirectory, publishing });
  return {
    ...createWorkspace(context, (position) => openMainWorktree(context, position)),
    checkSubmodules: (commit, setup) => checkSubmodules(repository, context.mainRoot, commit, setup),
  };
}
