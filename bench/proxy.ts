// Measures the latency that the proxy adds to time to first byte. Client, proxy and model are separate processes.

import { fork } from 'node:child_process';
import { once } from 'node:events';
import { Agent, createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { startProxy } from '../src/proxy/proxy.ts';
import { systemClock } from '../src/system/clock.ts';
import { computeMedian } from './statistics.ts';

const MODEL = 'claude-opus-5-5';
const ROUNDS = 300;
const REQUEST_SIZES = {
  'a first request': 25_000,
  '50k tokens of context': 200_000,
  '200k tokens of context': 800_000,
};

interface ServerAddress {
  baseUrl: string;
  key: string;
}

async function serveModel(): Promise<ServerAddress> {
  const formatEvent = (data: object) => `data: ${JSON.stringify(data)}\n\n`;
  const server = createServer((incoming, response) => {
    incoming.resume().on('end', () => {
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      response.write(formatEvent({ type: 'message_start', message: { model: MODEL, usage: { input_tokens: 5000 } } }));
      response.write(formatEvent({ type: 'content_block_start' }));
      const finalEvents =
        formatEvent({ type: 'message_delta', usage: { output_tokens: 50 } }) + formatEvent({ type: 'message_stop' });
      setTimeout(() => response.end(finalEvents), 3);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, key: 'made-up-real-key' };
}

async function serveProxy({ baseUrl, key }: ServerAddress): Promise<ServerAddress> {
  const proxy = await startProxy({ env: {}, clock: systemClock });
  const meter = { admit: async () => ({ usd: Infinity, settle() {} }), reportActivity() {}, reportOutage() {} };
  return proxy.open('anthropic', { baseUrl, credentials: { apiKey: key } }, meter);
}

/** Builds a realistic request body of about `bytes`: many messages of source code with some non-ASCII characters. */
function buildRequestBody(bytes: number): Buffer {
  const text = '  const total = items.map((item) => item["price"] * 2); // ok\n'.repeat(15);
  const message = {
    role: 'user',
    content: [{ type: 'tool_result', tool_use_id: 'toolu_1', content: `${text} → done` }],
  };
  const messages = Array.from({ length: bytes / JSON.stringify(message).length }, () => message);
  return Buffer.from(JSON.stringify({ model: MODEL, stream: true, messages }));
}

function measureFirstByteMs({ baseUrl, key }: ServerAddress, body: Buffer, agent: Agent): Promise<number> {
  const startedAt = performance.now();
  return new Promise((resolve, reject) => {
    request(`${baseUrl}/v1/messages`, { method: 'POST', agent, headers: { 'x-api-key': key } }, (response) => {
      if (response.statusCode !== 200) reject(new Error(`HTTP ${response.statusCode}`));
      response.once('data', () => {
        const ms = performance.now() - startedAt;
        response.on('end', () => resolve(ms));
      });
    })
      .on('error', reject)
      .end(body);
  });
}

async function benchmarkProxy() {
  const children = [];
  const startChild = async (...args: string[]): Promise<ServerAddress> => {
    const child = fork(import.meta.filename, args);
    children.push(child);
    return (await once(child, 'message'))[0];
  };
  const model = await startChild('model');
  const proxy = await startChild('proxy', JSON.stringify(model));
  const agent = new Agent({ keepAlive: true });
  const rows = [];
  for (const [name, bytes] of Object.entries(REQUEST_SIZES)) {
    const body = buildRequestBody(bytes);
    const [direct, proxied]: number[][] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      direct.push(await measureFirstByteMs(model, body, agent));
      proxied.push(await measureFirstByteMs(proxy, body, agent));
    }
    const roundMs = (value: number) => Number(value.toFixed(2));
    const added = roundMs(computeMedian(proxied) - computeMedian(direct));
    rows.push({
      request: name,
      kB: bytes / 1000,
      'direct ms': roundMs(computeMedian(direct)),
      'added ms (goal: under 2)': added,
    });
  }
  console.table(rows);
  agent.destroy();
  for (const child of children) child.kill();
}

const [role, address = ''] = process.argv.slice(2);
if (role === 'model') process.send?.(await serveModel());
else if (role === 'proxy') process.send?.(await serveProxy(JSON.parse(address)));
else await benchmarkProxy();
