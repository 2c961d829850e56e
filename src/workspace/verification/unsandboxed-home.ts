import { mkdirSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { WorkspaceContext } from '../context.ts';

/**
 * Gives the checkout at `root` its own `HOME` where there is no sandbox to do so. It links to `homeEntries`, the
 * job's home from before any agent ran, so toolchains work. An agent's changes inside those entries stay visible.
 */
export function createUnsandboxedHome(
  { environmentByRoot }: WorkspaceContext,
  root: string,
  homeEntries: string[],
): void {
  const home = `${root}.home`;
  mkdirSync(home);
  for (const entry of homeEntries) symlinkSync(entry, join(home, basename(entry)));
  environmentByRoot.set(root, { ...environmentByRoot.get(root), HOME: home });
}
