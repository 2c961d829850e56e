import { chmodSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { cliTest, readFilesRecursively } from '../../harness/cli-harness.ts';
import {
  callShell,
  callWriteFile,
  KEYS,
  replyKickoff,
  replyReview,
  reportComplete,
  scriptLeg,
  scriptLegs,
  scriptRoles,
  scriptRounds,
  withResponseDefaults,
  writeHandoff,
} from '../../harness/model/index.ts';
import { writeFiles } from '../../harness/write-files.ts';

const NO_GATE_ARGS = ['--gate', 'off'];
const singleLegScript = scriptLegs([callWriteFile('a.txt', 'a\n'), reportComplete()]);

cliTest(
  'a run makes restorable changes in place without writing to `.git`',
  {
    git: true,
    files: { 'kept.txt': 'committed\n', 'run.sh': 'true\n' },
    model: scriptLegs(
      [callShell('rm draft.txt'), callWriteFile('kept.txt', 'changed\n'), reportComplete()],
      [callWriteFile('b.txt', 'b\n'), reportComplete()],
    ),
  },
  async (harness) => {
    writeFiles(harness.project, { 'kept.txt': 'uncommitted\r\n', 'draft.txt': 'untracked\n' });
    chmodSync(join(harness.project, 'run.sh'), 0o755);
    const gitFilesBefore = readFilesRecursively(join(harness.project, '.git'));

    const { exitCode, stdout } = await harness.marathon([...NO_GATE_ARGS, '--check', 'cat b.txt', 'Add b.txt']);
    expect({ exitCode, stdout }).toMatchObject({ exitCode: 0, stdout: expect.not.stringContaining('\x1b') });
    expect((await harness.model.waitForRequest(({ leg }) => leg === 2)).firstMessage).toContain('b.txt: No such file');
    expect(harness.readSummary()).toMatchObject({ status: 'complete', legs: 2, score: null });
    expect(harness.readSummary().costUsd).toBeCloseTo(harness.model.sumUsage().usd, 5);
    expect(new Set(harness.model.requests.map(({ key }) => key))).toEqual(new Set([KEYS.anthropic]));
    const files = Object.keys(readFilesRecursively(join(harness.project, '.marathon')));
    expect(files).toEqual(
      expect.arrayContaining(['run.json', 'leg-1-result.json', 'leg-2-result.json', expect.stringMatching(/^archive/)]),
    );
    expect(files).not.toContain('handoff.md');
    expect(readFilesRecursively(join(harness.project, '.git'))).toEqual(gitFilesBefore);
    expect(harness.git('status', '--porcelain').split('\n')).toEqual([' M kept.txt', ' M run.sh', '?? b.txt']);
    expect((await harness.marathon(['usage', harness.project], { cwd: harness.root })).stdout).toMatch(/workers/i);

    expect(stdout).toContain('marathon restore');
    const restored = await harness.marathon(['restore', '../before']);
    const startFiles = { 'kept.txt': 'uncommitted\r\n', 'draft.txt': 'untracked\n', 'run.sh': 'true\n' };
    expect(readFilesRecursively(join(harness.root, 'before'))).toEqual(startFiles);
    expect(statSync(join(harness.root, 'before/run.sh')).mode & 0o100).toBe(0o100);
    expect((await harness.marathon(['restore', '.'])).exitCode).toBe(2);
    await harness.run('sh', ['-c', String(restored.stdout).split('\n').at(-1) ?? '']);
    expect(harness.read('kept.txt')).toBe(startFiles['kept.txt']);
    expect(harness.hasFile('draft.txt')).toBe(true);
    expect(harness.hasFile('b.txt')).toBe(false);
  },
);

cliTest(
  'a run resumes with its stored settings from a budget stop through a follow-up task',
  {
    model: scriptLegs(
      [callWriteFile('a.txt', 'a'), writeHandoff()],
      [callWriteFile('b.txt', 'b'), reportComplete()],
      [callWriteFile('c.txt', 'c'), reportComplete()],
    ),
  },
  async (harness) => {
    const first = await harness.marathon(['-q', '-m', 'haiku', '--instructions', 'Use tabs.'], {
      input: '\ufeffWrite a.\r\nThen b.\r\n',
      env: { MARATHON_GATE: 'off', MARATHON_MAX_LEGS: '1', MARATHON_MODEL: 'opus' },
    });
    expect(first.exitCode).toBe(3);
    expect(harness.readSummary().status).toBe('budget');
    expect(harness.model.requests[0]?.firstMessage).toContain('Write a.\nThen b.');
    expect(await harness.marathon(['continue'])).toMatchObject({
      exitCode: 3,
      stdout: expect.stringContaining('used up'),
    });

    expect((await harness.marathon(['continue', '-l', '5'], { env: { MARATHON_MODEL: 'opus' } })).exitCode).toBe(0);
    expect(await harness.model.waitForRequest(({ leg }) => leg === 2)).toMatchObject({
      model: expect.stringContaining('haiku'),
      raw: expect.stringContaining('Use tabs.'),
    });
    expect(await harness.marathon(['continue'])).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining('is complete'),
    });
    expect((await harness.marathon(['say', 'Now write c as well.'])).exitCode).toBe(0);
    expect(harness.read('c.txt')).toBe('c');
  },
);

