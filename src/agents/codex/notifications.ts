// Schemas of the app server notifications that the driver handles. Other notifications are ignored.
import * as z from 'zod';
import { createActionEvent } from '../action-event.ts';
import type { AgentEvent } from '../agent.ts';

const itemSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('userMessage'), clientId: z.string() }),
  z.object({ type: z.literal('agentMessage'), text: z.string(), phase: z.string().nullish() }),
  z.object({ type: z.literal('commandExecution'), command: z.string(), aggregatedOutput: z.string().nullish() }),
  z.object({ type: z.literal('fileChange'), changes: z.array(z.object({ path: z.string() })) }),
  z.object({ type: z.literal('mcpToolCall'), server: z.string(), tool: z.string() }),
  z.object({ type: z.literal('webSearch'), query: z.string().catch('') }),
]);

const tokensSchema = z.object({ totalTokens: z.number() });
const tokenUsageSchema = z.object({
  total: tokensSchema,
  last: tokensSchema,
  modelContextWindow: z.number().nullish(),
});
export type TokenUsage = z.infer<typeof tokenUsageSchema>;

const threadIdSchema = z.string();

export const notificationSchema = z.discriminatedUnion('method', [
  z.object({
    method: z.enum(['item/started', 'item/completed']),
    params: z.object({ threadId: threadIdSchema, item: itemSchema }),
  }),
  z.object({
    method: z.literal('thread/tokenUsage/updated'),
    params: z.object({ threadId: threadIdSchema, tokenUsage: tokenUsageSchema }),
  }),
  z.object({
    method: z.enum(['turn/started', 'turn/completed']),
    params: z.object({
      threadId: threadIdSchema,
      turn: z.object({ id: z.string(), status: z.string(), error: z.object({ message: z.string() }).nullish() }),
    }),
  }),
]);
export type Notification = z.infer<typeof notificationSchema>;

/** Converts a started item to an `action` event. Uses Claude Code's tool names, so that both CLIs log alike. */
export function toActionEvent(startedItem: z.infer<typeof itemSchema>, directory: string): AgentEvent | undefined {
  switch (startedItem.type) {
    case 'commandExecution':
      return createActionEvent('Bash', startedItem.command.replace(/^\S+ -l?c (['"]?)(.*)\1$/s, '$2'), directory);
    case 'fileChange':
      return createActionEvent('Edit', startedItem.changes.map(({ path }) => path).join(', '), directory);
    case 'mcpToolCall':
      return createActionEvent(`mcp__${startedItem.server}__${startedItem.tool}`, '', directory);
    case 'webSearch':
      return createActionEvent('WebSearch', startedItem.query, directory);
    default:
      return undefined;
  }
}
