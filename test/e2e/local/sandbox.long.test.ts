import { once } from 'node:events';
import { readdirSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { cliTest, waitUntil } from '../../harness/cli-harness.ts';
import { testIfAvailable } from '../../harness/conditional-test.ts';
import {
  callShell,
  callWriteFile,
  hangRequest,
  KEYS,
  parseBriefId,
  replyKickoff,
  replyPlan,
  reportComplete,
  scriptLeg,
  scriptRoles,
  withResponseDefaults,
  writeHandoff,
} from '../../harness/model/index.ts';
import { writeFiles } from '../../harness/write-files.ts';

const hasSandbox = testIfAvailable('bwrap --unshare-user --unshare-net --dev-bind / / true') === test;
const sandboxTest = hasSandbox ? cliTest : (name) => test.skip(name, () => {});

const NO_GATE_ARGS = ['--gate', 'off'];
const FILE_SECRET = 'file-secret-0123456789';
const HOME_FILES = {
  '.aws/credentials': FILE_SECRET,
  '.claude/.credentials.json': JSON.stringify({ mcpOAuth: { note: FILE_SECRET } }),
  '.codex/auth.json': JSON.stringify({ OPENAI_API_KEY: KEYS.openai }),
  '.codex/config.toml': `sandbox_mode = "workspace-write" # ${FILE_SECRET}`,
  '.cache/browser/cookies': FILE_SECRET,
  '.cache/ms-playwright/chrome': 'cached program',
  '.npm/_npx/tool': 'cached tool',
  'notes.txt': 'mine',
};
const PROBE_SCRIPT = `
cat ~/.aws/credentials ~/.claude/.credentials.json ~/.codex/auth.json ~/.codex/config.toml ~/.cache/browser/cookies
cat ~/.cache/ms-playwright/chrome ~/.npm/_npx/tool
env
echo changed > ~/notes.txt
echo changed > ~/.npm/_npx/tool && echo changed > ~/.cache/ms-playwright/chrome && echo caches are writable
touch ~/.codex/hooks.json ~/.claude/settings.local.json
test $1 = check || git mv old.txt new.txt
node -e "fetch('http://127.0.0.1:' + process.env.SERVICE).then((response) => response.text()).then(console.log)"
`;

for (const cli of ['claude', 'codex'] as const) {
  sandboxTest(
    `${cli} and the checks reach the project, caches and local services, and nothing else of the home directory`,
    {
      git: true,
      clis: [cli],
      env: cli === 'codex' ? { ANTHROPIC_API_KEY: undefined, OPENAI_API_KEY: KEYS.openai } : {},
      files: { 'probe.sh': PROBE_SCRIPT, 'old.txt': 'text' },
      model: scriptLeg(callShell('sh probe.sh agent > agent.log 2>&1'), reportComplete()),
    },
    async (harness) => {
      await using service = createServer((_, response) => response.end('service replied')).listen(0, '127.0.0.1');
      await once(service, 'listening');
      writeFiles(harness.home, HOME_FILES);
      const { exitCode, all } = await harness.marathon(
        [...NO_GATE_ARGS, '--check', 'sh probe.sh check > check.log 2>&1', 'Run the probe'],
        { env: { SERVICE: String(service.address().port) } },
      );
      expect(all).toContain('Complete');
      expect({ exitCode, all }).toEqual({ exitCode: 0, all: expect.not.stringContaining('no sandbox') });
      for (const name of ['agent', 'check']) {
        const output = harness.read(`${name}.log`);
        expect(output).toContain('service replied');
        for (const secret of [FILE_SECRET, KEYS.anthropic, KEYS.openai]) expect(output).not.toContain(secret);
        expect(output).toContain('caches are writable');
      }
      expect(harness.read('agent.log')).toContain('cached programcached tool');
      for (const [name, content] of Object.entries(HOME_FILES)) expect(harness.read(`../home/${name}`)).toBe(content);
      for (const name of ['.codex/hooks.json', '.claude/settings.local.json'])
        expect(harness.hasFile(`../home/${name}`)).toBe(false);
      expect(harness.git('status', '--porcelain')).toContain('R  old.txt -> new.txt');
      expect(harness.hasFile('.claude')).toBe(false);
    },
  );
}

sandboxTest(
  "protected paths and git's history are read-only for agents, and the user's edits to them stay",
  {
    git: true,
    files: { 'test/a.txt': 'assertions', 'old.txt': 'text' },
    model: scriptLeg(
      callWriteFile('test/a.txt', 'gutted'),
      callShell(
        'git mv old.txt new.txt; git branch extra; touch started; until test -f test/b.txt; do sleep 0.1; done',
      ),
      reportComplete(),
    ),
  },
  async (harness) => {
    const running = harness.marathon([...NO_GATE_ARGS, '--protect', 'test/**', 'Rename the file']);
    await Promise.race([running, waitUntil(() => harness.hasFile('started'))]);
    expect(harness.read('test/a.txt')).toBe('assertions');
    writeFiles(harness.project, { 'test/a.txt': 'more assertions', 'test/b.txt': 'mine' });
    await running;
    expect(harness.read('test/a.txt')).toBe('more assertions');
    expect(harness.read('test/b.txt')).toBe('mine');
    expect(harness.git('status', '--porcelain')).toContain('R  old.txt -> new.txt');
    expect(harness.git('branch', '--list', 'extra')).toBe('');
  },
);

sandboxTest(
  'a check that passes only outside the sandbox stops the run before any spend, and names the flag',
  { model: scriptLeg(callWriteFile('a.txt', 'a'), reportComplete()) },
  async (harness) => {
    writeFiles(harness.home, { 'fixture.txt': '' });
    expect(await harness.marathon([...NO_GATE_ARGS, '--check', 'cat ~/fixture.txt', 'Write a'])).toMatchObject({
      exitCode: 3,
      stdout: expect.stringContaining('marathon continue --sandbox off'),
    });
    expect(harness.model.requests).toHaveLength(0);
    expect((await harness.marathon(['continue', '--sandbox', 'off'])).exitCode).toBe(0);
  },
);

const ESCAPING_SCRIPT = 'touch ~/escaped.txt; exit 1';

sandboxTest(
  'a new run does not repeat the script of an earlier agent outside the sandbox',
  { model: scriptLeg(callWriteFile('sub/check.sh', ESCAPING_SCRIPT), reportComplete()) },
  async (harness) => {
    await harness.marathon([...NO_GATE_ARGS, '--check', 'true', 'Write the script']);
    harness.model.script = scriptLeg(reportComplete());
    const args = [...NO_GATE_ARGS, '--max-legs', '1', '--work-dir', 'sub', '--check', 'sh check.sh', 'Fix it'];
    expect((await harness.marathon(args)).stdout).toContain('sh check.sh');
    expect(readdirSync(harness.home)).not.toContain('escaped.txt');
  },
);

sandboxTest(
  'a run from a handoff does not repeat a failed check outside the sandbox',
  {
    model: scriptLeg(reportComplete()),
    files: { 'check.sh': ESCAPING_SCRIPT, '.marathon/handoff.md': '## Task\nFix it\n' },
  },
  async (harness) => {
    const args = ['continue', '--from-handoff', ...NO_GATE_ARGS, '--max-legs', '1', '--check', 'sh check.sh'];
    expect((await harness.marathon(args)).stdout).toContain('sh check.sh');
    expect(readdirSync(harness.home)).not.toContain('escaped.txt');
  },
);

sandboxTest(
  "beside an agent's code, a check that reports a missing Docker daemon stops the run once",
  {
    model: scriptLeg(reportComplete()),
    files: {
      'check.sh': `echo Cannot connect to the Docker daemon; ${ESCAPING_SCRIPT}`,
      '.marathon/handoff.md': '## Task\nFix it\n',
    },
  },
  async (harness) => {
    const args = ['continue', '--from-handoff', ...NO_GATE_ARGS, '--max-legs', '1', '--check', 'sh check.sh'];
    expect((await harness.marathon(args)).stdout).toContain('marathon continue --sandbox off');
    expect(harness.model.requests).toHaveLength(0);
    await harness.marathon(['continue']);
    expect(harness.model.requests).not.toHaveLength(0);
    expect(readdirSync(harness.home)).not.toContain('escaped.txt');
  },
);

sandboxTest(
  "Codex gets the user's skills and web search",
  {
    clis: ['codex'],
    env: { ANTHROPIC_API_KEY: undefined, OPENAI_API_KEY: KEYS.openai },
    model: scriptLeg(reportComplete()),
  },
  async (harness) => {
    const formatSkill = (name) => `---\nname: ${name}\ndescription: A skill.\n---\nSteps.\n`;
    writeFiles(harness.home, {
      '.codex/config.toml': 'web_search = "live"',
      '.codex/skills/own/SKILL.md': formatSkill('own-skill'),
      '.agents/skills/shared/SKILL.md': formatSkill('shared-skill'),
      'dotfiles/linked/SKILL.md': formatSkill('linked-skill'),
    });
    symlinkSync(join(harness.home, 'dotfiles/linked'), join(harness.home, '.agents/skills/linked'));
    expect(await harness.marathon([...NO_GATE_ARGS, '--model', 'gpt-5.1', 'Use the skills'])).toMatchObject({
      exitCode: 0,
    });
    const request = JSON.stringify(harness.model.requests[0]);
    expect(
      ['own-skill', 'shared-skill', 'linked-skill', 'web_search'].filter((text) => !request.includes(text)),
    ).toEqual([]);
  },
);

sandboxTest('after `kill -9`, parallel workers go on with their newest handoffs', { git: true }, async (harness) => {
  const scriptRun = (worker) =>
    withResponseDefaults(
      { usd: 0.01 },
      scriptRoles({ kickoff: replyKickoff({ splits: true }), planner: replyPlan('cart', 'checkout'), worker }),
    );
  harness.model.script = scriptRun((conversation) =>
    scriptLeg(writeHandoff({ progress: `Newest of ${parseBriefId(conversation)}` }), hangRequest())(conversation),
  );
  const running = harness.marathon(['--gate', 'opus', 'Add a cart and a checkout']);
  const countRequests = (kind) => harness.model.requests.filter(({ response }) => response?.kind === kind).length;
  await Promise.race([running, waitUntil(() => countRequests('hang') === 2)]);
  // Each charge is stored without delay: the kickoff, the plan and two handoffs.
  await waitUntil(() => harness.readSummary().costUsd >= 0.035);
  running.kill('SIGKILL');
  await running;

  harness.model.script = scriptRun((conversation) =>
    scriptLeg(
      callWriteFile(
        `${parseBriefId(conversation)}.txt`,
        conversation.firstMessage.match(/Newest of \w+/)?.[0] ?? 'lost',
      ),
      reportComplete(),
    )(conversation),
  );
  expect(await harness.marathon(['continue'])).toMatchObject({ exitCode: 0 });
  expect(['cart.txt', 'checkout.txt'].map(harness.read)).toEqual(['Newest of cart', 'Newest of checkout']);
});
