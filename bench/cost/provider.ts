// The scripted provider: it answers with the workload, bills each request, and owns the benchmark's clock.
import type { Conversation } from '../../test/harness/model/conversation.ts';
import { replyText, type ScriptedResponse } from '../../test/harness/model/index.ts';
import { BYTES_PER_TOKEN, CACHE_TTL_MS, PromptCache } from '../../test/harness/model/prompt-cache.ts';
import { TURN_OUTPUT_TOKENS } from './actions.ts';
import { Ledger } from './ledger.ts';
import type { Workload } from './workload.ts';

const TURN_MS = 15_000;
/** The contender's timers fire once in a slow command, at this time after the request that began it. */
const TIMER_CHECK_MS = CACHE_TTL_MS.anthropic - 30_000;

/** Controls a contender during a slow command of Claude Code. */
export interface ContenderControl {
  waitForSlowCommand(): Promise<void>;
  endSlowCommand(): void;
  /** Advances the contender's clock. With `firesTimers`, also waits for any request that its timers send. */
  advanceClock(ms: number, firesTimers: boolean): Promise<void>;
}

function countOutputTokens(response: ScriptedResponse): number {
  const call = ('command' in response && response.command) || ('input' in response && response.input);
  return typeof call === 'string' ? Math.ceil(call.length / BYTES_PER_TOKEN) : TURN_OUTPUT_TOKENS;
}

export class Provider {
  readonly ledger = new Ledger();
  readonly #cache = new PromptCache();
  readonly #workload: Workload;
  #now = 0;

  constructor(workload: Workload) {
    this.#workload = workload;
  }

  respond(request: Conversation, control: ContenderControl): ScriptedResponse {
    const input = this.#cache.billInput(request, this.#now);
    if (request.body.max_tokens === 0) {
      this.ledger.record(request, { ...input, output: 0 }, 'renewals');
      return { ...replyText(''), tokens: input };
    }
    const { response, cause, waitMs } = this.#workload.getNextAction(request);
    const tokens = { ...input, output: countOutputTokens(response) };
    this.ledger.record(request, tokens, cause);
    if (waitMs && request.api === 'anthropic') void this.#passSlowCommand(TURN_MS + waitMs, control);
    else this.#now += TURN_MS + (waitMs ?? 0);
    return { ...response, tokens };
  }

  async #passSlowCommand(durationMs: number, control: ContenderControl) {
    await control.waitForSlowCommand();
    this.#now += TIMER_CHECK_MS;
    await control.advanceClock(TIMER_CHECK_MS, true);
    this.#now += durationMs - TIMER_CHECK_MS;
    await control.advanceClock(durationMs - TIMER_CHECK_MS, false);
    control.endSlowCommand();
  }
}
