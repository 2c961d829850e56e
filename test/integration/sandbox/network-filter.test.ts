import { once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import { connect, createServer, type Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import * as tls from 'node:tls';
import { afterEach, expect, test } from '@jest/globals';
import { createNetworkFilter } from '../../../src/sandbox/network/filter.ts';
import { createCertificate, createFakeDialer, listenOnLoopback, PUBLIC_ADDRESS } from '../../harness/fake-network.ts';
import { createTempDirectory } from '../../harness/temp-directory.ts';

const certificate = createCertificate(createTempDirectory(), ['allowed.test', 'other.test']);
const cleanups: Array<() => void> = [];
afterEach(() => {
  for (const cleanUp of cleanups.splice(0)) cleanUp();
});

async function startFilter({
  explicit = [],
  publicRules = [],
  addresses = {},
  env = {},
  learns = false,
  registrySources = [],
}) {
  const echoRequest = async (request, response) =>
    response.end(`${request.method} ${request.headers.host} ${request.url} ${await text(request)}`.trim());
  const dialer = createFakeDialer(
    {
      80: await listenOnLoopback(http.createServer(echoRequest)),
      443: await listenOnLoopback(https.createServer(certificate, echoRequest)),
    },
    addresses,
  );
  const policy = { getExplicitRules: () => explicit, getPublicRules: () => publicRules, registrySources };
  const filter = createNetworkFilter({ policy, env, dialer });
  const [denied, learned] = [[], []];
  const observer = {
    onDenied: (host) => denied.push(host),
    learnHost: learns ? (host) => learned.push(host) : undefined,
  };
  const port = await listenOnLoopback(
    createServer({ allowHalfOpen: true }, (socket) => filter.handleConnection(socket, () => observer)),
  );
  cleanups.push(filter.close);
  async function sendConnect(authority: string) {
    const socket = connect(port, '127.0.0.1');
    cleanups.push(() => socket.destroy());
    socket.write(`CONNECT ${authority} HTTP/1.1\r\nHost: x\r\n\r\n`);
    const [statusLine] = String((await once(socket, 'data'))[0]).split('\r\n');
    return { socket, statusLine, status: Number(statusLine.split(' ')[1]) };
  }
  async function sendRequest(url: string, options = {}, body = '') {
    const request = http.request({ host: '127.0.0.1', port, path: url, agent: false, ...options }).end(body);
    return text((await once(request, 'response'))[0]);
  }
  return { dialer, denied, learned, sendConnect, sendRequest };
}

function sendGet(socket: Socket, host: string) {
  socket.write(`GET /path HTTP/1.1\r\nHost: ${host}\r\nConnection: close\r\n\r\n`);
  return text(socket);
}

const startTls = (socket: Socket, servername: string) => tls.connect({ socket, servername, ca: certificate.ca });

test('tunnels TLS to the address that it checked, with one lookup', async () => {
  const { sendConnect, dialer } = await startFilter({ explicit: ['allowed.test'] });
  const { socket } = await sendConnect('Allowed.TEST.:443');
  expect(await sendGet(startTls(socket, 'allowed.test'), 'allowed.test')).toContain('GET allowed.test /path');
  expect(dialer).toMatchObject({ lookups: ['allowed.test'], connections: [`${PUBLIC_ADDRESS}:443`] });
});

test('forwards a plain HTTP request with the host of its URL', async () => {
  const { sendRequest } = await startFilter({ explicit: ['*.allowed.test'] });
  const options = { method: 'POST', headers: { host: 'other.test' } };
  expect(await sendRequest('http://a.allowed.test/a?b', options, 'body')).toBe('POST a.allowed.test /a?b body');
});

test('ignores another host in a plain HTTP tunnel', async () => {
  const { sendConnect } = await startFilter({ explicit: ['allowed.test'] });
  expect(await sendGet((await sendConnect('allowed.test:80')).socket, 'other.test')).toContain(
    'GET allowed.test /path',
  );
});

test('closes a tunnel whose TLS server name is another host', async () => {
  const { sendConnect } = await startFilter({ explicit: ['allowed.test'] });
  const { socket } = await sendConnect('allowed.test:443');
  await expect(once(startTls(socket, 'other.test'), 'secureConnect')).rejects.toThrow(/disconnected|ECONNRESET/);
});

test('explains a denial to the client, and reports it', async () => {
  const { sendConnect, sendRequest, denied } = await startFilter({});
  const message = "Marathon's network filter denied other.test: it is not an allowed host";
  expect((await sendConnect('other.test:443')).statusLine).toContain(`403 ${message}`);
  expect(await sendRequest('http://other.test/')).toContain(message);
  expect(denied).toEqual(Array(2).fill({ host: 'other.test', reason: 'unlisted' }));
});

test('denies other spellings and ports without a lookup', async () => {
  const { sendConnect, dialer } = await startFilter({ explicit: ['allowed.test', '*.wild.test'] });
  for (const authority of [
    ...[
      'allowed.test:22',
      'allowed.test',
      'sub.allowed.test:443',
      'notallowed.test:443',
      'allowed.test.other.test:443',
    ],
    ...['wild.test:443', 'other.test\0.wild.test:443', 'other.test%00.wild.test:443', 'other.test#.wild.test:443'],
    ...['allowed.test@other.test:443', 'allowed.test..:443', '2130706433:443', '0x7f.1:443', '[::ffff:127.0.0.1]:443'],
  ])
    expect([400, 403]).toContain((await sendConnect(authority)).status);
  expect(dialer).toMatchObject({ lookups: [], connections: [] });
});

test.each([
  '127.0.0.1',
  '0.0.0.0',
  '169.254.169.254',
  '168.63.129.16',
  '::1',
  '::ffff:169.254.169.254',
  'fd00:ec2::254',
])('denies an allowed name if one of its addresses is %s', async (address) => {
  const addresses = { 'allowed.test': [PUBLIC_ADDRESS, address] };
  const { sendConnect, dialer, denied } = await startFilter({ explicit: ['allowed.test'], addresses });
  await sendConnect('allowed.test:443');
  expect(denied).toEqual([{ host: 'allowed.test', reason: 'local' }]);
  expect(dialer.connections).toEqual([]);
});

test('allows a private address for an explicit rule or a registry, and not for a public rule', async () => {
  const hosts = ['explicit.test', 'registry.test', 'other.test'];
  const { sendConnect, denied } = await startFilter({
    explicit: ['explicit.test'],
    registrySources: [async () => ['registry.test']],
    publicRules: ['*'],
    addresses: Object.fromEntries(hosts.map((host) => [host, ['10.201.202.203']])),
  });
  for (const host of [...hosts, 'public.test']) await sendConnect(`${host}:443`);
  expect(denied).toEqual([{ host: 'other.test', reason: 'private' }]);
});

test('learns public hosts, but no private or telemetry host', async () => {
  const { sendConnect, learned, denied, dialer } = await startFilter({
    learns: true,
    addresses: { 'db.test': ['fd12::1'] },
  });
  for (const host of ['cdn.test', 'db.test', 'telemetry.tool.test']) await sendConnect(`${host}:443`);
  expect({ learned, denied }).toEqual({ learned: ['cdn.test'], denied: [{ host: 'db.test', reason: 'private' }] });
  expect(dialer.connections).toHaveLength(1);
});

test('denies a request when the policy fails', async () => {
  const { sendConnect, dialer } = await startFilter({ registrySources: [() => Promise.reject(new Error('No rules'))] });
  expect((await sendConnect('other.test:443')).statusLine).toMatch(/502 .*No rules/);
  expect(dialer.connections).toEqual([]);
});

test("chains to the runner's proxy with its login, except for NO_PROXY hosts", async () => {
  const requests: string[] = [];
  const recordRequest = ({ url, headers }) => requests.push(`${url} ${atob(headers['proxy-authorization'].slice(6))}`);
  const parent = http.createServer((request, response) => recordRequest(request) && response.end());
  parent.on('connect', (request, socket) => recordRequest(request) && socket.end('HTTP/1.1 200 OK\r\n\r\n'));
  const url = `http://user:p%40ss@127.0.0.1:${await listenOnLoopback(parent)}`;
  const env = { HTTPS_PROXY: url, http_proxy: url, NO_PROXY: 'direct.test' };
  const { sendConnect, sendRequest } = await startFilter({ explicit: ['*.test'], env });
  await sendConnect('allowed.test:443');
  await sendRequest('http://allowed.test/a');
  expect(await sendRequest('http://a.direct.test/')).toBe('GET a.direct.test /');
  expect(requests).toEqual(['allowed.test:443 user:p@ss', 'http://allowed.test/a user:p@ss']);
});
