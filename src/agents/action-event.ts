import { sep } from 'node:path';
import type { AgentEvent } from './agent.ts';

/** Creates an `action` event that describes a tool call on one line, with paths relative to `directory`. The engine redacts it, then truncates it. */
export function createActionEvent(tool: string, subject: string, directory: string): AgentEvent {
  const text = `${tool} ${subject.replaceAll(directory + sep, '')}`;
  return { kind: 'action', text: text.replace(/\s+/g, ' ').trim() };
}
