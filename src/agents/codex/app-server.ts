import * as z from 'zod';
import type { LaunchedProcess } from '../../process/launcher.ts';
import { connectJsonLines, type JsonLinesListener } from '../json-lines.ts';

const envelopeSchema = z.object({
  id: z.union([z.number(), z.string()]).optional(),
  method: z.string().optional(),
  result: z.unknown().optional(),
  error: z.object({ message: z.string() }).optional(),
});

/** Delta notifications, which duplicate the completed item and have unbounded size. */
const IGNORED_NOTIFICATIONS = [
  'item/commandExecution/outputDelta',
  'item/fileChange/outputDelta',
  'item/fileChange/patchUpdated',
  'item/agentMessage/delta',
  'item/reasoning/summaryTextDelta',
  'item/reasoning/textDelta',
  'turn/diff/updated',
];

/** Rejects with Codex's error message. If the process exits first, never settles and `listener.onExit` is called. */
export type RpcCall = (method: string, params: object) => Promise<unknown>;

/** Opens a JSON-RPC connection to `codex app-server`. Notifications are passed to `listener`. */
export function connectAppServer(child: LaunchedProcess, listener: JsonLinesListener): RpcCall {
  const pendingCalls = new Map<unknown, { resolve(result: unknown): void; reject(error: Error): void }>();
  let lastCallId = 0;

  const send = connectJsonLines('Codex', child, {
    ...listener,
    onMessage(value) {
      const { id, method, result, error } = envelopeSchema.safeParse(value).data ?? {};
      if (id === undefined) return listener.onMessage(value);
      if (method) return send({ id, error: { code: -32601, message: 'Nobody can be asked in this run.' } });
      if (error) pendingCalls.get(id)?.reject(new Error(`Codex: ${error.message}`));
      else pendingCalls.get(id)?.resolve(result);
      pendingCalls.delete(id);
    },
  });

  const call: RpcCall = (method, params) =>
    new Promise((resolve, reject) => {
      pendingCalls.set(++lastCallId, { resolve, reject });
      send({ id: lastCallId, method, params });
    });

  const initialized = call('initialize', {
    clientInfo: { name: 'marathon', version: '1' },
    capabilities: { experimentalApi: true, optOutNotificationMethods: IGNORED_NOTIFICATIONS },
  }).then(() => send({ method: 'initialized' }));
  initialized.catch((error: Error) => listener.onExit(error.message));
  return (method, params) => initialized.then(() => call(method, params));
}
