import { randomUUID } from 'node:crypto';
import { createActionEvent } from '../action-event.ts';
import type { AgentEvent } from '../agent.ts';
import type { AgentLaunchConfig, AgentSession } from '../driver.ts';
import { connectJsonLines } from '../json-lines.ts';
import { OVERSIZED_REPLY, RequestTracker } from '../request-tracker.ts';
import { createOutputWriter } from '../tool-output.ts';
import { shouldAllowAllTools } from './arguments.ts';
import { prepareClaudeLaunch } from './launch.ts';
import {
  type AssistantMessage,
  type ClaudeMessage,
  claudeMessageSchema,
  type HookRequest,
  type PermissionRequest,
  type ResultMessage,
} from './messages.ts';
import { OUTPUT_HOOK_REQUEST, truncateCommandOutput } from './output-hook.ts';
import { getAllowRule, getToolSubject } from './tool-calls.ts';

const DENIAL_MESSAGE =
  'Not allowed in this run, and nobody can be asked. Do without it, or say in your last words that you lacked it.';

export function startClaude(config: AgentLaunchConfig, emit: (event: AgentEvent) => void): AgentSession {
  const { launcher, directory, commands } = config;
  const tracker = new RequestTracker();
  const writeOutput = createOutputWriter(config);
  /** The allow rule for each tool call of the latest response, by tool use id. */
  const allowRules = new Map<string, string>();
  let latestResponseId: string | undefined;
  let contextLimit: number | undefined;
  let ranProjectCode = false;
  /** The id of the current `ask` message, until Claude Code dequeues it. */
  let queuedMessageId: string | undefined;
  /** The error in the latest result. Claude Code reports a failed start there, before it takes any message. */
  let latestError = '';

  const child = launcher.launch(prepareClaudeLaunch(config));
  const send = connectJsonLines('Claude Code', child, {
    onMessage(value) {
      const { data } = claudeMessageSchema.safeParse(value);
      if (data) handleMessage(data);
    },
    onOversizedLine: (headAndTail) => headAndTail.includes('"type":"result"') && tracker.finishRequest(OVERSIZED_REPLY),
    onExit: (reason) => tracker.close(`${reason}\n${latestError}`.trim()),
  });

  const sendControlRequest = (request: object): void =>
    send({ type: 'control_request', request_id: randomUUID(), request });
  const sendInterrupt = (): void => sendControlRequest({ subtype: 'interrupt', cancel_queued: true });
  // `client_composed` sends the text verbatim: `@file` is not expanded and `/command` is not run.
  const sendUserMessage = (content: string, uuid: string): void =>
    send({ type: 'user', uuid, client_composed: true, message: { role: 'user', content } });

  function handleAssistantMessage({ message, parent_tool_use_id: subagent }: AssistantMessage): void {
    if (message.model === '<synthetic>') return;
    if (!subagent && message.id !== latestResponseId) {
      latestResponseId = message.id;
      allowRules.clear();
      const { input_tokens, cache_read_input_tokens, cache_creation_input_tokens } = message.usage;
      const contextTokens = input_tokens + cache_read_input_tokens + cache_creation_input_tokens;
      emit({ kind: 'turn', contextTokens, contextLimit });
    }
    for (const { text, id, name, input } of message.content) {
      if (text && !subagent) emit({ kind: 'say', text });
      if (!id || !name || name === 'StructuredOutput') continue;
      allowRules.set(id, getAllowRule(name, input, []));
      emit(createActionEvent(name, getToolSubject(input), directory));
    }
  }

  function handleResult({ is_error: failed, result, errors, subtype, structured_output: output }: ResultMessage): void {
    latestError = failed ? (result ?? errors.join('\n')) : '';
    // A steering message that arrived during the last response starts another turn, which emits its own result.
    if (queuedMessageId || (tracker.hasUndeliveredMessages && !failed && !tracker.isInterrupted)) return;
    if (tracker.hasUndeliveredMessages) sendInterrupt();
    const text = result ?? (failed && !tracker.isInterrupted ? errors.join('\n') || subtype : '');
    tracker.finishRequest({ end: failed ? 'failed' : 'finished', text, output });
  }

  function decidePermission({
    tool_name: tool,
    input,
    permission_suggestions: suggestions,
  }: PermissionRequest): object {
    const isAllowedCommand = tool === 'Bash' && commands.includes(getToolSubject(input).trim());
    if (isAllowedCommand || shouldAllowAllTools(config)) {
      return { behavior: 'allow', updatedInput: input };
    }
    emit({ kind: 'denied', allow: getAllowRule(tool, input, suggestions) });
    return { behavior: 'deny', message: DENIAL_MESSAGE };
  }

  const answerControlRequest = (request: PermissionRequest | HookRequest): object =>
    'tool_name' in request
      ? decidePermission(request)
      : truncateCommandOutput(request.input.tool_response, writeOutput, config.redact);

  function handleDelivery(id: string, delivered: boolean): void {
    tracker.resolveDelivery(id, delivered);
    if (id !== queuedMessageId) return;
    queuedMessageId = undefined;
    if (!delivered)
      tracker.finishRequest({ end: 'failed', text: latestError || 'Claude Code did not take the message.' });
  }

  function handleMessage(message: ClaudeMessage): void {
    switch (message.type) {
      case 'assistant':
        handleAssistantMessage(message);
        break;
      case 'result':
        handleResult(message);
        break;
      case 'user':
        if (message.isReplay) handleDelivery(message.uuid, true);
        else for (const { content } of message.message.content) emit({ kind: 'output', text: content });
        break;
      case 'command_lifecycle':
        if (message.state !== 'queued')
          handleDelivery(message.command_uuid, /^(?:started|completed)$/.test(message.state));
        break;
      case 'control_response':
        contextLimit = message.response.response.autoCompactThreshold;
        break;
      case 'control_request': {
        const { request, request_id } = message;
        const response = request
          ? { subtype: 'success', response: answerControlRequest(request) }
          : { subtype: 'error', error: DENIAL_MESSAGE };
        send({ type: 'control_response', response: { request_id, ...response } });
        break;
      }
      case 'system': {
        ranProjectCode ||= message.hook_event === 'SessionStart' || Boolean(message.mcp_servers?.length);
        const allow = message.subtype === 'permission_denied' && allowRules.get(message.tool_use_id ?? '');
        if (allow) emit({ kind: 'denied', allow });
      }
    }
  }

  sendControlRequest(OUTPUT_HOOK_REQUEST);
  sendControlRequest({ subtype: 'get_context_usage', detail: 'summary' });
  return {
    ask: (text) =>
      tracker.startRequest(() => {
        queuedMessageId = randomUUID();
        sendUserMessage(text, queuedMessageId);
      }),
    steer: (text) => tracker.trackDelivery((id) => sendUserMessage(text, id)),
    interrupt: () => tracker.interrupt() && sendInterrupt(),
    stop() {
      tracker.interrupt();
      return child.terminate();
    },
    isRunning: () => tracker.isRunning,
    hasRunProjectCode: () => ranProjectCode,
  };
}
