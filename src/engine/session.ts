import type { Agent, AgentEvent, AgentReply, AgentRequest } from '../agents/agent.ts';
import { formatDenial } from '../process/denied-host.ts';
import type { DeniedHost } from '../process/launcher.ts';
import { STEERING_MESSAGES } from '../prompts/system.ts';
import type { AdmissionRequest, Meter, Reservation } from '../proxy/meter.ts';
import { getHoursDeadlines } from '../run/budget.ts';
import type { LegEndReason, Step } from '../run/journal/schemas.ts';
import { getStepKey } from '../run/scheduler/step-key.ts';
import { getChecks } from '../run/selectors.ts';
import { getProvider } from '../settings/run-settings.ts';
import { truncateEnd } from '../text/truncate.ts';
import type { AgentBudget } from './budget-tracker.ts';
import { prepareNextCopies } from './copy-forecast.ts';
import type { StepContext } from './step-context.ts';
import {
  type AgentProgress,
  getGraceTurns,
  getNextWrapUpTime,
  getWrapUpReason,
  type WrapUpReason,
} from './wrap-up-policy.ts';

const FINAL_REQUEST_TURNS = 4;
const MAX_EXPLAINED_HOSTS = 3;
const MAX_RECENT_ACTIONS = 12;
const MAX_REPLY_LENGTH = 4000;

export type AgentContext = StepContext<Extract<Step, { model: string }>>;

export interface SessionOptions extends Pick<AgentRequest, 'role' | 'directory' | 'systemPrompt' | 'schema'> {
  env?: Record<string, string>;
  wrapUp(reason: WrapUpReason): string;
  /** Called before each model request of the agent itself, when none of its tool calls is running. */
  onRequest?(): void;
}

/** Runs `use` with a metered agent that has turn limits and an idle timeout. The agent is stopped once `use` settles. */
export async function withAgent(
  context: AgentContext,
  options: SessionOptions,
  use: (session: Session) => Promise<void>,
): Promise<Session> {
  const session = new Session(context, options);
  try {
    await session.start();
    await use(session);
  } finally {
    await session.end();
  }
  if (session.historyError) throw session.historyError;
  return session;
}

export class Session {
  readonly progress: AgentProgress = { turns: 0, contextTokens: 0, contextLimit: Infinity };
  readonly actions: string[] = [];
  readonly denied = new Set<string>();
  /** The error message, if the agent failed. */
  detail: string | undefined;
  /** The agent's latest message, redacted. */
  lastReply: string | undefined;
  /** Why the agent was stopped before its first response: the repository's history could not be fetched. */
  historyError: unknown;

  readonly #context: AgentContext;
  readonly #options: SessionOptions;
  readonly #explainedHosts = new Set<string>();
  readonly #budget: AgentBudget;
  #agent: Agent | undefined;
  #failure: 'outage' | 'silent' | 'crashed' | undefined;
  #wrapUpReason: WrapUpReason | undefined;
  #turnLimit: number;
  /** Billed responses. Unlike `progress.turns`, it includes those of subagents. */
  #responseCount = 0;
  #isInToolCall = false;
  /** Set while the repository's history is incomplete. Resolves when it is complete, and never rejects. */
  #pendingHistory: Promise<void> | undefined;
  #cancelIdleTimer = (): void => {};
  #cancelWrapUpTimer = (): void => {};

  constructor(context: AgentContext, options: SessionOptions) {
    this.#context = context;
    this.#options = options;
    this.#budget = context.budgetTracker.open(context.step.id, options.role, context.report);
    this.#turnLimit = context.state.settings.maxTurns;
  }

