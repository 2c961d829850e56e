// The reference workload. It knows nothing of the contender, and reacts only to what a request contains.
import type { Conversation, ScriptedRole } from '../../test/harness/model/conversation.ts';
import {
  callWriteFile,
  replyKickoff,
  replyPlan,
  replyReview,
  replyRuling,
  replyStructured,
  replyText,
  reportComplete,
  type ScriptedResponse,
  writeHandoff,
} from '../../test/harness/model/index.ts';
import { BYTES_PER_TOKEN } from '../../test/harness/model/prompt-cache.ts';
import { type Action, callCommand, listPolls, printText, runSlowCommand } from './actions.ts';

const ORIENTATION_TURNS = 10;
const ORIENTATION_TURN_TOKENS = 3500;
/** With the orientation, the handoff and the final reply, a leg has 60 turns. */
const WORK_TURNS_PER_LEG = 48;
const SLOW_TURN_INTERVAL = 24;
const FULL_REVIEW_TURNS = 30;
/** The turns of a delta review, a kickoff, a plan or a ruling. */
const SHORT_AGENT_TURNS = 15;
/** The legs that have been done at the end of each round, as a fraction of all legs. */
const ROUND_ENDS = [0.4, 0.7, 1];
/** The size of a second read. Every contender shows this much whole. */
const PAGE_LENGTH = 15_000;
const TRUNCATION_MARKER = /<persisted-output>|truncated/;
const GOLDEN_RATIO = (Math.sqrt(5) - 1) / 2;

export interface WorkloadOptions {
  legCount: number;
  /** A part of the first reviewer's model id. Empty if the gate is off. */
  firstReviewer: string;
  /** The tokens of tool results, in ascending order. */
  resultSizes: number[];
  /** After truncated output, the agent reads all the rest, and not one page of it. */
  readsEverything: boolean;
}

/** Yields an agent's actions, and receives the request that follows each. */
type AgentScript<Result = void> = Generator<Action, Result, Conversation>;

/** Drops the fields that `schema` lacks, because an earlier build rejects fields that were added since. */
function fitToSchema(value: unknown, schema: Conversation['body']): unknown {
  if (Array.isArray(value)) return value.map((element) => fitToSchema(element, schema.items));
  if (!value || !schema?.properties) return value;
  const entries = Object.entries(value).filter(([name]) => name in schema.properties);
  return Object.fromEntries(entries.map(([name, field]) => [name, fitToSchema(field, schema.properties[name])]));
}

export class Workload {
  /** The role of each agent that has started. */
  readonly roles: ScriptedRole[] = [];
  /** The sessions of legs that ended without a turn of work. */
  readonly idleSessions = new Set<string>();
  readonly #options: WorkloadOptions;
  readonly #scripts = new Map<string, AgentScript>();
  #workTurnCount = 0;
  #roundCount = 0;

  constructor(options: WorkloadOptions) {
    this.#options = options;
  }

  get isComplete() {
    return this.#workTurnCount === this.#options.legCount * WORK_TURNS_PER_LEG;
  }

  getNextAction(request: Conversation): Action {
    const role = request.role ?? 'worker';
    if (!this.#scripts.has(request.session)) {
      this.roles.push(role);
      this.#scripts.set(request.session, role === 'worker' ? this.#runLeg(request) : this.#runQuery(request));
    }
    const action = this.#scripts.get(request.session)?.next(request).value;
    if (!action) throw new Error(`The ${role} was asked again: ${request.laterMessages} ${request.toolResults.at(-1)}`);
    return action;
  }

  #getReviewerIndex({ model }: Conversation): number {
    return model.includes(this.#options.firstReviewer) ? 0 : 1;
  }

