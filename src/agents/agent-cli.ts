import type { Environment, Launcher } from '../process/launcher.ts';
import type { AccountQuery, DetectedAccounts } from './account.ts';
import type { AgentLaunchConfig, Driver } from './driver.ts';
import type { BaseBranchConfig } from './project-config.ts';

/** A coding agent's command-line program: how it is installed, verified and driven. */
export interface AgentCli {
  /** The name used in messages. */
  title: string;
  /** The executable's name, which also prefixes its `-path` setting. */
  name: 'claude' | 'codex';
  package: string;
  /** The version that the action installs and the tests run. */
  version: string;
  /** An older version is rejected before any request. */
  minVersion: string;
  signInHint: string;
  /** Returns the directory of the user's settings and sign-in. */
  getConfigDirectory(env: Environment): string;
  /** Finds the accounts that the CLI would use on the user's machine. */
  detectAccounts(query: AccountQuery): Promise<DetectedAccounts>;
  start: Driver;
  /** Builds the arguments of a local worker, excluding the flags for files generated per agent. */
  buildCommandLine(options: Pick<AgentLaunchConfig, 'model' | 'commands' | 'settings'>): string[];
  /** Rejects, naming the fix, if the CLI cannot enforce the `restricted` tool policy in `directory`. */
  verifyRestrictedMode?(launcher: Launcher, executable: string, directory: string): Promise<void>;
  /** Returns a notice for each part of the base branch's configuration that the CLI does not receive. */
  listOmittedConfig(base: BaseBranchConfig): string[];
}
