import { DEFAULT_CHECK_MINUTES, DEFAULT_IDLE_MINUTES } from '../settings/run-settings.ts';
import type { AgentLaunchConfig } from './driver.ts';

/** How long an agent waits for a command: it may last `checkMinutes`, but less than `idleMinutes`. */
export function getCommandTimeouts({ settings }: AgentLaunchConfig): { defaultMs: number; maxMs: number } {
  const { checkMinutes = DEFAULT_CHECK_MINUTES, idleMinutes = DEFAULT_IDLE_MINUTES } = settings;
  const maxMs = Math.round(Math.min(checkMinutes, 0.95 * idleMinutes) * 60_000);
  return { defaultMs: Math.min(maxMs, 10 * 60_000), maxMs };
}