  /** A low-discrepancy sequence of quantiles, so that a few hundred results have the distribution of all. */
  #getResultSize(index: number): number {
    const { resultSizes } = this.#options;
    return resultSizes[Math.floor(((index * GOLDEN_RATIO) % 1) * resultSizes.length)] ?? 0;
  }

  /** Runs a command that prints `tokenCount` tokens, and reads again if the output was truncated. */
  *#readOutput(request: Conversation, tokenCount: number, prefix = ''): AgentScript<Conversation> {
    const length = tokenCount * BYTES_PER_TOKEN;
    let next = yield { response: callCommand(request, prefix + printText(length)) };
    const result = next.toolResults.at(-1) ?? '';
    if (!TRUNCATION_MARKER.test(result)) {
      if (result.length < 0.9 * length - 100) throw new Error(`Expected ${length} characters, got: ${result}`);
      return next;
    }
    for (let missingLength = length - result.length; missingLength > 0; missingLength -= PAGE_LENGTH) {
      const command = printText(Math.min(missingLength, PAGE_LENGTH));
      next = yield { response: callCommand(request, command, { isBrief: true }), cause: 'second reads' };
      if (!this.#options.readsEverything) break;
    }
    return next;
  }

  *#runLeg(request: Conversation): AgentScript {
    const { legCount, firstReviewer } = this.#options;
    const firstTurn = this.#workTurnCount;
    const roundEnd =
      Math.round((firstReviewer ? (ROUND_ENDS[this.#roundCount] ?? 1) : 1) * legCount) * WORK_TURNS_PER_LEG;
    const lastTurn = Math.min(firstTurn + WORK_TURNS_PER_LEG, roundEnd);
    let latest = request;
    for (let turn = 0; turn < ORIENTATION_TURNS; turn++)
      latest = yield* this.#readOutput(request, ORIENTATION_TURN_TOKENS);
    while (this.#workTurnCount < lastTurn && latest.countTurnsBefore('Marathon: wrap up') === undefined) {
      const turn = this.#workTurnCount++;
      if (turn % SLOW_TURN_INTERVAL === SLOW_TURN_INTERVAL / 2) {
        latest = yield runSlowCommand(request);
        for (const poll of listPolls(request)) latest = yield poll;
      } else latest = yield* this.#readOutput(request, this.#getResultSize(turn), `echo ${turn} >> log.txt; `);
    }
    if (this.#workTurnCount === firstTurn) this.idleSessions.add(request.session);
    const isRoundDone = this.#workTurnCount === roundEnd;
    if (isRoundDone) this.#roundCount += 1;
    const handoff = isRoundDone ? reportComplete() : writeHandoff();
    const { command } = (request.role ? handoff : callWriteFile('NOTES.md', 'Go on.')) as { command: string };
    yield { response: callCommand(request, command) };
    yield { response: replyText('Done.') };
  }

  *#runQuery(request: Conversation): AgentScript {
    const { firstMessage, schema } = request;
    const turnCount = firstMessage.includes('Review in full') ? FULL_REVIEW_TURNS : SHORT_AGENT_TURNS;
    // Two reviewers run at once, so their results must not depend on which starts first.
    const firstIndex = 1000 + FULL_REVIEW_TURNS * (2 * this.#roundCount + this.#getReviewerIndex(request));
    for (let turn = 1; turn < turnCount; turn++)
      yield* this.#readOutput(request, this.#getResultSize(firstIndex + turn));
    const { value } = this.#buildAnswer(request) as { value: unknown };
    yield { response: replyStructured(fitToSchema(value, schema)) };
  }

  /** The reviewers disagree in the first round, agree on a failing score in the second, and pass the third. */
  #buildAnswer(request: Conversation): ScriptedResponse {
    if (request.role === 'kickoff') return replyKickoff({ splits: true });
    if (request.role === 'planner') return replyPlan('whole');
    if (request.role === 'adjudicator') return replyRuling()(request) as ScriptedResponse;
    const scores = [this.#getReviewerIndex(request) === 0 ? 3 : 6, 6, 9];
    return replyReview({ Correctness: scores[this.#roundCount - 1] ?? 9 })(request) as ScriptedResponse;
  }
}
