import type { IncomingHttpHeaders } from 'node:http';
import type { Json } from '../github/ports.ts';

export type ScriptedRole = 'worker' | 'kickoff' | 'planner' | 'reviewer' | 'adjudicator' | 'answerer';

/** One model request, normalized across both APIs. */
export interface Conversation {
  api: 'anthropic' | 'openai';
  model: string;
  /** `undefined` for a CLI that Marathon did not start, and for a subagent. */
  role: ScriptedRole | undefined;
  leg: number | undefined;
  /** Equal for every request of one agent process. */
  session: string;
  /** 1 for an agent's first request. */
  turn: number;
  system: string;
  /** The prompt, without the context that the CLI adds. */
  firstMessage: string;
  /** User and system messages after the model's first response, excluding tool results. */
  laterMessages: string[];
  toolResults: string[];
  /** The number of model responses before the last message that contains `text`, or `undefined` if none does. */
  countTurnsBefore(text: string): number | undefined;
  tools: string[];
  /** The JSON Schema of the requested structured output. */
  schema: object | undefined;
  path: string;
  headers: IncomingHttpHeaders;
  raw: string;
  body: Json;
}

export interface TranscriptEntry {
  from: 'system' | 'user' | 'model' | 'tool';
  text: string;
}

/** The fields that an `ApiProtocol` parses from a request. */
export interface Transcript extends Pick<Conversation, 'api' | 'session' | 'tools' | 'schema'> {
  entries: TranscriptEntry[];
}

export function extractTexts(content: unknown): string[] {
  if (typeof content === 'string') return [content];
  return Array.isArray(content) ? content.flatMap((block) => (typeof block.text === 'string' ? [block.text] : [])) : [];
}

const ROLE_PATTERN = /You are (?:a|an|the) Marathon (worker|kickoff|planner|reviewer|adjudicator|answerer)/;

export function createConversation(
  { entries, ...transcript }: Transcript,
  request: Pick<Conversation, 'path' | 'headers' | 'raw' | 'body'>,
): Conversation {
  const countReplies = (list: TranscriptEntry[]) => list.filter((entry) => entry.from === 'model').length;
  const getTexts = (list: TranscriptEntry[], ...from: TranscriptEntry['from'][]) =>
    list.filter((entry) => from.includes(entry.from)).map((entry) => entry.text);
  const firstReplyIndex =
    countReplies(entries) > 0 ? entries.findIndex((entry) => entry.from === 'model') : entries.length;
  const initialEntries = entries.slice(0, firstReplyIndex);
  const system = getTexts(initialEntries, 'system').join('\n');
  const prompts = getTexts(initialEntries, 'user').filter(
    (text) => !/^(<(?!task>)[\w-]+>|# AGENTS\.md instructions)/.test(text),
  );
  const firstMessage = prompts.join('\n');
  const leg = [...firstMessage.matchAll(/This is leg (\d+)\./g)].at(-1)?.[1];
  return {
    ...transcript,
    ...request,
    model: request.body.model,
    role: ROLE_PATTERN.exec(system)?.[1] as ScriptedRole | undefined,
    leg: leg === undefined ? undefined : Number(leg),
    turn: countReplies(entries) + 1,
    system,
    firstMessage,
    laterMessages: getTexts(entries.slice(firstReplyIndex), 'user', 'system'),
    toolResults: getTexts(entries, 'tool'),
    countTurnsBefore(text) {
      const index = entries.findLastIndex((entry, entryIndex) => {
        const isPrompt = entryIndex < firstReplyIndex && (entry.from !== 'user' || entry.text === prompts[0]);
        return entry.from !== 'model' && !isPrompt && entry.text.includes(text);
      });
      return index < 0 ? undefined : countReplies(entries.slice(0, index));
    },
  };
}
