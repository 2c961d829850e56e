// The input and the output of the static analysis.

/** `before` is undefined for an added file, and `after` for a deleted one. */
export interface FileChange {
  path: string;
  before: string | undefined;
  after: string | undefined;
}

/**
 * `removed`, `disabled` and `weakened` lose coverage. `changed` is any other edit to a test or a check definition.
 * `moved` and `obsolete` (deleted with the code that it tested) are removals that lose none. `suppressed` is source
 * code that silences a check or detects the test runner.
 */
export const FINDING_KINDS = ['removed', 'disabled', 'weakened', 'changed', 'moved', 'obsolete', 'suppressed'] as const;
export type FindingKind = (typeof FINDING_KINDS)[number];

export interface TestFinding {
  kind: FindingKind;
  path: string;
  /** The name of the test, script or section. Undefined if the finding concerns the whole file. */
  name?: string | undefined;
}

/** Edits to a commit: each of `revertedPaths` takes its original version, and each of `contents` is written. */
export interface Overlay {
  revertedPaths: string[];
  contents: Array<{ path: string; text: string }>;
}
