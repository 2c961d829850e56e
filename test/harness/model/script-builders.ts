// Script builders. All are stateless, so a retried request or a restarted job gets the same response.

import type { Conversation } from './conversation.ts';
import { type HandoffResponse, replyText, type Script, type ScriptedResponse, writeHandoff } from './responses.ts';

/** A response, or a script that computes one on its turn. An async script blocks the agent until it resolves. */
export type ScriptAction = ScriptedResponse | Script;

export const resolveAction = (action: ScriptAction, conversation: Conversation) =>
  typeof action === 'function' ? action(conversation) : action;

const isHandoff = (action: ScriptAction | undefined): action is HandoffResponse =>
  action !== undefined && 'handoff' in action;

/** Performs one of `actions` per turn, then replies "Done.". Ignores later messages. */
export const scriptTurns =
  (...actions: ScriptAction[]): Script =>
  (conversation) =>
    resolveAction(actions[conversation.turn - 1] ?? replyText('Done.'), conversation);

/** Returns the number of turns before Marathon requested a handoff, or `undefined` if it has not. */
function countTurnsBeforeHandoffRequest({ countTurnsBefore }: Conversation): number | undefined {
  return countTurnsBefore('Marathon: write the handoff') ?? countTurnsBefore('Marathon: wrap up');
}

/** Like `scriptTurns`, but writes a handoff and ends on a wrap-up or handoff request. */
export const scriptLeg =
  (...actions: ScriptAction[]): Script =>
  (conversation) => {
    const completedTurns = countTurnsBeforeHandoffRequest(conversation);
    if (completedTurns === undefined) return scriptTurns(...actions)(conversation);
    if (conversation.turn > completedTurns + 1 || isHandoff(actions[completedTurns - 1]))
      return replyText('Handed over.');
    const nextAction = actions[completedTurns];
    return isHandoff(nextAction)
      ? nextAction
      : writeHandoff({ progress: `Wrapped up leg ${conversation.leg} after ${completedTurns} turns.` });
  };

/** Selects an entry by leg number, starting at 1; the last applies to all later legs. Arrays go to `scriptLeg`. */
export const scriptLegs =
  (...entries: Array<ScriptAction[] | Script>): Script =>
  (conversation) => {
    const entry = entries[Math.min(conversation.leg ?? 1, entries.length) - 1] ?? [];
    return (Array.isArray(entry) ? scriptLeg(...entry) : entry)(conversation);
  };

/**
 * Performs `actions` across any number of legs. A handoff action or a wrap-up request ends a leg, and the next leg reads
 * its start index from that handoff. After the last action, each further leg repeats it.
 */
export const scriptAcrossLegs =
  (...actions: ScriptAction[]): Script =>
  (conversation) => {
    const progressMarkers = [...conversation.firstMessage.matchAll(/Scripted steps done: (\d+)/g)];
    const start = Math.min(Math.max(0, ...progressMarkers.map((marker) => Number(marker[1]))), actions.length - 1);
    const remainingActions = actions.slice(start);
    const handoffIndex = remainingActions.findIndex(isHandoff);
    const end = Math.min(
      handoffIndex < 0 ? remainingActions.length : handoffIndex,
      countTurnsBeforeHandoffRequest(conversation) ?? Infinity,
    );
    const index = conversation.turn - 1;
    if (index !== end)
      return resolveAction(
        index < end ? (remainingActions[index] as ScriptAction) : replyText('Handed over.'),
        conversation,
      );
    const nextAction = remainingActions[end];
    const keyContext = `Scripted steps done: ${start + end + (isHandoff(nextAction) ? 1 : 0)}`;
    return isHandoff(nextAction)
      ? { ...nextAction, ...writeHandoff({ ...nextAction.handoff, keyContext }) }
      : writeHandoff({ keyContext });
  };

/** Applies `defaults` (usage, delay or headers) to every response of `script` that does not set them. */
export const withResponseDefaults =
  (defaults: Pick<ScriptedResponse, 'usd' | 'tokens' | 'context' | 'delayMs' | 'headers'>, script: Script): Script =>
  async (conversation) => ({ ...defaults, ...(await script(conversation)) });
