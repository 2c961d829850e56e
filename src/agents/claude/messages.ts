// Schemas of the Claude Code output messages that the driver handles. Other lines are ignored.
import * as z from 'zod';

const toolInputSchema = z.record(z.string(), z.unknown());
const tokenCountSchema = z.number().catch(0);

const assistantMessageSchema = z.object({
  type: z.literal('assistant'),
  parent_tool_use_id: z.string().nullish(),
  message: z.object({
    id: z.string(),
    model: z.string(),
    usage: z.object({
      input_tokens: tokenCountSchema,
      cache_read_input_tokens: tokenCountSchema,
      cache_creation_input_tokens: tokenCountSchema,
    }),
    content: z.array(
      z.object({
        type: z.string(),
        text: z.string().optional(),
        id: z.string().optional(),
        name: z.string().optional(),
        input: toolInputSchema.catch({}),
      }),
    ),
  }),
});
export type AssistantMessage = z.infer<typeof assistantMessageSchema>;

const resultMessageSchema = z.object({
  type: z.literal('result'),
  subtype: z.string(),
  is_error: z.boolean(),
  result: z.string().nullish(),
  errors: z.array(z.string()).catch([]),
  structured_output: z.unknown().optional(),
});
export type ResultMessage = z.infer<typeof resultMessageSchema>;

const permissionRequestSchema = z.object({
  tool_name: z.string(),
  input: toolInputSchema,
  permission_suggestions: z
    .array(
      z.object({ rules: z.array(z.object({ toolName: z.string(), ruleContent: z.string().nullish() })).catch([]) }),
    )
    .catch([]),
});
export type PermissionRequest = z.infer<typeof permissionRequestSchema>;

const hookRequestSchema = z.object({
  subtype: z.literal('hook_callback'),
  input: z.object({ tool_response: z.unknown() }),
});
export type HookRequest = z.infer<typeof hookRequestSchema>;

const textBlocksSchema = z
  .array(z.object({ text: z.string().catch('') }))
  .transform((blocks) => blocks.map(({ text }) => text).join('\n'));
const toolResultSchema = z.object({ content: z.union([z.string(), textBlocksSchema]).catch('') });

export const claudeMessageSchema = z.discriminatedUnion('type', [
  assistantMessageSchema,
  resultMessageSchema,
  z.object({
    type: z.literal('user'),
    isReplay: z.boolean().optional(),
    uuid: z.string(),
    message: z.object({ content: z.array(toolResultSchema) }).catch({ content: [] }),
  }),
  z.object({ type: z.literal('command_lifecycle'), command_uuid: z.string(), state: z.string() }),
  z.object({
    type: z.literal('control_request'),
    request_id: z.string(),
    request: z.union([permissionRequestSchema, hookRequestSchema]).nullable().catch(null),
  }),
  z.object({
    type: z.literal('control_response'),
    response: z.object({ response: z.object({ autoCompactThreshold: z.number() }) }),
  }),
  z.object({
    type: z.literal('system'),
    subtype: z.string(),
    tool_use_id: z.string().optional(),
    hook_event: z.string().optional(),
    mcp_servers: z.array(z.unknown()).optional(),
  }),
]);
export type ClaudeMessage = z.infer<typeof claudeMessageSchema>;
