import type { CiResult } from '../run/journal/schemas.ts';

export interface ChangedFile {
  path: string;
  /** GitHub's name for the change, such as `added`, `removed` or `renamed`. */
  status: string;
  added: number;
  removed: number;
  /** The value of the `linguist-generated` attribute, if it is specified. */
  isGenerated?: boolean | undefined;
}

/** The current time and host-only data. Every view is a function of the state and this context. */
export interface RenderContext {
  now: number;
  /** The current activity of each running step, by step id. */
  activity?: Readonly<Record<string, string>> | undefined;
  /** The current CI status of the pull request. `pending` is displayed as running. */
  ci?:
    | {
        verdict: CiResult['verdict'];
        failures: ReadonlyArray<{ name: string; failsOnBase?: boolean | undefined; url?: string | undefined }>;
      }
    | undefined;
  /** Whether the wake workflow exists. */
  hasWakeWorkflow?: boolean | undefined;
  /** The job that is queued to continue the run. */
  queuedJobUrl?: string | undefined;
  /** The time by which the next board update is due. */
  nextUpdateAt?: number | undefined;
  /** The repository's pull request template. */
  template?: string | undefined;
  /** The pull request's files. */
  changedFiles?: readonly ChangedFile[] | undefined;
  /** Marathon's section of the description as it is now, in which users may have checked boxes. */
  currentDescription?: string | undefined;
}
