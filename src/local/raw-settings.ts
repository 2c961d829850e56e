import type { Environment } from '../process/launcher.ts';
import { listSettings, readSettings } from '../settings/read-settings.ts';
import type { Settings } from '../settings/schema.ts';

/** Unparsed setting values, from flags or environment variables. */
export type RawSettings = Partial<Record<keyof Settings, string>>;

/** Settings that apply to one invocation and are not stored with the run. */
const TRANSIENT_KEYS: ReadonlyArray<keyof Settings> = ['workDir', 'file', 'quiet', 'dryRun'];

export const parseFlags = (flags: RawSettings): Settings => readSettings('command', ({ key }) => flags[key], {});

/** Merges `overrides` over `base`. `model` and `workers` are one setting, so overriding either replaces both. */
export function mergeFlags(base: RawSettings, overrides: RawSettings): RawSettings {
  const { model, workers, ...rest } = base;
  return { ...(overrides.model || overrides.workers ? rest : base), ...overrides };
}

export function readEnvironmentFlags(env: Environment): RawSettings {
  const entries = listSettings('command').map(({ key, variable }) => [key, env[variable]?.trim()]);
  return Object.fromEntries(entries.filter(([, value]) => value));
}

export const withoutTransientFlags = (flags: RawSettings): RawSettings =>
  Object.fromEntries(Object.entries(flags).filter(([key]) => !TRANSIENT_KEYS.includes(key as keyof Settings)));
