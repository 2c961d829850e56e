import type { Json } from '../github/ports.ts';
import type { WorkflowEvent } from './job.ts';

const DEFAULT_ACTIVITY_TYPES: Json = { pull_request: ['opened', 'synchronize', 'reopened'] };

const GLOB_WILDCARDS: Record<string, string> = { '**': '.*', '*': '[^/]*' };

function compileGlob(pattern: string) {
  const source = pattern.replace(/\*\*|\*|[^\w/-]/g, (token) => GLOB_WILDCARDS[token] ?? `\\${token}`);
  return new RegExp(`^${source}$`);
}

const matchesAny = (patterns: Json, name: string) =>
  [patterns].flat().some((pattern) => compileGlob(pattern).test(name));

/** Whether the event matches `on`, a workflow's trigger configuration. */
export function matchesTrigger(on: Json, { name, payload, ref }: WorkflowEvent) {
  const filter = on[name];
  if (!filter) return false;
  const types = filter.types ?? DEFAULT_ACTIVITY_TYPES[name];
  if (types && ![types].flat().includes(payload.action)) return false;
  if (filter.workflows && ![filter.workflows].flat().includes(payload.workflow.name)) return false;
  const branch = payload.pull_request?.base.ref ?? payload.workflow_run?.head_branch ?? ref?.replace('refs/heads/', '');
  if (filter.branches) return matchesAny(filter.branches, branch);
  return !filter.tags && !matchesAny(filter['branches-ignore'] ?? [], branch);
}
