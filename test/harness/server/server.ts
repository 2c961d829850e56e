import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import type { FakeGitHub } from '../github/github.ts';
import { ArtifactService, isArtifactRequest } from './artifacts.ts';
import { CacheService } from './cache.ts';
import { GitServer } from './git-http.ts';
import { findViolations } from './openapi.ts';
import type { BareRepository } from './repository.ts';

/** Serves the fake GitHub's API, git and cache endpoints on a loopback port. */
export async function startGitHubServer(github: FakeGitHub, repository: BareRepository) {
  const artifacts = new ArtifactService(github);
  const cache = new CacheService(github);
  const git = new GitServer(github, repository);
  /** OpenAPI violations and the fake's internal errors. */
  const problems: string[] = [];
  github.api.listeners.push((recordedCall) => problems.push(...findViolations(recordedCall)));

  async function routeRequest(request: IncomingMessage, body: Buffer) {
    const url = new URL(request.url ?? '', github.apiUrl);
    if (isArtifactRequest(url)) return artifacts.handleRequest(url, body);
    if (/^\/(twirp|blobs)\//.test(url.pathname)) return cache.handleRequest(request, url, body);
    if (url.pathname.startsWith(`/${github.fullName}`)) return git.handleRequest(request, url, body);
    return github.api.handleRequest(
      request.method ?? '',
      url,
      new Headers(request.headers as Record<string, string>),
      body.toString(),
    );
  }

  const server = createServer(async (request, response) => {
    const body = await buffer(request).catch(() => undefined);
    const reply = body && (await routeRequest(request, body).catch((error) => void problems.push(error.stack)));
    if (!reply) {
      response.destroy();
      return;
    }
    response.setHeaders(new Map(Object.entries(reply.headers)));
    response.statusCode = reply.status;
    response.end(reply.body);
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  github.apiUrl = `http://127.0.0.1:${port}`;
  // With any other loopback name, @actions/cache assumes GitHub Enterprise Server and uses protocol version 1.
  github.serverUrl = `http://github.localhost:${port}`;

  return {
    artifacts,
    cache,
    git,
    problems,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
