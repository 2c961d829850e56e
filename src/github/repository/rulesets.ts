import type { Job } from '../actions/job.ts';
import { getDataOrUndefined } from '../api/errors.ts';

export interface Rule {
  type: string;
  ruleset_id?: number;
  parameters?: { operator?: string; pattern?: string; negate?: boolean };
}

/** Each job's requests in flight, by branch. Concurrent callers share one: only a later request can be a free 304. */
const pendingRequests = new WeakMap<Job['client'], Map<string, Promise<Rule[]>>>();

/**
 * Lists the ruleset rules for `branch`, which need not exist. A private repository on a free plan has none and
 * returns 403.
 */
export function listBranchRules({ client, context }: Job, branch: string): Promise<Rule[]> {
  const requests = pendingRequests.get(client) ?? new Map<string, Promise<Rule[]>>();
  const fetchRules = async (): Promise<Rule[]> => {
    const request = client.api.rest.repos.getBranchRules({ ...context.repo, branch, per_page: 100 });
    return ((await getDataOrUndefined(request, 403, 404)) ?? []) as Rule[];
  };
  const rules = requests.get(branch) ?? fetchRules().finally(() => requests.delete(branch));
  pendingRequests.set(client, requests.set(branch, rules));
  return rules;
}

/**
 * Whether `text` satisfies a rule such as `commit_message_pattern`. An unparsable pattern passes; GitHub
 * enforces it.
 */
export function matchesRule(
  { parameters: { operator, pattern = '', negate = false } = {} }: Rule,
  text: string,
): boolean {
  if (operator === 'starts_with') return text.startsWith(pattern) !== negate;
  if (operator === 'ends_with') return text.endsWith(pattern) !== negate;
  if (operator === 'contains') return text.includes(pattern) !== negate;
  try {
    const [, flags = '', source = ''] = /^(?:\(\?([ims]+)\))?(.*)$/s.exec(pattern) ?? [];
    return new RegExp(source.replaceAll('\\A', '^').replaceAll('\\z', '$'), flags).test(text) !== negate;
  } catch {
    return true;
  }
}
