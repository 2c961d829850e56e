import type { AgentRequest } from '../agent.ts';

/**
 * Returns `schema` with every property required, because OpenAI's strict mode rejects optional properties. An
 * optional property must therefore be nullable too.
 */
export function toStrictSchema(schema: AgentRequest['schema']): AgentRequest['schema'] {
  if (!schema) return undefined;
  return JSON.parse(JSON.stringify(schema), (_key, node) =>
    node?.type === 'object' && node.properties ? { ...node, required: Object.keys(node.properties) } : node,
  );
}
