// A model played through files: each request is written to a file, and waits for an answer file.
import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Conversation } from '../../model/conversation.ts';
import { callShell, replyStructured, replyText, type Script, type ScriptedResponse } from '../../model/index.ts';

export const POLL_INTERVAL_MS = 100;
/** A file that was modified more recently may be incomplete. */
const WRITE_SETTLE_MS = 300;

const ANSWER_PARSERS: Record<string, (text: string) => ScriptedResponse> = {
  sh: callShell,
  json: (text) => replyStructured(JSON.parse(text)),
  txt: replyText,
};

/** Returns the text of `file` once it is complete, or `undefined` if it is missing, empty or still being written. */
export function readCompletedFile(file: string) {
  if (!existsSync(file) || Date.now() - statSync(file).mtimeMs < WRITE_SETTLE_MS) return undefined;
  return new TextDecoder().decode(readFileSync(file)).replaceAll('\r\n', '\n').trim() || undefined;
}

/** Formats the parts of `conversation` that are new since `previous`, the same agent's last request. */
function formatRequest(name: string, conversation: Conversation, previous: Conversation | undefined) {
  const { role = 'subagent', model, turn, system, firstMessage, schema, toolResults, laterMessages } = conversation;
  const formatSection = (title: string, text: string) => `## ${title}\n\n${text.trim() || '(empty)'}`;
  // The CLI's own system prompt precedes Marathon's, and is the same in every run.
  const marathonPrompt = system.slice(Math.max(system.search(/You are \w+ Marathon /), 0));
  const openingSections = [
    formatSection('System prompt', marathonPrompt),
    formatSection('Prompt', firstMessage),
    schema && formatSection('Schema of the final answer', JSON.stringify(schema)),
  ];
  const answerFiles = [
    `- ${name}.answer.sh: a shell command, whose output is in this agent's next request`,
    schema ? `- ${name}.answer.json: the final answer` : `- ${name}.answer.txt: the final reply`,
  ];
  const sections = [
    `# ${role} (${model}), turn ${turn}`,
    ...(previous ? [] : openingSections),
    ...toolResults.slice(previous?.toolResults.length).map((text) => formatSection('Tool result', text)),
    ...laterMessages.slice(previous?.laterMessages.length).map((text) => formatSection('Message', text)),
    formatSection('Answer by writing one file', answerFiles.join('\n')),
  ];
  return `${sections.filter(Boolean).join('\n\n')}\n`;
}

/** Creates a script that exchanges requests and answers through `directory`, until `signal` aborts. */
export function createFileModel(directory: string, print: (line: string) => void, signal: AbortSignal): Script {
  const agents = new Map<string, { number: number; requestCount: number; previous?: Conversation }>();
  const responses = new Map<string, Promise<ScriptedResponse>>();

  function readAnswer(name: string) {
    for (const [extension, parseAnswer] of Object.entries(ANSWER_PARSERS)) {
      const file = join(directory, `${name}.answer.${extension}`);
      const text = readCompletedFile(file);
      try {
        if (text) return parseAnswer(text);
      } catch (error) {
        renameSync(file, `${file}.invalid`);
        print(`${file} is not valid JSON, and was renamed to *.invalid. Write it again. ${error}`);
      }
    }
    return undefined;
  }

  async function requestAnswer(conversation: Conversation): Promise<ScriptedResponse> {
    const agent = agents.get(conversation.session) ?? { number: agents.size + 1, requestCount: 0 };
    const requestCount = agent.requestCount + 1;
    agents.set(conversation.session, { ...agent, requestCount, previous: conversation });
    const padNumber = (value: number) => String(value).padStart(2, '0');
    const name = `${padNumber(agent.number)}-${conversation.role ?? 'subagent'}-${padNumber(requestCount)}`;
    const requestFile = join(directory, `${name}.md`);
    writeFileSync(requestFile, formatRequest(name, conversation, agent.previous));
    print(`Waiting for an answer to ${requestFile}`);
    while (!signal.aborted) {
      const answer = readAnswer(name);
      if (answer) return answer;
      await sleep(POLL_INTERVAL_MS);
    }
    return { kind: 'hang' };
  }

  return (conversation) => {
    // A CLI repeats a request that it has waited too long for. The repetition gets the same answer.
    const key = JSON.stringify([conversation.session, conversation.turn, conversation.laterMessages.length]);
    const response = responses.get(key) ?? requestAnswer(conversation);
    responses.set(key, response);
    return response;
  };
}
