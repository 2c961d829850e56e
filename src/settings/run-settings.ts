import * as z from 'zod';
import { modeSchema } from '../commands/command.ts';
import { UsageError } from '../errors.ts';
import {
  CLAUDE_DEFAULT_MODEL,
  inferProvider,
  MODEL_ALIASES,
  MODEL_PROFILES,
  type Provider,
} from '../models/catalog.ts';
import type { Settings } from './schema.ts';

const credentialKindSchema = z.enum(['key', 'subscription']).optional();

/** The credential kind of each provider that a job can use. */
export const accessSchema = z.object({ anthropic: credentialKindSchema, openai: credentialKindSchema });
export type Access = z.infer<typeof accessSchema>;

/** The engine's settings, with defaults applied. They are stored in the journal and contain no secrets. */
export const runSettingsSchema = z.object({
  check: z.array(z.string()),
  setup: z.array(z.string()),
  /** `null` is unlimited. */
  budget: z.object({ usd: z.number().nullable(), hours: z.number().nullable(), legs: z.int() }),
  /** The user chose an unlimited dollar budget, so the default one does not apply to a subscription's paid credits. */
  hasUnlimitedCredits: z.literal(true).optional(),
  maxTurns: z.int(),
  maxContext: z.number(),
  maxBudget: z.number().nullable(),
  workers: z.array(z.string()).min(1),
  mode: modeSchema,
  gate: z.array(z.string()),
  passMark: z.number(),
  protect: z.array(z.string()),
  approvePlan: z.literal(true).optional(),
  answerMinutes: z.number(),
  checkMinutes: z.number(),
  idleMinutes: z.number(),
  ciMinutes: z.number(),
  planShare: z.number(),
});
export type RunSettings = z.infer<typeof runSettingsSchema>;

export const DEFAULT_BUDGET = { usd: 50, hours: 12 };
export const DEFAULT_CHECK_MINUTES = 30;
export const DEFAULT_IDLE_MINUTES = 20;
export const DEFAULT_CI_MINUTES = 30;
export const DEFAULT_PLAN_SHARE = 80;

export const MAX_WORKERS_BY_MODE: Readonly<Record<RunSettings['mode'], number>> = {
  solo: 1,
  efficient: 4,
  balanced: 4,
  fast: 10,
};

/** Returns the provider of `model`. An unrecognized id belongs to OpenAI if that is available, otherwise to Anthropic. */
export function getProvider(model: string, access: Access): Provider {
  return inferProvider(model) ?? (access.openai ? 'openai' : 'anthropic');
}

function getDefaultGate(access: Access): string[] {
  const { astra = '', sol = '' } = MODEL_ALIASES;
  if (!access.openai) return ['opus', 'sonnet'];
  return access.anthropic ? ['opus', astra] : [astra, sol];
}

function getDefaultWorkers(access: Access, gate: string[]): string[] {
  if (gate.length === 0 && access.anthropic) return [CLAUDE_DEFAULT_MODEL];
  return [...(access.openai ? MODEL_PROFILES.codex : MODEL_PROFILES.claude)];
}

/** Applies defaults to `settings`. Throws `UsageError` if the workers or a reviewer have no credential. */
export function resolveRunSettings(settings: Settings, access: Access): RunSettings {
  const gate = settings.gate ?? getDefaultGate(access);
  const workers = settings.model ?? settings.workers ?? getDefaultWorkers(access, gate);
  const validationError = validateModelAccess({ workers, gate }, access);
  if (validationError) throw new UsageError(validationError);
  const isBilledPerToken = [...workers, ...gate].some((model) => access[getProvider(model, access)] === 'key');
  return {
    check: settings.check ?? [],
    setup: settings.setup ?? [],
    budget: {
      ...DEFAULT_BUDGET,
      ...(!isBilledPerToken && { usd: null }),
      legs: settings.maxLegs ?? 50,
      ...settings.budget,
    },
    ...(settings.budget?.usd === null && { hasUnlimitedCredits: true }),
    maxTurns: settings.maxTurns ?? 200,
    maxContext: settings.maxContext ?? 200_000,
    maxBudget: settings.maxBudget ?? null,
    workers,
    mode: settings.mode ?? (access.anthropic === 'subscription' ? 'solo' : 'balanced'),
    gate,
    passMark: settings.passMark ?? 85,
    protect: settings.protect ?? [],
    ...(settings.approvePlan && { approvePlan: true }),
    answerMinutes: settings.answerMinutes ?? 10,
    checkMinutes: settings.checkMinutes ?? DEFAULT_CHECK_MINUTES,
    idleMinutes: settings.idleMinutes ?? DEFAULT_IDLE_MINUTES,
    ciMinutes: settings.ciMinutes ?? DEFAULT_CI_MINUTES,
    planShare: settings.planShare ?? DEFAULT_PLAN_SHARE,
  };
}

/** Returns an error message unless every model in `gate`, and at least one in `workers`, has a credential. */
export function validateModelAccess(
  { workers = [], gate = [] }: { workers?: string[] | undefined; gate?: string[] | undefined },
  access: Access,
): string | undefined {
  const lacksCredential = (model: string): boolean => !access[getProvider(model, access)];
  const model = gate.find(lacksCredential) ?? (workers.every(lacksCredential) ? workers[0] : undefined);
  if (model === undefined) return undefined;
  const vendor = getProvider(model, access) === 'openai' ? 'OpenAI' : 'Anthropic';
  return `The model ${model} needs an ${vendor} API key or sign-in, and there is none. Add one, or name another model.`;
}
