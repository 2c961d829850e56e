import type { Invocation } from '../invocation.ts';
import type { RawSettings } from '../raw-settings.ts';
import type { ProjectStore } from '../store/project-store.ts';

/** The parsed command line that is passed to a command. */
export interface CommandRequest {
  invocation: Invocation;
  project: ProjectStore;
  /** `commandLineFlags` merged over `environmentFlags`. */
  flags: RawSettings;
  commandLineFlags: RawSettings;
  environmentFlags: RawSettings;
  /** `parent` starts the run in a background process; `child` is that process. */
  detachRole: 'parent' | 'child' | undefined;
}
