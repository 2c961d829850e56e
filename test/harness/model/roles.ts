// Valid responses for the planning and reviewing roles. Each parses the keys, targets or points from its prompt.
import type { ProposedRuling } from '../../../src/gate/adjudication.ts';
import type { KickoffAnswer } from '../../../src/gate/kickoff.ts';
import type { Finding, ReviewAnswer } from '../../../src/gate/review.ts';
import type { PlannedBrief } from '../../../src/run/journal/schemas.ts';
import type { Conversation, ScriptedRole } from './conversation.ts';
import {
  callWriteFile,
  replyStructured,
  replyText,
  reportComplete,
  type Script,
  type ScriptedResponse,
} from './responses.ts';
import { resolveAction, type ScriptAction, scriptLeg } from './script-builders.ts';

const matchPrompt = ({ firstMessage }: Conversation, pattern: RegExp) =>
  [...firstMessage.matchAll(pattern)].map((match) => match[1] as string);

const createCharterKey = (name: string, weight = 1) => ({
  name,
  weight,
  five: 'Partly.',
  eight: 'Well.',
  ten: 'Fully.',
});

/** Defaults to three keys, no targets and no questions. `splits: true` triggers the planner. */
export const replyKickoff = (overrides: Partial<KickoffAnswer> = {}): ScriptedResponse =>
  replyStructured({
    title: 'Do the task',
    keys: [createCharterKey('Correctness', 50), createCharterKey('Tests', 30), createCharterKey('Clarity', 20)],
    ...{ targets: [], checks: [], redOutsideTask: [], answers: [], questions: [], splits: false },
    ...{ limit: { usd: null, hours: null }, hasTask: true },
    ...overrides,
  } satisfies KickoffAnswer);

/** A string in `briefs` is the id of a brief with the goal "Build the <id> part." */
export const replyPlan = (...briefs: Array<string | (Partial<PlannedBrief> & { id: string })>): ScriptedResponse =>
  replyStructured({
    briefs: briefs
      .map((brief) => (typeof brief === 'string' ? { id: brief } : brief))
      .map((brief) => ({ goal: `Build the ${brief.id} part.`, files: [], howToCheck: '', dependsOn: [], ...brief })),
  });

/** Parses the worker's brief id from the default goal of `replyPlan`. */
export const parseBriefId = (conversation: Conversation) =>
  matchPrompt(conversation, /<your-brief>[\s\S]*?Build the (\S+) part\./g)[0];

export const buildFinding = (title: string, overrides: Partial<Finding> = {}): Finding => ({
  ...{ severity: 'major', title, location: 'README.md:1', reproduce: 'Read it.', reopens: null, newEvidence: null },
  ...overrides,
});

/** `score` is one score for all keys, or scores by key (default 9). Reports targets as met and open defects as fixed. */
export const replyReview =
  (score: number | Record<string, number> = 9, overrides: Partial<ReviewAnswer> = {}): Script =>
  (conversation) => {
    const evidence = 'Ran it and read it.';
    const questionedIds = /In testRulings.*/.exec(conversation.firstMessage)?.[0].match(/T\d+/g) ?? [];
    return replyStructured({
      scores: matchPrompt(conversation, /^- "(.+)" \(weight /gm).map((name) => ({
        key: name,
        score: typeof score === 'number' ? score : (score[name] ?? 9),
        evidence,
      })),
      targets: matchPrompt(conversation, /^- Target (\d+): /gm).map((number) => ({
        target: +number,
        met: true,
        evidence,
      })),
      openDefects: matchPrompt(conversation, /^- (D\d+) \(/gm).map((id) => ({ id, fixed: true, evidence })),
      ...(questionedIds.length > 0 && { testRulings: questionedIds.map((id) => ({ id, justified: true, evidence })) }),
      ...{ newDefects: [], assessment: 'The work does what was asked.', checkByHand: [] },
      ...overrides,
    } satisfies ReviewAnswer);
  };

/** Selects an entry by round number, starting at 1. The last entry applies to all later rounds. */
export const scriptRounds =
  (...actions: ScriptAction[]): Script =>
  (conversation) => {
    const round = Number(matchPrompt(conversation, /This is round (\d+)\./g).at(-1) ?? 1);
    return resolveAction(actions[Math.min(round, actions.length) - 1] as ScriptAction, conversation);
  };

/** Returns the same ruling for every disputed point. `side` defaults to `stricter`. */
export const replyRuling =
  (overrides: Partial<ProposedRuling> = {}): Script =>
  (conversation) =>
    replyStructured({
      rulings: matchPrompt(conversation, /^Point "(.+?)"\./gm).map(
        (point): ProposedRuling => ({
          ...{ point, side: 'stricter', score: null, reason: 'Tried it.' },
          ...{ command: null, exitsZero: true, screenshot: null },
          ...overrides,
        }),
      ),
    });

export const replyAnswer = (answer: string, isRequest = false): ScriptedResponse =>
  replyStructured({ answer, isRequest });

const DEFAULT_ACTIONS: Record<ScriptedRole | 'other', ScriptAction> = {
  worker: (conversation) =>
    scriptLeg(callWriteFile(`${parseBriefId(conversation) ?? 'done'}.txt`, 'done\n'), reportComplete())(conversation),
  kickoff: replyKickoff(),
  planner: replyPlan('whole'),
  reviewer: replyReview(),
  adjudicator: replyRuling(),
  answerer: replyAnswer('It is going well.'),
  other: replyText('Done.'),
};

/** Selects a script by role. By default a worker writes `done.txt` or `<brief>.txt`, and a reviewer scores 9. */
export const scriptRoles =
  (scripts: Partial<typeof DEFAULT_ACTIONS> = {}): Script =>
  (conversation) =>
    resolveAction({ ...DEFAULT_ACTIONS, ...scripts }[conversation.role ?? 'other'], conversation);
