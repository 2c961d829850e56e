// Scripted model responses. Spread one to add options: `{ ...callShell('ls'), usd: 1, delayMs: 500 }`.
import type { Conversation } from './conversation.ts';

/** The counts do not overlap. `reasoning` is part of `output`; `cacheWriteHour` is Anthropic's one-hour write. */
export interface Tokens {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
  cacheWriteHour: number;
  reasoning: number;
}

export type Content =
  | { kind: 'text'; text: string }
  | { kind: 'shell'; command: string }
  | { kind: 'tool'; name: string; input: unknown; namespace?: string | undefined }
  /** Codex's models mark a progress message with the phase `commentary`. */
  | { kind: 'structured'; value: unknown; phase?: string };

export type ScriptedResponse = (Content | { kind: 'error'; status: number; body?: unknown } | { kind: 'hang' }) & {
  tokens?: Partial<Tokens>;
  /** The request costs exactly this at list price, nearly all in output tokens. */
  usd?: number;
  /** The context size in tokens, reported as cache reads. */
  context?: number;
  delayMs?: number;
  headers?: Record<string, string>;
  /** Closes (`cut`) or stalls the connection after the content and before the final usage event. */
  stream?: 'cut' | 'stalled';
  /** Replaces the stream's closing events, such as with an error. */
  closingEvents?: Array<{ type: string; [field: string]: unknown }>;
  /** The model named in the response. Defaults to the requested model. */
  model?: string;
};

export type Script = (conversation: Conversation) => ScriptedResponse | Promise<ScriptedResponse>;

export const replyText = (text: string): ScriptedResponse => ({ kind: 'text', text });
export const callShell = (command: string): ScriptedResponse => ({ kind: 'shell', command });
export const replyStructured = (value: unknown): ScriptedResponse => ({ kind: 'structured', value });
export const hangRequest = (): ScriptedResponse => ({ kind: 'hang' });
export const interruptStream = (response: ScriptedResponse = replyText('I was about to')): ScriptedResponse => ({
  ...response,
  stream: 'cut',
});

/** Calls the tool that the CLI exposes as `name`. Codex puts an MCP server's tools in a `namespace`. */
export const callTool = (name: string, input: unknown = {}, namespace?: string): ScriptedResponse => ({
  kind: 'tool',
  name,
  input,
  namespace,
});

/** `body` defaults to the API's standard error body for `status`. */
export const replyHttpError = (
  status: number,
  headers: Record<string, string> = {},
  body?: unknown,
): ScriptedResponse => ({
  kind: 'error',
  status,
  headers,
  body,
});

/** Fails a Responses API stream after status 200, as OpenAI does for rate limits and overloads. */
export const failStream = (code: string, message = ''): ScriptedResponse => ({
  ...replyText(''),
  tokens: {},
  closingEvents: [{ type: 'response.failed', response: { error: { code, message } } }],
});

/** A safeguard's refusal on the Messages API. */
export const replyRefusal = (): ScriptedResponse => ({
  ...replyText('I'),
  closingEvents: [
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason: 'refusal' }, usage: { output_tokens: 50 } },
    { type: 'message_stop' },
  ],
});

/** Responds with a subscription usage limit error, in the format of the request's API. */
export const replyUsageLimit =
  (resetsAtMs: number): Script =>
  ({ api }) => {
    const reset = Math.round(resetsAtMs / 1000);
    if (api === 'openai') return replyHttpError(429, {}, { error: { type: 'usage_limit_reached', resets_at: reset } });
    return replyHttpError(429, {
      'anthropic-ratelimit-unified-status': 'rejected',
      'anthropic-ratelimit-unified-reset': String(reset),
      'anthropic-ratelimit-unified-representative-claim': 'five_hour',
    });
  };

/** Responds with an insufficient credit error, in the format of the request's API. */
export const replyNoCredit: Script = ({ api }) => {
  if (api === 'openai') {
    const error = { type: 'insufficient_quota', code: 'insufficient_quota', message: 'You exceeded your quota.' };
    return replyHttpError(429, {}, { error });
  }
  const error = { type: 'invalid_request_error', message: 'Your credit balance is too low to access the API.' };
  return replyHttpError(400, {}, { type: 'error', error });
};

const quoteShellArgument = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

/** Writes `content` to `path` with a shell command. `path` is relative to the agent's working directory. */
export function callWriteFile(path: string, content: string): ScriptedResponse {
  const mkdirPrefix = path.includes('/') ? `mkdir -p ${quoteShellArgument(path.replace(/\/[^/]*$/, ''))} && ` : '';
  // On one line, and with no `#`: Claude Code asks for approval of a quoted comment even when edits are accepted.
  const escaped = content.replaceAll('\\', '\\\\').replaceAll('\n', '\\n').replaceAll('#', '\\0043');
  return callShell(`${mkdirPrefix}printf %b ${quoteShellArgument(escaped)} > ${quoteShellArgument(path)}`);
}

export interface HandoffSections {
  status?: 'COMPLETE' | 'BLOCKED';
  /** The text below the status line: a title and summary, or the action required from the user. */
  statement?: string;
  progress?: string;
  nextSteps?: string;
  keyContext?: string;
}

export type HandoffResponse = ScriptedResponse & { handoff: HandoffSections };

export function writeHandoff(sections: HandoffSections = {}): HandoffResponse {
  const text = [
    ...(sections.status ? [`## Status: ${sections.status}\n${sections.statement ?? ''}`] : []),
    '## Task\nAs given.',
    `## Progress\n${sections.progress ?? 'Some of it is done.'}`,
    '## Current State\nThe work is in the files.',
    `## Next Steps\n${sections.nextSteps ?? (sections.status ? 'None.' : 'Do the rest.')}`,
    `## Key Context\n${sections.keyContext ?? 'Nothing unusual.'}`,
  ].join('\n\n');
  return { ...callWriteFile('.marathon/handoff.md', `${text}\n`), handoff: sections };
}

export const reportComplete = (statement = 'Finish the task\nAll of it is done and checked.'): HandoffResponse =>
  writeHandoff({ status: 'COMPLETE', statement, progress: 'All of it is done.' });

export const reportBlocked = (statement: string): HandoffResponse => writeHandoff({ status: 'BLOCKED', statement });
