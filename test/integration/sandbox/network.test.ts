import { spawn } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, expect, test } from '@jest/globals';
import { createFakeDialer, listenOnLoopback } from '../../harness/fake-network.ts';
import { waitForFileContent } from '../../harness/temp-directory.ts';
import { createRunnerFixture, WORK_TREE } from './runner-fixture.ts';

const PATH = process.env.PATH ?? '';
const children = [];
afterAll(() => {
  for (const child of children) child.kill();
});

/** Starts a process that answers every TCP connection with `greeting`, and returns its port. */
async function startServerProcess(greeting: string) {
  const script = `net.createServer((socket) => socket.end('${greeting}')).listen(0, '127.0.0.1', function () { console.log(this.address().port) })`;
  const child = spawn(process.execPath, ['-e', script]);
  children.push(child);
  return Number(String((await once(child.stdout, 'data'))[0]));
}

const readPort = (port: number, host = 'localhost') =>
  `{ cat < /dev/tcp/${host}/${port}; } 2> /dev/null || printf closed; echo`;

test("forwards the job's servers and the ports that its variables name, but no daemon or proxy", async () => {
  const [daemon, namedService] = await Promise.all(['daemon', 'named'].map(startServerProcess));
  // The job starts when the fixture is created, which must be measurably later.
  await sleep(200);
  const proxyPort = await listenOnLoopback(createServer((socket) => socket.end('proxy')));
  const { startSandbox } = createRunnerFixture(
    {},
    {
      DATABASE_URL: `postgres://localhost:${namedService}/app`,
      HTTPS_PROXY: `127.0.0.1:${proxyPort}`,
      PROXY_PORT: `${proxyPort}`,
    },
  );
  const stepServer = await startServerProcess('step');
  const sandbox = await startSandbox();
  const output = await sandbox.run(
    [stepServer, namedService, daemon, proxyPort].map((port) => readPort(port)).join('\n'),
  );
  expect(output.split('\n')).toEqual(['step', 'named', 'closed', 'closed']);
});

test('forwards plain TCP to an allowed name with a port', async () => {
  const dialer = createFakeDialer({ 5432: await listenOnLoopback(createServer((socket) => socket.end('database'))) });
  const sandbox = await createRunnerFixture().startSandbox({ dialer });
  sandbox.network.setRules('test', { explicit: ['db.test:5432'] });
  expect(await sandbox.run(readPort(5432, 'db.test'))).toBe('database');
});

test("has only a loopback interface, without the host's UDP ports and abstract sockets", async () => {
  const abstractServer = createServer((socket) => socket.end())
    .listen(`\0marathon-test-${process.pid}`)
    .unref();
  const udpServer = createSocket('udp4').unref();
  await once(udpServer.bind(0, '127.0.0.1'), 'listening');
  const sandbox = await createRunnerFixture({}, { PATH }).startSandbox();
  const script = `const print = ({ code }) => console.log(code);
    console.log(Object.keys(os.networkInterfaces()).join());
    net.connect('\\0marathon-test-${process.pid}').on('error', print);
    const udp = dgram.createSocket('udp4').on('error', (error) => { print(error); udp.close() });
    udp.connect(${udpServer.address().port}, '127.0.0.1', () => udp.send('query'))`;
  expect((await sandbox.run(`node -e "${script}"`)).split('\n')).toEqual(['lo', 'ECONNREFUSED', 'ECONNREFUSED']);
  abstractServer.close();
  udpServer.close();
});

test('lets two homes listen on the same port', async () => {
  const { startSandbox, resolvePath } = createRunnerFixture({}, { PATH });
  const sandbox = await startSandbox();
  for (const name of ['first', 'second']) {
    const script = `net.createServer().listen(61000, () => fs.writeFileSync('${name}', 'listening')).on('error', ({ code }) => fs.writeFileSync('${name}', code))`;
    void sandbox.run(`node -e "${script}"`, WORK_TREE, { home: { name } });
    expect(await waitForFileContent(resolvePath(`${WORK_TREE}/${name}`))).toBe('listening');
  }
});

test("allows a package manager's configured registry, but not one that a sandboxed command configures", async () => {
  const dialer = createFakeDialer({
    80: await listenOnLoopback(createHttpServer((_, response) => response.end('package'))),
  });
  const { startSandbox } = createRunnerFixture({ 'home/.npmrc': 'registry=http://mirror.test/\n' }, { PATH });
  const sandbox = await startSandbox({ dialer });
  const output = await sandbox.run(
    'echo registry=http://other.test/ | tee .npmrc > ~/.npmrc; curl -s http://mirror.test/; curl -sf https://other.test/',
  );
  expect(output).toMatch(/^package\n\[Marathon's network filter denied other\.test: it is not an allowed host/);
  expect(dialer.lookups).toEqual(['mirror.test']);
});