  /** Why the agent can take no more requests, if so. Excludes `crashed`, because the process may still respond. */
  get abortReason(): LegEndReason | undefined {
    const { signal, state, clock } = this.#context;
    if (this.#failure === 'outage' || this.#failure === 'silent') return this.#failure;
    if (!signal.aborted) return this.#budget.exceededLimit;
    if (state.stopping) return 'stopped';
    return clock.now() >= getHoursDeadlines(state, clock.now(), this.#options.role).endAt ? 'budget' : 'deadline';
  }

  get endReason(): LegEndReason {
    return this.abortReason ?? this.#failure ?? this.#wrapUpReason ?? 'finished';
  }

  async start(): Promise<void> {
    const { agents, state, step, signal, watch } = this.#context;
    const { role, directory, systemPrompt, schema, env = {} } = this.#options;
    this.#agent = await agents.start({
      role,
      directory,
      systemPrompt,
      schema,
      env,
      model: step.model,
      provider: getProvider(step.model, state.job?.capabilities.access ?? {}),
      effort: state.settings.mode === 'efficient' && role === 'worker' ? 'low' : 'normal',
      commands: getChecks(state),
      redact: (text) => this.#context.host.redact(text),
      meter: this.#createMeter(),
      onEvent: (event) => this.#handleAgentEvent(event),
    });
    signal.addEventListener('abort', () => {
      this.#agent?.stop().catch(() => {});
    });
    watch(() => this.#checkLimits());
    this.#holdResponsesForHistory();
  }

  /** The model may answer while the history is fetched, but a tool call may need that history. */
  #holdResponsesForHistory(): void {
    const { workspace, signal } = this.#context;
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#pendingHistory = promise;
    workspace.waitForHistory(signal).then(
      () => {
        this.#pendingHistory = undefined;
        this.#resetIdleTimer();
        resolve();
      },
      (error: unknown) => {
        if (!signal.aborted) this.historyError = error;
        this.#agent?.stop().catch(() => {});
      },
    );
  }

