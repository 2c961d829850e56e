import * as z from 'zod';
import { parseJsonObject } from '../../text/json.ts';
import type { AgentEvent } from '../agent.ts';
import type { AgentLaunchConfig, AgentSession } from '../driver.ts';
import { OVERSIZED_REPLY, RequestTracker } from '../request-tracker.ts';
import { createOutputWriter } from '../tool-output.ts';
import { connectAppServer } from './app-server.ts';
import {
  buildCodexLaunch,
  buildThreadParameters,
  canStartThreadEarly,
  findBaseSkills,
  prepareHomeDirectory,
} from './config.ts';
import { type Notification, notificationSchema, toActionEvent } from './notifications.ts';
import { toStrictSchema } from './strict-schema.ts';
import { createTurnTracker } from './turns.ts';

const threadStartedSchema = z.object({ thread: z.object({ id: z.string() }) });

export function startCodex(config: AgentLaunchConfig, emit: (event: AgentEvent) => void): AgentSession {
  const { launcher, directory, schema } = config;
  const tracker = new RequestTracker();
  let threadId: string | undefined;
  let turnId: string | undefined;
  /** Callbacks deferred until `turnId` is known: Codex accepts a steer or an interrupt only for a started turn. */
  const pendingCallbacks: Array<(turn: string) => void> = [];
  let finalMessage = '';
  const turnTracker = createTurnTracker(emit);
  const writeOutput = createOutputWriter(config);

  prepareHomeDirectory(config);
  const child = launcher.launch(buildCodexLaunch(config));
  const call = connectAppServer(child, {
    onMessage(value) {
      const { data } = notificationSchema.safeParse(value);
      if (data && data.params.threadId === threadId) handleNotification(data);
    },
    onOversizedLine: (headAndTail) =>
      headAndTail.includes('"method":"turn/completed"') && tracker.finishRequest(OVERSIZED_REPLY),
    onExit: (reason) => tracker.close(reason),
  });

  function withActiveTurn(callback: (turn: string) => void): void {
    if (turnId) callback(turnId);
    else pendingCallbacks.push(callback);
  }

  const toTextInput = (text: string): object[] => [{ type: 'text', text }];

  async function startThread(): Promise<string> {
    const skills = findBaseSkills(config);
    if (skills) await call('skills/extraRoots/set', { extraRoots: [skills] });
    return threadStartedSchema.parse(await call('thread/start', buildThreadParameters(config))).thread.id;
  }

  // If it is not started here, the thread starts with the first message.
  const earlyThreadId = canStartThreadEarly(config) ? startThread() : undefined;
  earlyThreadId?.catch(() => {});

  async function startTurn(text: string): Promise<void> {
    turnId = undefined;
    finalMessage = '';
    pendingCallbacks.length = 0;
    threadId ??= await (earlyThreadId ?? startThread());
    await call('turn/start', { threadId, input: toTextInput(text), outputSchema: toStrictSchema(schema) });
  }

  async function finishTurn(status: string, error: string | undefined): Promise<void> {
    // `turn/interrupt` does not kill the running command.
    if (status === 'interrupted') await call('thread/backgroundTerminals/clean', { threadId }).catch(() => {});
    if (status !== 'completed') return tracker.finishRequest({ end: 'failed', text: error ?? finalMessage });
    // Some compatible endpoints do not enforce `schema`, and their models wrap the JSON in a code fence.
    const output = schema && parseJsonObject(finalMessage.replace(/^\s*```(?:json)?(.*)```\s*$/s, '$1'));
    tracker.finishRequest({ end: 'finished', text: finalMessage, output });
  }

  function handleNotification({ method, params }: Notification): void {
    if ('tokenUsage' in params) {
      turnTracker.recordUsage(params.tokenUsage);
    } else if ('turn' in params) {
      turnId = params.turn.id;
      for (const callback of pendingCallbacks.splice(0)) callback(turnId);
      if (method === 'turn/completed')
        finishTurn(params.turn.status, params.turn.error?.message).catch((error) =>
          tracker.finishRequest({ end: 'failed', text: error.message }),
        );
    } else if (method === 'item/started') {
      if (params.item.type === 'userMessage') tracker.resolveDelivery(params.item.clientId, true);
      else turnTracker.markResponseStarted();
      const event = toActionEvent(params.item, directory);
      if (event) emit(event);
    } else if (params.item.type === 'commandExecution') {
      const text = params.item.aggregatedOutput ?? '';
      // Short output is saved too: the limit applies to a whole script, which may run several commands.
      if (text) writeOutput(`$ ${params.item.command}\n${text}`);
      emit({ kind: 'output', text });
    } else if (params.item.type === 'agentMessage') {
      if (!schema || params.item.phase !== 'commentary') finalMessage = params.item.text;
      if (!schema) emit({ kind: 'say', text: finalMessage });
    }
  }

  return {
    ask: (text) =>
      tracker.startRequest(() => {
        startTurn(text).catch((error) => tracker.finishRequest({ end: 'failed', text: error.message }));
      }),
    steer: (text) =>
      tracker.trackDelivery((id) =>
        withActiveTurn((expectedTurnId) => {
          const message = { threadId, expectedTurnId, input: toTextInput(text), clientUserMessageId: id };
          call('turn/steer', message).catch(() => tracker.resolveDelivery(id, false));
        }),
      ),
    interrupt() {
      if (tracker.interrupt())
        withActiveTurn((turn) => {
          call('turn/interrupt', { threadId, turnId: turn }).catch(() => {});
        });
    },
    stop() {
      tracker.interrupt();
      return child.terminate();
    },
    isRunning: () => tracker.isRunning,
    hasRunProjectCode: () => false,
  };
}
