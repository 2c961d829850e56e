// The tool calls of the reference workload, in the form that each CLI offers to its default models.
import type { Conversation } from '../../test/harness/model/conversation.ts';
import { callShell, callTool, type ScriptedResponse } from '../../test/harness/model/index.ts';
import { BYTES_PER_TOKEN } from '../../test/harness/model/prompt-cache.ts';

export const TURN_OUTPUT_TOKENS = 900;
/** The output of a poll or a second read, which needs little thought. */
const BRIEF_OUTPUT_TOKENS = 100;
const SLOW_COMMAND_MS = 8 * 60_000;
/** The longest that Codex's `exec_command` waits. */
const COMMAND_YIELD_MS = 30_000;
const LINE_LENGTH = 80;
/** Ignored by git. A slow command creates it, and ends when the benchmark has removed it. */
export const WAIT_FILE = 'slow-command.tmp';

export interface Action {
  response: ScriptedResponse;
  /** Set if the whole request is overhead. */
  cause?: 'polling' | 'second reads';
  /** How long the call takes on the benchmark's clock. */
  waitMs?: number;
}

export const printText = (length: number) => `seq -f '%0${LINE_LENGTH - 1}g' ${Math.ceil(length / LINE_LENGTH)}`;

/** Pads `text` to the size of a turn's output, so that later requests carry every token that was billed. */
const padOutput = (text: string, isBrief = false) =>
  text.padEnd((isBrief ? BRIEF_OUTPUT_TOKENS : TURN_OUTPUT_TOKENS) * BYTES_PER_TOKEN, '.');

export function callCommand({ api }: Conversation, command: string, { isBrief = false } = {}): ScriptedResponse {
  if (api === 'anthropic') return callShell(padOutput(`${command}; : `, isBrief));
  const source = `text((await tools.exec_command(${JSON.stringify({ cmd: command })})).output) // `;
  return callTool('exec', padOutput(source, isBrief));
}

/** Returns the script with which the instructions say to wait for a command, if they have one. */
const findWaitScript = ({ system }: Conversation) => /let r = await tools\.exec_command.*/.exec(system)?.[0];

/** Returns how long one call of Codex's `exec` tool waits. */
const getYieldMs = (request: Conversation) =>
  findWaitScript(request) ? Number(/still running\. Defaults to (\d+) ms/.exec(request.raw)?.[1]) : COMMAND_YIELD_MS;

/** Codex's timers follow the real clock, so the result of a call that yields is printed, not waited for. */
const YIELDED_RESULT = `text({chunk_id: "0cf305", wall_time_seconds: 30, session_id: 1, output: ""}) // `;

export function runSlowCommand(request: Conversation): Action {
  if (request.api === 'anthropic') {
    const command = `touch ${WAIT_FILE}; while [ -e ${WAIT_FILE} ]; do sleep 0.05; done`;
    return { response: callCommand(request, command), waitMs: SLOW_COMMAND_MS };
  }
  const waitScript = findWaitScript(request)?.replace('{cmd}', '{cmd: "sleep 0.4", yield_time_ms: 250}');
  // The wait script is billed on top of the turn's output.
  const source = waitScript ? `${waitScript} ${padOutput('// ')}` : padOutput(YIELDED_RESULT);
  return { response: callTool('exec', source), waitMs: Math.min(SLOW_COMMAND_MS, getYieldMs(request)) };
}

/** Lists the calls that follow `runSlowCommand` until the command has ended. */
export function listPolls(request: Conversation): Action[] {
  if (request.api === 'anthropic') return [];
  const waitMs = getYieldMs(request);
  const poll: Action = { response: callTool('exec', padOutput(YIELDED_RESULT, true)), cause: 'polling', waitMs };
  return Array(Math.ceil(SLOW_COMMAND_MS / waitMs) - 1).fill(poll);
}
