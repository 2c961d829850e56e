import type { IncomingMessage } from 'node:http';
import type { Job } from '../actions/job.ts';
import type { FakeGitHub } from '../github/github.ts';
import type { Json } from '../github/ports.ts';
import { HttpResponse } from '../github/route.ts';

interface CacheEntry {
  key: string;
  version: string;
  job: Job;
  archive: Buffer;
  finalized: boolean;
}

/** A JWT, from whose scope `@actions/artifact` takes the ids of the run and the job. */
export const getRuntimeToken = ({ id, run }: Job) =>
  `runtime.${Buffer.from(JSON.stringify({ scp: `Actions.Results:run-${run.id}:job-${id}` })).toString('base64url')}.signature`;

/** Events that a non-collaborator can trigger get read-only cache access. */
export const getCacheMode = ({ run }: Job) =>
  /^(workflow_dispatch|schedule|push|pull_request)$/.test(run.event.name) ? 'write' : 'read';

const createJsonResponse = (status: number, body: Json) =>
  new HttpResponse(status, JSON.stringify(body), { 'content-type': 'application/json' });

/** Version 2 of the cache service protocol, as used by `@actions/cache`. */
export class CacheService {
  /**
   * `evicted` hides every entry. `stale` hides the entries of the last job that saved. `damaged` truncates each
   * downloaded archive to half its size.
   */
  mode: 'working' | 'evicted' | 'stale' | 'damaged' = 'working';
  entries: CacheEntry[] = [];
  lookups: { key: string; matched: string | undefined }[] = [];
  #github: FakeGitHub;

  constructor(github: FakeGitHub) {
    this.#github = github;
  }

  handleRequest(request: IncomingMessage, url: URL, body: Buffer): HttpResponse {
    const name = url.pathname.split('/').at(-1);
    if (url.pathname.startsWith('/blobs/'))
      return this.#transferBlob(this.entries[Number(name)] as CacheEntry, request.method, body);
    const job = this.#github.actions.jobs.find(
      (candidate) => request.headers.authorization === `Bearer ${getRuntimeToken(candidate)}`,
    );
    if (job?.status !== 'in_progress')
      return createJsonResponse(401, { code: 'unauthenticated', msg: 'invalid token' });

    const { key, version, restore_keys = [] } = JSON.parse(body.toString());
    if (name === 'GetCacheEntryDownloadURL') return this.#findEntry([key, ...restore_keys], version);
    if (getCacheMode(job) === 'read')
      return createJsonResponse(200, { ok: false, message: 'cache write denied: read-only token' });
    const existing = this.entries.find((entry) => entry.key === key && entry.version === version);
    if (name === 'FinalizeCacheEntryUpload') {
      if (existing) existing.finalized = true;
      return createJsonResponse(200, { ok: Boolean(existing), entry_id: String(this.entries.length) });
    }
    if (existing)
      return createJsonResponse(409, {
        code: 'already_exists',
        msg: 'cache entry with the same key, version, and scope already exists',
      });
    const entry = { key, version, job, archive: Buffer.alloc(0), finalized: false };
    this.entries.push(entry);
    return createJsonResponse(200, { ok: true, signed_upload_url: this.#getBlobUrl(entry) });
  }

  #findEntry(keys: string[], version: string) {
    const saved = this.entries.filter((entry) => entry.finalized && entry.version === version).reverse();
    const visible = saved.filter(
      (entry) => this.mode !== 'evicted' && (this.mode !== 'stale' || entry.job !== saved[0]?.job),
    );
    const [match] = keys.flatMap(
      (key) => visible.find((entry) => entry.key === key) ?? visible.find((entry) => entry.key.startsWith(key)) ?? [],
    );
    this.lookups.push({ key: keys[0] ?? '', matched: match?.key });
    return createJsonResponse(
      200,
      match ? { ok: true, matched_key: match.key, signed_download_url: this.#getBlobUrl(match) } : { ok: false },
    );
  }

  #transferBlob(entry: CacheEntry, method: string | undefined, body: Buffer) {
    if (method === 'PUT') {
      entry.archive = body;
      return new HttpResponse(201);
    }
    return new HttpResponse(
      200,
      this.mode === 'damaged' ? entry.archive.subarray(0, entry.archive.length >> 1) : entry.archive,
    );
  }

  #getBlobUrl(entry: CacheEntry) {
    return `${this.#github.apiUrl}/blobs/cache/${this.entries.indexOf(entry)}?sig=signed`;
  }
}
