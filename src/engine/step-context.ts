import type { NetworkObserver } from '../process/launcher.ts';
import type { PromptContext } from '../prompts/sections.ts';
import type { Event, EventInput } from '../run/journal/events.ts';
import type { Step, StoredText } from '../run/journal/schemas.ts';
import type { TranscriptEntry } from '../views/transcript.ts';
import type { BudgetTracker } from './budget-tracker.ts';
import type { Ports, StepHost } from './ports.ts';

/** A step's result event, without the `step` and `at` fields that the engine adds. */
export type StepResult<
  Type extends Extract<Event, { step: string }>['type'] = Extract<Event, { step: string }>['type'],
> = Type extends unknown ? Omit<EventInput<Type>, 'step'> : never;

/** A step's dependencies. `state` is mutated while the step runs. */
export interface StepContext<StepType extends Step = Step> extends Ports<StepHost>, PromptContext {
  step: StepType;
  /** Aborts when the scheduler no longer plans the step. */
  signal: AbortSignal;
  budgetTracker: BudgetTracker;
  networkObserver: NetworkObserver;
  report(
    event: EventInput<
      | 'usage-recorded'
      | 'model-unavailable'
      | 'notes-delivered'
      | 'host-denied'
      | 'hosts-learned'
      | 'brief-rebased'
      | 'snapshot'
      | 'stop-requested'
      | 'uncommitted-updated'
    >,
  ): void;
  /** Calls `listener` after each event, until the step ends. */
  watch(listener: () => void): void;
  /** Sets the step's activity text on the board. */
  setActivity(text: string): void;
  log(text: string): void;
  /** Redacts `text` and adds it to the transcript. */
  recordTranscript(kind: TranscriptEntry['kind'], text: string): void;
  /** Redacts `text` and stores it in `directory`, under a unique name derived from the step id. */
  storeText(directory: string, extension: string, text: string): StoredText;
}
