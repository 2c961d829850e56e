import type { AgentEvent } from '../agent.ts';
import type { TokenUsage } from './notifications.ts';

/** Codex reports 95% of the context window as `modelContextWindow`, and compacts at 90% of the window. */
const COMPACTION_RATIO = 90 / 95;

export interface TurnTracker {
  /** Call when the model starts a message or a tool call. */
  markResponseStarted(): void;
  recordUsage(usage: TokenUsage): void;
}

/**
 * Codex reports a response's usage only after its commands exit, but a `turn` event must precede its `action` events.
 * So `turn` is emitted at the first item, with the context size after the previous response.
 */
export function createTurnTracker(emit: (event: AgentEvent) => void): TurnTracker {
  let latestUsage: TokenUsage | undefined;
  let isReported = false;

  function markResponseStarted(): void {
    if (isReported) return;
    isReported = true;
    const contextLimit = latestUsage?.modelContextWindow
      ? Math.floor(latestUsage.modelContextWindow * COMPACTION_RATIO)
      : undefined;
    emit({ kind: 'turn', contextTokens: latestUsage?.last.totalTokens ?? 0, contextLimit });
  }

  return {
    markResponseStarted,
    recordUsage(usage) {
      // Codex repeats the same usage when only the rate limits have changed.
      const isNew = usage.total.totalTokens !== latestUsage?.total.totalTokens;
      latestUsage = usage;
      if (isNew) markResponseStarted();
      isReported = false;
    },
  };
}
