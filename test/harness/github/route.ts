import type { Actor } from './access.ts';
import type { FakeGitHub } from './github.ts';
import type { Json } from './ports.ts';

export interface RouteContext {
  github: FakeGitHub;
  actor: Actor;
  /** Path and query parameters. */
  params: Json;
  body: Json;
  url: URL;
  accept: string;
}

export class HttpResponse {
  status: number;
  body: Json;
  headers: Record<string, string>;

  constructor(status: number, body?: Json, headers: Record<string, string> = {}) {
    this.status = status;
    this.body = body;
    this.headers = headers;
  }
}

/** Thrown by a route handler to send an error response. */
export class HttpError extends Error {
  response: HttpResponse;

  constructor(status: number, message: string, extra: Json = {}, headers: Record<string, string> = {}) {
    super(message);
    this.response = new HttpResponse(status, { message, ...extra, status: String(status) }, headers);
  }
}

export interface Route {
  name: string;
  pattern: RegExp;
  requiredPermissions: string;
  handle(call: RouteContext): Json;
}

const REPO = '/repos/{owner}/{repo}';

/**
 * `name` is the method and path from GitHub's OpenAPI description, with `~` for `/repos/{owner}/{repo}`.
 * `requiredPermissions` lists alternatives, any one of which suffices: `issues:write pull-requests:write`.
 * `handle` returns an `HttpResponse` or the body of a 200 response, or throws an `HttpError`.
 */
export function defineRoute(name: string, requiredPermissions: string, handle: Route['handle']): Route {
  const fullName = name.replace('~', REPO);
  // The root directory's path is empty, and Octokit then omits the slash.
  const source = fullName
    .replace('/contents/', '/contents/?')
    .replace('/{path}', '(?:/|$){path}')
    .replace(/\{(\w+)\}/g, (_, key) => {
      if (/^(ref|path|branch|basehead)$/.test(key)) return `(?<${key}>.*?)`;
      return /(number|(?<!workflow)_id)$/.test(key) ? `(?<${key}>\\d+)` : `(?<${key}>[^/]+)`;
    });
  return { name: fullName, pattern: new RegExp(`^${source}$`), requiredPermissions, handle };
}

export function requireFound<T>(value: T | undefined): T {
  if (value === undefined) throw new HttpError(404, 'Not Found');
  return value;
}

export const createValidationError = (resource: string, message: string, field?: string) =>
  new HttpError(422, 'Validation Failed', { errors: [{ resource, code: 'custom', field, message }] });

export function validateBodyLength(resource: string, body: string | undefined) {
  if (body && [...body].length > 65_536)
    throw createValidationError(resource, 'Body is too long (maximum is 65536 characters)', 'body');
}

/** Returns the requested page of `items`. With `key`, the page is wrapped in an object under that key. */
export function paginate({ params, url }: RouteContext, items: Json[], key?: string): HttpResponse {
  const pageSize = Math.min(Number(params.per_page ?? 30), 100);
  const pageNumber = Number(params.page ?? 1);
  const lastPageNumber = Math.ceil(items.length / pageSize);
  const formatLink = (to: number, relation: string) => {
    const target = new URL(url);
    target.searchParams.set('page', String(to));
    return `<${target}>; rel="${relation}"`;
  };
  const pageItems = items.slice((pageNumber - 1) * pageSize, pageNumber * pageSize);
  const headers: Record<string, string> =
    pageNumber < lastPageNumber
      ? { link: `${formatLink(pageNumber + 1, 'next')}, ${formatLink(lastPageNumber, 'last')}` }
      : {};
  return new HttpResponse(200, key ? { total_count: items.length, [key]: pageItems } : pageItems, headers);
}

export const filterUpdatedSince = ({ params }: RouteContext, items: Json[]) =>
  params.since ? items.filter((item) => Date.parse(item.updated_at) >= Date.parse(params.since)) : items;