  /** Sends `text`. With `isFinal`, for a handoff or a corrected answer, the request gets `FINAL_REQUEST_TURNS` turns. */
  async ask(text: string, { last: isFinal = false } = {}): Promise<AgentReply> {
    if (!this.#agent || this.abortReason) return { end: 'failed', text: '' };
    if (isFinal) this.#turnLimit = this.#turnCount + FINAL_REQUEST_TURNS;
    this.#resetIdleTimer();
    this.#context.setActivity('Thinking');
    this.#context.recordTranscript('prompt', text);
    const reply = await this.#agent.ask(text);
    if (reply.end === 'failed') this.#context.recordTranscript('error', reply.text);
    if (reply.output) this.#context.recordTranscript('say', JSON.stringify(reply.output, null, 2));
    this.#isInToolCall = false;
    if (reply.end === 'failed' && !this.abortReason) {
      this.#failure = 'crashed';
      this.detail ??= truncateEnd(this.#context.host.redact(reply.text), 600);
    }
    return reply;
  }

  steer(text: string): Promise<boolean> {
    this.#context.recordTranscript('prompt', text);
    return this.#agent?.steer(text) ?? Promise.resolve(false);
  }

  async end(): Promise<void> {
    const agent = this.#agent;
    this.#agent = undefined;
    await agent?.stop();
    this.#cancelIdleTimer();
    this.#cancelWrapUpTimer();
    this.#budget.close();
    // A model is marked unavailable only if it failed before its first turn; a poor result never switches models.
    if (this.historyError) return;
    if (this.progress.turns === 0 && (this.#failure === 'crashed' || this.#failure === 'silent')) {
      const outage = { kind: 'crash', detail: this.detail ?? '' } as const;
      this.#context.report({ type: 'model-unavailable', model: this.#context.step.model, outage });
    }
  }

  get #turnCount(): number {
    return Math.max(this.progress.turns, this.#responseCount);
  }

  /** Interrupts the agent if it has exceeded its turn limit, and returns whether it has. */
  #enforceTurnLimit(): boolean {
    if (this.#turnCount <= this.#turnLimit) return false;
    this.#wrapUpReason ??= 'turns';
    this.#agent?.interrupt();
    return true;
  }

  async #admitRequest(request: AdmissionRequest): Promise<Reservation | undefined> {
    if (request.isKeepAlive) return this.#budget.admit(request);
    // A subagent runs inside a tool call, and never receives the wrap-up message. A rejection ends that call.
    this.#isInToolCall = request.isSubagent;
    this.#checkLimits();
    if ((request.isSubagent && this.#wrapUpReason) || this.#enforceTurnLimit()) return undefined;
    if (!request.isSubagent) this.#options.onRequest?.();
    // Waiting for other agents' reservations is not idleness.
    this.#cancelIdleTimer();
    const reservation = await this.#budget.admit({
      ...request,
      signal: AbortSignal.any([request.signal, this.#context.signal]),
    });
    this.#resetIdleTimer();
    if (!reservation) return undefined;
    if (this.#responseCount === 0) prepareNextCopies(this.#context);
    return {
      usd: reservation.usd,
      release: this.#pendingHistory,
      settle: (charge) => {
        if (charge) this.#responseCount += 1;
        reservation.settle(charge);
      },
    };
  }

  #createMeter(): Meter {
    const { report, step, setActivity, log } = this.#context;
    return {
      admit: (request) => this.#admitRequest(request),
      reportActivity: (waitMessage) => {
        this.#resetIdleTimer();
        if (!waitMessage) return;
        setActivity(waitMessage);
        log(waitMessage);
      },
      reportOutage: (outage) => {
        this.#failure = 'outage';
        this.detail = outage.detail;
        // A safeguard refuses one conversation, so other steps keep the model.
        const scope = outage.kind === 'refusal' && { stepKey: getStepKey(step) };
        report({ type: 'model-unavailable', model: step.model, outage, ...scope });
      },
    };
  }

  #resetIdleTimer(): void {
    const { clock, state } = this.#context;
    const { idleMinutes } = state.settings;
    this.#cancelIdleTimer();
    if (!this.#agent || this.#pendingHistory) return;
    this.#cancelIdleTimer = clock.after(idleMinutes * 60_000, () => {
      this.#failure ??= 'silent';
      this.detail = `The agent was silent for ${idleMinutes} min (idle-minutes), and was ended.`;
      this.#agent?.stop().catch(() => {});
    });
  }

  #handleAgentEvent(event: AgentEvent): void {
    const { setActivity, log } = this.#context;
    this.#resetIdleTimer();
    if ('text' in event) this.#context.recordTranscript(event.kind, event.text);
    if (event.kind === 'turn') {
      this.progress.turns += 1;
      this.progress.contextTokens = event.contextTokens;
      this.progress.contextLimit = event.contextLimit ?? this.progress.contextLimit;
      this.#isInToolCall = false;
      this.#enforceTurnLimit();
    } else if (event.kind === 'action') {
      this.#isInToolCall = true;
      this.actions.push(truncateEnd(this.#context.host.redact(event.text), 200));
      this.actions.splice(0, this.actions.length - MAX_RECENT_ACTIONS);
      setActivity(event.text);
      log(event.text);
      this.#checkLimits();
    } else if (event.kind === 'host-denied') {
      this.#handleDeniedHost(event.deniedHost);
    } else if (event.kind === 'denied') {
      this.denied.add(event.allow);
      log(`Denied. To allow it: --allowed-tools '${event.allow}'`);
    } else if (event.kind === 'say') {
      this.lastReply = truncateEnd(this.#context.host.redact(event.text), MAX_REPLY_LENGTH);
      log(event.text);
    }
  }

  /** Tells the agent the reason, which most clients do not print. Outside a tool call that would cost an extra turn. */
  #handleDeniedHost(deniedHost: DeniedHost): void {
    this.#context.networkObserver.onDenied?.(deniedHost);
    if (
      !this.#isInToolCall ||
      this.#explainedHosts.has(deniedHost.host) ||
      this.#explainedHosts.size >= MAX_EXPLAINED_HOSTS
    )
      return;
    this.#explainedHosts.add(deniedHost.host);
    this.#context.log(formatDenial(deniedHost));
    this.steer(STEERING_MESSAGES.hostDenied(formatDenial(deniedHost))).catch(() => {});
  }

  /** Sends the wrap-up message if it is due, but only during a tool call: during a final reply it would cost an extra turn. */
  #checkLimits(): void {
    const { state, clock } = this.#context;
    if (!this.#agent || !this.#isInToolCall || this.#wrapUpReason) return;
    const now = clock.now();
    const reason =
      getWrapUpReason(state, now, this.#options.role, { ...this.progress, turns: this.#turnCount }) ??
      this.#budget.getNearlyExhaustedLimit();
    this.#cancelWrapUpTimer();
    if (!reason) {
      const delayMs = getNextWrapUpTime(state, now) - now;
      if (delayMs > 0 && delayMs < Infinity) this.#cancelWrapUpTimer = clock.after(delayMs, () => this.#checkLimits());
      return;
    }
    this.#wrapUpReason = reason;
    this.#turnLimit = Math.min(this.#turnLimit, this.#turnCount + getGraceTurns(reason));
    this.steer(this.#options.wrapUp(reason)).catch(() => {});
  }
}
