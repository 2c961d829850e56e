// Decides which of the settings in a task or a comment apply. From weakest to strongest: a default, an input or a
// variable, a writer's own sentence, a flag. A guess is below all of them. The weaker may always tighten the stronger.
import type { BudgetAmounts, SettingsOverrides, SettingsRequest } from '../commands/command.ts';
import { type Access, type RunSettings, resolveRunSettings } from './run-settings.ts';
import type { Settings } from './schema.ts';

export interface ResolvedOverrides {
  overrides: SettingsOverrides;
  /** The names of the requested settings that do not apply. */
  ignored: string[];
}

const BUDGET_UNITS = ['usd', 'hours', 'legs'] as const;

/** Extracts the values in `settings` that a command can also set. */
export function toOverrides(settings: Settings): SettingsOverrides {
  const { budget, maxLegs, model, workers, gate, mode, passMark, check, protect } = settings;
  const amounts = budget || maxLegs ? { ...budget, ...(maxLegs && { legs: maxLegs }) } : undefined;
  const overrides = { budget: amounts, workers: model ?? workers, gate, mode, passMark, check, protect };
  return Object.fromEntries(Object.entries(overrides).filter(([, value]) => value !== undefined));
}

/** Returns the limits in `requested` that are below those in `current`. */
export function selectLowerLimits(requested: BudgetAmounts, current: BudgetAmounts = {}): BudgetAmounts {
  const lowerUnits = BUDGET_UNITS.filter((unit) => (requested[unit] ?? Infinity) < (current[unit] ?? Infinity));
  return Object.fromEntries(lowerUnits.map((unit) => [unit, requested[unit]]));
}

/** Returns the part of `requested` that tightens `current`, or sets what `current` leaves unset. */
function selectTightening(requested: SettingsOverrides, current: SettingsOverrides): SettingsOverrides {
  const { budget = {}, passMark = 0, check = [], protect = [], gate = [], workers, mode } = requested;
  const lowerLimits = selectLowerLimits(budget, current.budget);
  return {
    ...(Object.keys(lowerLimits).length > 0 && { budget: lowerLimits }),
    ...(passMark > (current.passMark ?? 0) && { passMark }),
    ...(check.length > 0 && !current.check?.length && { check }),
    ...(protect.length > 0 && { protect: [...new Set([...(current.protect ?? []), ...protect])] }),
    ...(gate.length > 0 && !current.gate && { gate }),
    ...(workers && !current.workers && { workers }),
    ...(mode && !current.mode && { mode }),
    ...(requested.approvePlan && { approvePlan: true }),
  };
}

function mergeLayers(...layers: SettingsOverrides[]): SettingsOverrides {
  const budget = Object.assign({}, ...layers.map((layer) => layer.budget));
  return Object.assign({}, ...layers, Object.keys(budget).length > 0 && { budget });
}

/** Returns the names of the settings in `requested` whose values differ from those in `effective`. */
function listIgnored(
  { budget = {}, protect, ...requested }: SettingsOverrides,
  effective: SettingsOverrides,
): string[] {
  const changedKeys = Object.entries(requested)
    .filter(([key, value]) => String(value) !== String(effective[key as keyof SettingsOverrides]))
    .map(([key]) => key.replace(/[A-Z]/, (letter) => ` ${letter.toLowerCase()}`));
  const isBudgetIgnored = BUDGET_UNITS.some((unit) => unit in budget && budget[unit] !== effective.budget?.[unit]);
  const isProtectIgnored = protect?.length === 0 && Boolean(effective.protect?.length);
  return [...(isBudgetIgnored ? ['budget'] : []), ...changedKeys, ...(isProtectIgnored ? ['protect'] : [])];
}

/** Resolves `request` against the `current` values, of which `flags` were given on the command line. */
export function resolveOverrides(
  { overrides: explicit, guesses = {} }: SettingsRequest,
  current: SettingsOverrides,
  flags: SettingsOverrides = {},
): ResolvedOverrides {
  const omitKeys = (values: object, omitted: object): object =>
    Object.fromEntries(Object.entries(values).filter(([key]) => !(key in omitted)));
  const { budget = {}, ...others } = explicit;
  const accepted = mergeLayers(
    omitKeys(others, flags),
    { budget: omitKeys(budget, flags.budget ?? {}) },
    selectTightening(explicit, flags),
  );
  const merged = mergeLayers(accepted, selectTightening(guesses, mergeLayers(current, accepted)));
  const overrides = Object.keys(merged.budget ?? {}).length > 0 ? merged : omitKeys(merged, { budget });
  const effective = mergeLayers(current, overrides);
  return { overrides, ignored: [...new Set([explicit, guesses].flatMap((layer) => listIgnored(layer, effective)))] };
}

export const formatIgnoredSettings = (ignored: string[]): string =>
  `Not taken from the text: ${ignored.join(', ')}. Only a sentence of your own in the documented form, such as \`Budget $20.\`, loosens a setting, and never one that a flag sets.`;

/** Resolves the settings of a new run. Throws `UsageError` if the workers or a reviewer have no credential. */
export function resolveTaskSettings(
  inputSettings: Settings,
  access: Access,
  request: SettingsRequest,
  flags?: SettingsOverrides,
): { settings: RunSettings; overrides: SettingsOverrides; notices: string[] } {
  const configured = toOverrides(inputSettings);
  // The default workers and budget depend on the models, so those are resolved first.
  const { workers = configured.workers, gate = configured.gate } = resolveOverrides(
    request,
    configured,
    flags,
  ).overrides;
  const settings = resolveRunSettings({ ...inputSettings, model: workers, gate }, access);
  const current = { ...configured, budget: settings.budget, passMark: settings.passMark };
  const { overrides, ignored } = resolveOverrides(request, current, flags);
  return { settings, overrides, notices: ignored.length > 0 ? [formatIgnoredSettings(ignored)] : [] };
}
