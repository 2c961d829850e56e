import type { GitHub as ToolkitGitHub } from '@actions/github/lib/utils';
import { Octokit } from '@octokit/core';
import { paginateRest } from '@octokit/plugin-paginate-rest';
import { restEndpointMethods } from '@octokit/plugin-rest-endpoint-methods';
import type { Environment } from '../../process/launcher.ts';
import type { Fetch } from './middleware.ts';

/** Has the toolkit's type, in which an id is a `number`. Octokit returns a `bigint` only above 2^53. */
export const GitHub = Octokit.plugin(restEndpointMethods, paginateRest) as unknown as typeof ToolkitGitHub;

/**
 * Returns a `fetch` that applies the runner's proxy settings. The Actions toolkit's is loaded only if `environment`
 * has a proxy, because it brings a second HTTP client, which is slow to load.
 */
export async function loadFetch(environment: Environment): Promise<Fetch> {
  const hasProxy = Object.entries(environment).some(([name, value]) => value && /^https?_proxy$/i.test(name));
  return hasProxy ? (await import('@actions/github/lib/utils')).defaults.request?.fetch : fetch;
}
