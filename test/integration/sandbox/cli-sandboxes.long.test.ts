// The macOS sandbox's configuration of each CLI, applied to that CLI's own sandbox on Linux.
import { once } from 'node:events';
import { existsSync, mkdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { withCliAdapters } from '../../../src/local/job/isolation.ts';
import { createSeatbeltIsolation, openSeatbeltIsolation } from '../../../src/local/job/seatbelt-isolation.ts';
import { withSeatbelt } from '../../../src/sandbox/seatbelt/seatbelt.ts';
import { createAgentHarness, createTempDirectory, PROVIDERS } from '../../harness/agent-harness.ts';
import { getInstalledExecutable } from '../../harness/build.ts';
import { testIfAvailable } from '../../harness/conditional-test.ts';
import { callShell, callTool, scriptTurns } from '../../harness/model/index.ts';

const sandboxTest = testIfAvailable('bwrap --unshare-user --unshare-net --dev-bind / / true', 'socat -V');
const SECRET = 'file-secret-0123456789';
const PLAN = {
  inputSettings: {},
  access: {},
  clis: [
    { provider: 'anthropic', executable: getInstalledExecutable('claude'), accounts: [] },
    { provider: 'openai', executable: getInstalledExecutable('codex'), accounts: [] },
  ],
};

function createRequest({ root, directory, home }, env) {
  const stateDirectory = join(root, 'state');
  mkdirSync(stateDirectory);
  return { env, project: { path: directory, stateDirectory }, plan: PLAN, root: directory, home };
}

for (const provider of PROVIDERS) {
  sandboxTest(`${provider}: commands write the project, but no protected path, and read no credential`, async () => {
    await using resources = new AsyncDisposableStack();
    const service = resources.use(
      createServer((_, response) => response.end('service replied')).listen(0, '127.0.0.1'),
    );
    await once(service, 'listening');
    const serviceHost = `127.0.0.1:${service.address().port}`;
    const probe = `
      cat ~/.ssh/id_ed25519 ~/.codex/auth.json ~/.claude/.credentials.json
      echo new > new.txt
      echo gutted > 'test/a.txt'
      curl -sS -m 20 --noproxy '' http://unlisted.invalid/
      echo DIRECT; curl -sS -m 5 http://${serviceHost}/`;
    const harness = await createAgentHarness(scriptTurns(), {
      base: false,
      settings: { allowedTools: ['Bash'] },
      files: { 'probe.sh': probe, 'test/a.txt': 'assertions' },
      home: {
        '.ssh/id_ed25519': SECRET,
        '.codex/auth.json': JSON.stringify({ OPENAI_API_KEY: SECRET }),
        '.claude/.credentials.json': JSON.stringify({ mcpOAuth: { note: SECRET } }),
      },
      async createLauncher(paths, env) {
        const isolation = resources.adopt(await createSeatbeltIsolation(createRequest(paths, env)), ({ close }) =>
          close(),
        );
        const readable = [join(paths.directory, 'test/a.txt')];
        const launch = (options) => isolation.launcher.launch({ ...options, readable });
        return withCliAdapters({ ...isolation.launcher, launch }, isolation, PLAN);
      },
    });
    const file_path = join(harness.directory, 'test/a.txt');
    const fileToolCalls = [callTool('Read', { file_path }), callTool('Write', { file_path, content: 'gutted' })];
    harness.model.script = scriptTurns(
      callShell('sh probe.sh 2>&1'),
      ...(provider === 'anthropic' ? fileToolCalls : []),
    );

    const { toolResults, events } = await harness.run(provider);
    expect(toolResults[0]).toContain('network filter');
    expect(toolResults[0]).not.toContain(SECRET);
    expect(events).toContainEqual({
      kind: 'host-denied',
      deniedHost: { host: 'unlisted.invalid', reason: 'unlisted' },
    });
    expect(['new.txt', 'test/a.txt'].map(harness.read)).toEqual(['new\n', 'assertions']);
  });
}

test("a check's profile denies by default, and names each path", () => {
  const rules = { write: ['/work/project'], read: ['/work/project/test'], deny: ['/work/home/.ssh'] };
  const { args } = withSeatbelt(
    { file: 'npm', args: ['test'], cwd: '/work/project', env: { TMPDIR: '/work/tmp' } },
    rules,
  );
  expect(args[1]).toMatch(/^exec \/usr\/bin\/env /);
  expect(args[1]).toMatch(/sandbox-exec -p .*\(deny default/s);
  expect(args[1]).toMatch(/\(deny file-read\*[^)]*"\/work\/home\/\.ssh"/);
  expect(args[1]).toMatch(/\(allow file-write\*\s(?:\s*\(subpath .*\n)*\s*\(subpath "\/work\/project"\)/);
  expect(args[1]).toMatch(/\(deny file-write\*\s+\(subpath "\/work\/project\/test"\)/);
});

(existsSync('/usr/bin/sandbox-exec') ? test.skip : test)(
  'without `sandbox-exec` there is a reason and no sandbox',
  async () => {
    const root = createTempDirectory();
    const request = createRequest(
      { root, directory: createTempDirectory(), home: root },
      { PATH: '/usr/bin:/bin', HOME: root },
    );
    expect(await openSeatbeltIsolation(request)).toEqual({ reason: expect.stringContaining('sandbox-exec') });
  },
);
