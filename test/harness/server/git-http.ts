import { spawn } from 'node:child_process';
import type { IncomingMessage } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { type Actor, hasPermission } from '../github/access.ts';
import type { FakeGitHub } from '../github/github.ts';
import { HttpResponse } from '../github/route.ts';
import { type BareRepository, gitEnvironment } from './repository.ts';

interface RefUpdate {
  before: string;
  after: string;
  ref: string;
}

export interface Push {
  login: string;
  updates: RefUpdate[];
  accepted: boolean;
}

/** Parses git's pkt-line format, up to the first flush packet. */
function parsePacketLines(text: string) {
  const lines = [];
  const readLength = (offset: number) => Number.parseInt(text.slice(offset, offset + 4), 16);
  for (let offset = 0; readLength(offset) > 0; offset += readLength(offset))
    lines.push(text.slice(offset + 4, offset + readLength(offset)));
  return lines;
}

const formatPacketLine = (line: string) => (line.length + 4).toString(16).padStart(4, '0') + line;

function parseRefUpdates(request: Buffer): RefUpdate[] {
  return parsePacketLines(request.toString('latin1', 0, 65_536))
    .filter((line) => !line.startsWith('shallow'))
    .map((line) => {
      const [before = '', after = '', ref = ''] = line.split(/[ \0\n]/);
      return { before, after, ref };
    });
}

/** Replaces git's generic hook rejection reason in `report` with the hook's own reason, as GitHub does. */
function withRejectionReasons(report: Buffer) {
  const lines = parsePacketLines(report.toString('latin1'));
  const readSideband = (channel: string) =>
    lines.flatMap((line) => (line[0] === channel ? line.slice(1) : [])).join('');
  const marker = /^harness-reason (\S+) (.*)\n/gm;
  const reasons = new Map([...readSideband('\x02').matchAll(marker)].map(([, ref, reason]) => [ref, reason]));
  if (reasons.size === 0) return report;
  const statuses = parsePacketLines(readSideband('\x01')).map((line) =>
    line.replace(/^ng (\S+) .*/, (_, ref) => `ng ${ref} ${reasons.get(ref) ?? 'atomic transaction failed'}`),
  );
  const messages = readSideband('\x02').replace(marker, '').match(/.*\n/g) ?? [];
  const bands = [...messages.map((message) => `\x02${message}`), `\x01${statuses.map(formatPacketLine).join('')}0000`];
  return Buffer.from(`${bands.map(formatPacketLine).join('')}0000`, 'latin1');
}

/** Serves git over HTTP with `git http-backend`. */
export class GitServer {
  pushes: Push[] = [];
  /** Awaited after a push arrives and before it takes effect, so that a test can delay it or race with it. */
  beforePush: (updates: RefUpdate[]) => unknown = () => undefined;
  /** Awaited before a request for objects is answered. `request` is its text. */
  beforeFetch: (request: string) => unknown = () => undefined;
  #github: FakeGitHub;
  #repository: BareRepository;

  constructor(github: FakeGitHub, repository: BareRepository) {
    this.#github = github;
    this.#repository = repository;
  }

  /** Returns `undefined` if a fault drops the response. */
  async handleRequest(request: IncomingMessage, url: URL, rawBody: Buffer): Promise<HttpResponse | undefined> {
    const github = this.#github;
    const { authorization, 'content-encoding': encoding } = request.headers;
    const actor = github.access.authenticate(authorization);
    const isPush = url.href.endsWith('git-receive-pack');
    const createErrorResponse = (status: number, message: string) =>
      new HttpResponse(status, message, { 'content-type': 'text/plain', 'www-authenticate': 'Basic realm="GitHub"' });
    if (request.rawHeaders.filter((name) => /^authorization$/i.test(name)).length > 1)
      return createErrorResponse(400, 'Duplicate header: "Authorization"');
    if (!actor && (authorization || isPush || github.settings.private))
      return createErrorResponse(401, 'Invalid username or token.');
    if (actor && isPush && !hasPermission(actor, 'contents:write'))
      return createErrorResponse(403, 'Write access to repository not granted.');
    if (actor && github.settings.private && !hasPermission(actor, 'contents:read'))
      return createErrorResponse(404, 'Repository not found.');

    const body = encoding === 'gzip' ? gunzipSync(rawBody) : rawBody;
    const updates = isPush ? parseRefUpdates(body) : [];
    const isStart = isPush ? updates.length > 0 : request.method === 'GET';
    const fault = isStart
      ? github.faults.selectFault({ route: isPush ? 'git push' : 'git fetch', body: updates })
      : undefined;
    if (fault && fault.kind !== 'lost-reply')
      return createErrorResponse(fault.status ?? 502, fault.message ?? 'Bad Gateway');
    if (updates.length > 0) await this.beforePush(updates);
    if (!isPush && body.includes('command=fetch')) await this.beforeFetch(body.toString());

    const reply = await this.#runHttpBackend(request, url, body, this.#getHookEnvironment(actor, updates));
    if (actor && updates.length > 0) {
      const report = reply.body.toString('latin1');
      const applied = updates.filter(({ ref }) => report.includes(`ok ${ref}\n`));
      this.pushes.push({ login: actor.login, updates, accepted: applied.length === updates.length });
      for (const { ref, before, after } of applied) github.handleRefUpdate(actor, ref, before, after);
      reply.body = withRejectionReasons(reply.body);
    }
    if (!fault) return reply;
    return fault.status ? createErrorResponse(fault.status, 'Bad Gateway') : undefined;
  }

  #getHookEnvironment(actor: Actor | undefined, updates: RefUpdate[]) {
    const { rules, settings } = this.#github;
    const ruleLines = updates.flatMap(({ ref }) =>
      rules
        .filter(({ branches }) => ref.startsWith('refs/heads/') && branches.test(ref.slice('refs/heads/'.length)))
        .map(({ type, parameters }) => `${ref} ${type} ${parameters?.pattern ?? ''}`),
    );
    return {
      HARNESS_RULES: ruleLines.join('\n'),
      HARNESS_MAX_FILE_BYTES: String(settings.maxFileBytes),
      HARNESS_SECRET_PATTERN: settings.secretPattern,
      HARNESS_MAY_CHANGE_WORKFLOWS: actor && hasPermission(actor, 'workflows:write') ? 'yes' : '',
    };
  }

  async #runHttpBackend(request: IncomingMessage, url: URL, body: Buffer, hookEnvironment: object) {
    const env = {
      ...gitEnvironment,
      ...hookEnvironment,
      GIT_PROJECT_ROOT: this.#repository.path,
      GIT_HTTP_EXPORT_ALL: '1',
      GIT_PROTOCOL: String(request.headers['git-protocol'] ?? ''),
      PATH_INFO: url.pathname.replace(/^\/[^/]+\/[^/]+/, ''),
      QUERY_STRING: url.search.slice(1),
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers['content-type'],
      CONTENT_LENGTH: String(body.length),
    };
    const server = spawn('git', ['http-backend'], { env, stdio: ['pipe', 'pipe', 'ignore'] });
    server.stdin.on('error', () => {}).end(body);
    const output = await buffer(server.stdout);
    const headerEnd = output.indexOf('\r\n\r\n');
    const { Status = '200', ...headers } = Object.fromEntries(
      output
        .toString('utf8', 0, headerEnd)
        .split('\r\n')
        .map((line) => line.split(': ')),
    );
    return new HttpResponse(Number.parseInt(Status, 10), output.subarray(headerEnd + 4), headers);
  }
}
