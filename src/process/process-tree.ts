import type { RunningProcess } from './process-table.ts';

/** Identifies the processes of one launch, even after process ids are reused. */
export interface ProcessTree {
  /** Name of an environment variable that descendants inherit, also in new sessions and after their parent exits. */
  marker: string;
  pid: number;
  /** The time interval in which `pid` is known to identify the launched process. */
  from: number;
  until: number;
}

export function isInProcessTree(tree: ProcessTree, candidate: RunningProcess): boolean {
  if (candidate.startedAt === undefined) return candidate.hasVariable(tree.marker);
  return (
    (candidate.pid === tree.pid || candidate.parent === tree.pid) &&
    candidate.startedAt >= tree.from &&
    candidate.startedAt <= tree.until
  );
}
