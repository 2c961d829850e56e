// Separates agents' commands and checks from the user's credentials and, in a sandbox, from the rest of the machine.
import { join } from 'node:path';
import type { Provider } from '../../models/catalog.ts';
import type { Environment, Launcher, LaunchOptions } from '../../process/launcher.ts';
import { createUnsandboxedLauncher } from '../../process/unsandboxed-launcher.ts';
import type { RuledNetwork } from '../../sandbox/network/sandbox-network.ts';
import type { ProjectStore } from '../store/project-store.ts';
import { splitEnvironment } from './agent-environment.ts';
import type { JobPlan } from './plan.ts';
import { createShellWrapper } from './shell-wrapper.ts';

/** Adds to a launch what one agent CLI needs and its commands must not have, such as its sign-in. */
export type CliLaunchAdapter = (options: LaunchOptions) => LaunchOptions;

export interface Isolation {
  /** Starts checks, `setup` and git. */
  launcher: Launcher;
  network?: RuledNetwork | undefined;
  withheldNames: string[];
  cliAdapters: Partial<Record<Provider, CliLaunchAdapter>>;
  close(): Promise<void>;
}

export interface SandboxRequest {
  env: Environment;
  project: ProjectStore;
  plan: JobPlan;
  /** The root of the repository that contains the project's directory, or that directory. */
  root: string;
  /** The real path of the user's home directory. */
  home: string;
}

export const PROBE_TIMEOUT_MS = 60_000;

export const getProcessRecordsDirectory = ({ stateDirectory }: ProjectStore): string =>
  join(stateDirectory, 'processes');

export const getAgentPoolDirectory = ({ stateDirectory }: ProjectStore): string => join(stateDirectory, 'crew');

/** Creates a launcher without a sandbox, whose processes get no credentials other than `passEnv`. */
export function createCommandLauncher(env: Environment, project: ProjectStore, passEnv?: string[]): Launcher {
  const { commandEnv } = splitEnvironment(env, passEnv);
  return createUnsandboxedLauncher({ env: commandEnv, recordsDirectory: getProcessRecordsDirectory(project) });
}

/** Withholds credentials, and leaves everything else to each CLI's own permissions. */
export function openUnsandboxedIsolation(env: Environment, project: ProjectStore, plan: JobPlan): Isolation {
  const { withheldEnv, withheldNames } = splitEnvironment(env, plan.inputSettings.passEnv);
  const { stateDirectory } = project;
  const shellWrapper = createShellWrapper({ env, stateDirectory, withheldNames, sandboxCommand: [] });
  return {
    launcher: createCommandLauncher(env, project, plan.inputSettings.passEnv),
    withheldNames,
    cliAdapters: {
      anthropic: (options) => ({ ...options, env: { ...withheldEnv, ...shellWrapper.env, ...options.env } }),
    },
    close: async () => shellWrapper.remove(),
  };
}

/** Returns `launcher` with the adapter of the CLI that each launch starts. */
export function withCliAdapters(launcher: Launcher, { cliAdapters }: Isolation, { clis }: JobPlan): Launcher {
  return {
    ...launcher,
    launch(options) {
      const cli = clis.find(({ executable }) => executable === options.file);
      return launcher.launch((cli && cliAdapters[cli.provider]?.(options)) ?? options);
    },
  };
}