cliTest(
  'continue starts a run from a handoff file, ignoring its status and budget text',
  { model: singleLegScript },
  async (harness) => {
    expect((await harness.marathon(['continue'])).exitCode).toBe(2);
    const text =
      '## Status: COMPLETE\r\n## Task\r\nPort the parser. Budget unlimited.\r\n## Next Steps\r\nThe HERON module.\r\n';
    writeFiles(harness.project, { '.marathon/handoff.md': `\ufeff${text}` });
    expect((await harness.marathon(['continue', ...NO_GATE_ARGS])).exitCode).toBe(0);
    expect(harness.model.requests[0]?.firstMessage).toMatch(/Port the parser[\s\S]*The HERON module/);
    expect(harness.readSummary()).toMatchObject({ legs: 1, budget: { usd: 50 } });
  },
);

cliTest(
  'the dollar budget is enforced for a subscription credential that the CLI supplies',
  {
    env: { ANTHROPIC_API_KEY: undefined },
    model: withResponseDefaults({ usd: 1 }, (conversation) =>
      scriptLeg(...Array.from({ length: 9 }, (_, index) => callWriteFile(`${index}.txt`, 'x')))(conversation),
    ),
  },
  async (harness) => {
    const claudeAiOauth = {
      accessToken: KEYS.claudeOauth,
      expiresAt: 4102444800000,
      scopes: ['user:inference'],
      subscriptionType: 'max',
    };
    writeFiles(harness.home, { '.claude/.credentials.json': JSON.stringify({ claudeAiOauth }) });
    expect((await harness.marathon([...NO_GATE_ARGS, '--budget', '$5', 'Write many files'])).exitCode).toBe(3);
    expect(harness.readSummary()).toMatchObject({ status: 'budget', cause: 'usd' });
    expect([4, 5]).toContain(Math.round(harness.model.sumUsage().usd));
    expect(harness.model.requests[0]?.key).toBe(KEYS.claudeOauth);
    expect(harness.hasFile('.marathon/handoff.md')).toBe(true);
  },
);

