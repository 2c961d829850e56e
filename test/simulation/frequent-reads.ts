// Caches for the GET requests that make up most of a seed. Each still passes Marathon's middleware, and the fake's
// authentication, rate limits and fault injection.
import { GitHub } from '../../src/github/api/octokit.ts';
import { memoizeByText } from '../../src/text/memoize.ts';
import type { Json } from '../harness/github/ports.ts';

const FREQUENT_READS = [
  ['issues', 'listComments'],
  ['pulls', 'list'],
  ['pulls', 'get'],
  ['pulls', 'listReviews'],
  ['pulls', 'listReviewComments'],
  ['repos', 'getContent'],
  ['repos', 'getBranchRules'],
  ['repos', 'listCommits'],
] as const;

const DEFAULT_BASE_URL = 'http://localhost';
const sharedMethods: Json = new GitHub({ baseUrl: DEFAULT_BASE_URL }).rest;

const endpoints = FREQUENT_READS.map(([scope, name]) => {
  const method = sharedMethods[scope][name];
  return { scope, name, method, buildRequest: memoizeByText((json) => method.endpoint(JSON.parse(json)), 10_000) };
});

export const FREQUENT_ROUTES = new Set(endpoints.map(({ method }) => `GET ${method.endpoint.DEFAULTS.url}`));

/** An Octokit plugin that builds each distinct request once. Octokit itself converts every failure to an error. */
function cacheRequestBuilding(octokit: Json, { baseUrl, request }: Json) {
  for (const { scope, name, method, buildRequest } of endpoints) {
    octokit.rest[scope][name] = async (parameters: Json) => {
      const { url, headers } = buildRequest(JSON.stringify(parameters));
      const pendingResponse = request.fetch(baseUrl + url.slice(DEFAULT_BASE_URL.length), { method: 'GET', headers });
      const response = await pendingResponse.catch(() => undefined);
      if (response?.status === 200) return { status: 200, data: response.body };
      return method({ ...parameters, baseUrl, request: { ...request, fetch: () => pendingResponse } });
    };
  }
}

/** Applies to every Octokit instance that this process creates afterwards. */
export const installRequestCache = () => GitHub.plugins.push(cacheRequestBuilding);
