import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readHandoffBytes } from '../../project-state/handoff-file.ts';
import { getLockHolderPid } from '../../project-state/run-lock.ts';
import { listAncestorDirectories } from '../../system/paths.ts';
import type { Invocation } from '../invocation.ts';
import { ProjectStore } from '../store/project-store.ts';

/**
 * Returns the nearest project at or above `start` with a live run, or else with any run or a handoff, or else `start`.
 * The search ends at the root of a git repository, since a run above that belongs to another project.
 */
export function findEnclosingProject(invocation: Invocation, start: ProjectStore): ProjectStore {
  const paths = [start.path, ...listAncestorDirectories(start.path)];
  const rootIndex = paths.findIndex((path) => existsSync(join(path, '.git')));
  const projects = paths.slice(0, rootIndex + 1 || undefined).map((path) => new ProjectStore(invocation, path));
  const project =
    projects.find(({ stateDirectory }) => getLockHolderPid(stateDirectory) !== undefined) ??
    projects.find((candidate, index) => candidate.findLatestRun() || (index === 0 && readHandoffBytes(start.path))) ??
    start;
  if (project.path !== start.path) invocation.stderr.write(`Using the run in ${project.path}\n`);
  return project;
}
