// node gateway.ts RUN TRIGGER_PATH UPSTREAM_URL
// Forwards model requests to UPSTREAM_URL. Once TRIGGER_PATH exists it answers with a rate limit, unless RUN has already
// parked, so the run parks exactly once, with unfinished work. Writes its address to the step output `url`.
import { appendFileSync, existsSync } from 'node:fs';
import { createServer, request as requestHttp } from 'node:http';
import { request as requestHttps } from 'node:https';
import type { AddressInfo } from 'node:net';
import { readJournal } from './api.ts';

/** Longer than a job waits for a parked run, so that only the wake workflow can resume it. */
const RETRY_AFTER_SECONDS = 35 * 60;

const [run = '', triggerPath = '', upstreamUrl = ''] = process.argv.slice(2);
const hasParked = (await readJournal(run)).some(({ type }) => type === 'parked');
const upstream = new URL(upstreamUrl);
const requestUpstream = upstream.protocol === 'https:' ? requestHttps : requestHttp;

const server = createServer((request, response) => {
  if (!hasParked && existsSync(triggerPath)) {
    const error = { type: 'rate_limit_error', message: 'Injected by the release verification.' };
    response.writeHead(429, { 'content-type': 'application/json', 'retry-after': RETRY_AFTER_SECONDS });
    response.end(JSON.stringify({ type: 'error', error }));
    return;
  }
  const options = { method: request.method, path: request.url, headers: { ...request.headers, host: upstream.host } };
  const upstreamRequest = requestUpstream(upstream, options, (upstreamResponse) => {
    response.writeHead(upstreamResponse.statusCode ?? 502, upstreamResponse.headers);
    upstreamResponse.on('error', () => response.destroy()).pipe(response);
  });
  request.pipe(upstreamRequest.on('error', () => response.destroy()));
});

server.listen(0, '127.0.0.1', () => {
  const { port } = server.address() as AddressInfo;
  appendFileSync(process.env.GITHUB_OUTPUT ?? '', `url=http://127.0.0.1:${port}\n`);
});
