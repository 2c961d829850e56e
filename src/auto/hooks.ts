import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../process/launcher.ts';
import {
  archiveHandoff,
  readHandoffBytes,
  readHandoffFile,
  SIGNATURE_PREFIX,
  writeHandoffFile,
} from '../project-state/handoff-file.ts';
import { getLockHolderPid } from '../project-state/run-lock.ts';
import { getStateDirectory } from '../project-state/state-directory.ts';
import { HANDOFF_PATH, parseHandoff } from '../run/handoff.ts';
import { filterEnvironment } from '../sandbox/environment.ts';
import { findSecretsInText, isDistinctive } from '../secrets/credentials.ts';
import { createRedactor } from '../secrets/redact.ts';
import type { HookEvent } from './hook-events.ts';
import { readWorkEntries, withLaterWork } from './later-work.ts';
import {
  buildPostCompactionMessage,
  buildSessionStartMessage,
  convertSummaryToHandoff,
  SUMMARY_INSTRUCTIONS,
} from './messages.ts';

/** What Claude Code writes to a hook's standard input. */
interface HookInput {
  hook_event_name: HookEvent;
  session_id: string;
  cwd: string;
  /** Set only when a subagent triggered the hook. */
  agent_id?: string;
  source?: string;
  compact_summary?: string;
  transcript_path?: string;
  last_assistant_message?: string;
}

/** Returns the text to write to standard output, which Claude Code reads. */
type HookHandler = (workDir: string, input: HookInput, env: Environment) => string;

/** Returns a function that removes the secrets in `env`, tokens of a known format and the passwords in URLs. */
function createHandoffRedactor(env: Environment): (text: string) => string {
  const redactKnownSecrets = createRedactor(filterEnvironment(env).secrets);
  return (text) => {
    const redactedText = redactKnownSecrets(text);
    const urlSecrets = redactedText.split(/\s+/).flatMap(findSecretsInText).filter(isDistinctive);
    return createRedactor(urlSecrets)(redactedText);
  };
}

const formatSignature = (input: HookInput): string => `${SIGNATURE_PREFIX}${input.session_id} -->`;

/** Returns the handoff if it is unfinished. Archives a complete handoff and returns `undefined`. */
function archiveOrReadHandoff(workDir: string): ReturnType<typeof readHandoffFile> {
  const handoff = readHandoffFile(workDir);
  if (!handoff || parseHandoff(handoff.text).status !== 'complete') return handoff;
  archiveHandoff(workDir);
  return undefined;
}

/** Archives a complete handoff, or adds to an unfinished one what the conversation has done since it was saved. */
const updateHandoff: HookHandler = (workDir, input, env) => {
  const handoff = archiveOrReadHandoff(workDir);
  if (!handoff) return '';
  const { transcript_path: transcriptPath, last_assistant_message: reply } = input;
  const entries = transcriptPath && existsSync(transcriptPath) ? readWorkEntries(transcriptPath, handoff.savedAt) : [];
  // Another conversation that only talks has changed nothing that the handoff describes.
  const isRelevant = handoff.text.includes(formatSignature(input)) || entries.some(({ label }) => label !== 'User');
  if (reply?.trim()) entries.push({ label: 'Reply', text: reply });
  if (isRelevant && entries.length > 0)
    writeHandoffFile(workDir, withLaterWork(handoff.text, entries, createHandoffRedactor(env)));
  return '';
};

// PreCompact output reaches only the summarizer, which has no tools. So PreCompact requests a summary in handoff
// format, and PostCompact saves `compact_summary`. This adds no turn and does not rely on a model to write the file.
const HOOK_HANDLERS: Record<HookEvent, HookHandler> = {
  PreCompact: () => SUMMARY_INSTRUCTIONS,

  PostCompact(workDir, input, env) {
    const handoff = convertSummaryToHandoff(input.compact_summary ?? '');
    if (!handoff) return '';
    const signature = formatSignature(input);
    if (!readHandoffBytes(workDir)?.includes(signature)) archiveHandoff(workDir);
    writeHandoffFile(workDir, `${createHandoffRedactor(env)(handoff)}\n\n${signature}\n`);
    return '';
  },

  SessionStart(workDir, { source }) {
    const path = join(workDir, HANDOFF_PATH);
    if (source === 'compact') return buildPostCompactionMessage(path);
    // A resumed or forked conversation has its own history.
    if (source !== 'startup' && source !== 'clear') return '';
    const handoff = archiveOrReadHandoff(workDir);
    return handoff ? buildSessionStartMessage(handoff.text, handoff.savedAt, path) : '';
  },

  Stop: updateHandoff,
  // An interrupted reply fires no Stop.
  SessionEnd: updateHandoff,
};

/** Never throws: an error is returned as a `systemMessage`, which the user sees and the model does not. */
export function runHook(readInput: () => string, env: Environment): string {
  try {
    const input: HookInput = JSON.parse(readInput());
    if (env.MARATHON_AGENT || input.agent_id || !Object.hasOwn(HOOK_HANDLERS, input.hook_event_name)) return '';
    // `CLAUDE_PROJECT_DIR` takes precedence because `input.cwd` changes when the model runs `cd`.
    const workDir = env.CLAUDE_PROJECT_DIR || input.cwd;
    if (getLockHolderPid(getStateDirectory(workDir, env))) return '';
    return HOOK_HANDLERS[input.hook_event_name](workDir, input, env);
  } catch (error) {
    return JSON.stringify({ systemMessage: `Marathon's auto mode did nothing: ${(error as Error).message}` });
  }
}