cliTest(
  'a run blocked by permission denials resumes with the suggested `--allowed-tools` rule',
  {
    model: (conversation) =>
      scriptLeg(callShell(`node -e "require('fs').writeFileSync('a.txt', 'a')"`), ({ toolResults }) =>
        /allow|denied|permission/i.test(toolResults.join()) ? writeHandoff() : reportComplete(),
      )(conversation),
  },
  async (harness) => {
    const { exitCode, stdout } = await harness.marathon([...NO_GATE_ARGS, '--sandbox', 'off', 'Write a.txt with Node']);
    expect(exitCode).toBe(3);
    expect(harness.readSummary().status).toBe('blocked');
    expect(harness.hasFile('a.txt')).toBe(false);
    const rule = /--allowed-tools ['"](.+?)['"]/.exec(String(stdout))?.[1] ?? '';
    expect((await harness.marathon(['continue', '--allowed-tools', rule])).exitCode).toBe(0);
    expect(harness.read('a.txt')).toBe('a');
  },
);

cliTest(
  "`continue --allowed-tools` adds to the run's list, which a dry run shows with the sandbox's rule",
  { model: scriptLeg(writeHandoff()) },
  async (harness) => {
    await harness.marathon([...NO_GATE_ARGS, '--max-legs', '1', '--allowed-tools', 'Bash(make:*)', 'Build it']);
    const { stdout } = await harness.marathon(['continue', '--dry-run', '--allowed-tools', 'WebFetch']);
    expect(stdout).toContain("--allowedTools 'Bash(make:*)' WebFetch Bash");
  },
);

const createTarget = (command: string) => ({ text: `${command} works`, command, goal: null });

cliTest(
  'a non-interactive gated run uses default answers and permission rules instead of prompts',
  {
    model: scriptRoles({
      kickoff: replyKickoff({
        targets: [createTarget('touch ../allowed'), createTarget('mkdir ../forbidden')],
        questions: [{ text: 'Which store?', options: ['Files', 'Postgres'], default: 0 }],
      }),
      worker: scriptLegs(
        [callWriteFile('a.txt', 'a'), reportComplete()],
        [callWriteFile('b.txt', 'b'), reportComplete()],
      ),
      reviewer: scriptRounds(replyReview(6), replyReview(9)),
    }),
  },
  async (harness) => {
    writeFiles(harness.home, { '.claude/settings.json': '{ "permissions": { "allow": ["Bash(touch:*)"] } }' });
    const { exitCode, stdout } = await harness.marathon(['--sandbox', 'off', 'Build the store']);
    expect({ exitCode, stdout }).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining("--allowed-tools 'Bash(mkdir ../forbidden)'"),
    });
    expect(harness.hasFile('../allowed')).toBe(true);
    expect(harness.hasFile('../forbidden')).toBe(false);
    expect(harness.readSummary()).toMatchObject({ status: 'complete', score: 90, rounds: 2 });
    expect(harness.read('.marathon/DECISIONS.md')).toContain('Files');
  },
);

cliTest(
  'Codex uses MARATHON_API_KEY without exposing it to commands, prompts or files',
  {
    clis: ['codex'],
    env: { ANTHROPIC_API_KEY: undefined },
    model: scriptLegs([callShell('env > env.txt'), reportComplete()]),
  },
  async (harness) => {
    const key = 'company-key-0123456789';
    harness.model.keys = [key];
    const env = {
      MARATHON_API_BASE_URL: `${harness.model.url}/company/v1`,
      MARATHON_API_KEY: key,
      OPENAI_API_KEY: KEYS.openai,
    };
    const { exitCode, all } = await harness.marathon(
      [...NO_GATE_ARGS, '--check', 'env > check-env.txt', 'List the environment'],
      { env },
    );
    expect({ exitCode, all }).toMatchObject({ exitCode: 0 });
    expect(new Set(harness.model.requests.map(({ path }) => path))).toEqual(new Set(['/company/v1/responses']));
    expect(harness.read('env.txt')).toContain('MARATHON_AGENT=1');
    expect(
      JSON.stringify([all, readFilesRecursively(harness.root), harness.model.requests.map(({ raw }) => raw)]),
    ).not.toContain(key);
  },
);

cliTest(
  "continue requires an explicit choice between an unfinished run and a later conversation's handoff",
  { model: scriptLeg(callWriteFile('a.txt', 'a'), writeHandoff()) },
  async (harness) => {
    const conversationHandoff = {
      '.marathon/handoff.md': '## Task\nRename the HERON module.\n\n<!-- conversation 1 -->\n',
    };
    const getFirstPrompts = () =>
      harness.model.requests.filter(({ turn }) => turn === 1).map(({ firstMessage }) => firstMessage);
    await harness.marathon([...NO_GATE_ARGS, '-l', '1', '- Write a\n- Write b']);
    writeFiles(harness.project, conversationHandoff);
    expect(await harness.marathon(['continue'])).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('--from-handoff'),
    });

    await harness.marathon(['say', 'continue with 1 more leg']);
    writeFiles(harness.project, conversationHandoff);
    await harness.marathon(['continue', '--from-handoff', ...NO_GATE_ARGS, '-l', '1']);
    expect(getFirstPrompts().map((prompt) => prompt.match(/Write b|HERON/g)?.at(-1))).toEqual([
      'Write b',
      'Write b',
      'HERON',
    ]);
  },
);
