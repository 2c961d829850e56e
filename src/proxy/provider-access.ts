// A provider can fetch URLs on a request's behalf, which would bypass the sandbox's network filter.

import { listObjects, type RequestFields } from './protocols/protocol.ts';

/** The provider-side features that reach the network. `fetch` covers all but web searches. */
export type ProviderAccess = 'fetch' | 'search';

/** The fields that nest content blocks or tools. A tool call's arguments are in none of them. */
const NESTED_FIELDS = ['messages', 'content', 'output', 'source', 'tools'];

function getOwnAccess({
  type,
  image_url,
  file_url,
  mcp_servers,
  environment,
  container,
}: RequestFields): ProviderAccess[] {
  if (/^web_search/.test(String(type))) return ['search'];
  const hasRemoteInput = [image_url, file_url].some((url) => typeof url === 'string' && !url.startsWith('data:'));
  const hasNetworkPolicy = listObjects([environment, container]).some(({ network_policy }) => network_policy);
  const isRemote = /^(?:web_fetch_\d|(?:mcp|url)$)/.test(String(type)) || listObjects(mcp_servers).length > 0;
  return isRemote || hasRemoteInput || hasNetworkPolicy ? ['fetch'] : [];
}

/** Returns the error message for a request that asks for one of `deniedAccess`, if it does. */
export function validateProviderAccess(
  request: RequestFields,
  deniedAccess: readonly ProviderAccess[],
): string | undefined {
  const pending = deniedAccess.length > 0 ? [request].concat(listObjects(request.input)) : [];
  for (const fields of pending) {
    const access = getOwnAccess(fields).find((candidate) => deniedAccess.includes(candidate));
    if (access) {
      const tool = access === 'search' ? 'WebSearch' : 'WebFetch';
      return `The network filter does not let the provider reach the web. A person can add \`allowed-tools: ${tool}\`.`;
    }
    for (const nested of listObjects(NESTED_FIELDS.flatMap((name) => fields[name]))) pending.push(nested);
  }
  return undefined;
}
