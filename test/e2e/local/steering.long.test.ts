import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { getStateDirectory } from '../../../src/project-state/state-directory.ts';
import { type CliHarness, cliTest, isRunning, waitUntil } from '../../harness/cli-harness.ts';
import {
  callShell,
  callTool,
  callWriteFile,
  KEYS,
  replyAnswer,
  replyKickoff,
  replyText,
  reportComplete,
  scriptLeg,
  scriptRoles,
  scriptTurns,
  withResponseDefaults,
} from '../../harness/model/index.ts';

const START_ARGS = ['--gate', 'off', '--allowed-tools', 'Bash', 'Write a and b'];
// The sandbox has its own process ids and `/tmp`.
const UNSANDBOXED_ARGS = ['--sandbox', 'off', ...START_ARGS];
const slowToolCalls = Array.from({ length: 150 }, () => ({ ...callShell('ls'), delayMs: 200 }));
const longRunningLeg = scriptLeg(callWriteFile('a.txt', 'a'), ...slowToolCalls);

async function expectContinueCompletes(harness: CliHarness) {
  harness.model.script = scriptRoles({ worker: scriptLeg(callWriteFile('b.txt', 'b'), reportComplete()) });
  const { exitCode, all } = await harness.marathon(['continue']);
  expect({ exitCode, all }).toEqual({ exitCode: 0, all: expect.stringContaining('Complete') });
  expect(harness.read('a.txt')).toBe('a');
  expect(harness.read('b.txt')).toBe('b');
}

cliTest(
  'commands from a second terminal operate on the active run',
  { model: scriptRoles({ worker: longRunningLeg, answerer: replyAnswer('For speed.') }) },
  async (harness) => {
    const running = harness.marathon(START_ARGS);
    await waitUntil(() => harness.hasFile('a.txt'));
    for (const args of [['Another task'], ['continue']]) {
      expect(await harness.marathon(args)).toMatchObject({
        exitCode: 2,
        stderr: expect.stringContaining('already going'),
      });
    }
    expect((await harness.getStatus()).run).toMatchObject({ status: 'running', live: true, pid: running.pid });
    expect((await harness.marathon(['progress'])).stdout).toContain('Running');

    expect((await harness.marathon(['say', 'stop using lodash'])).stdout).toContain('a note');
    await harness.model.waitForRequest(({ countTurnsBefore }) => countTurnsBefore('stop using lodash') !== undefined);
    expect((await harness.marathon(['say', 'budget $70'])).stdout).toContain('$70');
    expect((await harness.marathon(['say', 'Why did you drop the cache?'])).stdout).toContain('For speed.');
    expect(await harness.marathon(['say', 'stpo'])).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('stop'),
    });
    const agentResult = await harness.marathon(['say', 'budget unlimited'], { env: { MARATHON_AGENT: '1' } });
    expect(agentResult.exitCode).toBe(2);

    expect((await harness.marathon(['stop'])).stdout).toContain('Stopped');
    expect((await running).exitCode).toBe(3);
    expect(harness.readSummary()).toMatchObject({ status: 'stopped', budget: { usd: 70 } });
    await expectContinueCompletes(harness);
  },
);

cliTest('Ctrl-C wraps up with a handoff', { model: longRunningLeg }, async (harness) => {
  const running = harness.marathon(START_ARGS);
  await waitUntil(() => harness.hasFile('a.txt'));
  running.kill('SIGINT');
  expect((await running).exitCode).toBe(130);
  expect(harness.readSummary().status).toBe('stopped');
  expect(harness.read('.marathon/handoff.md')).toContain('Wrapped up leg 1');
  await expectContinueCompletes(harness);
});

const blockingLeg = scriptLeg(
  callWriteFile('a.txt', 'a'),
  callShell('nohup sleep 300 >/dev/null 2>&1 & echo $! > ../pid; sleep 300'),
);

async function waitForBackgroundPid(harness: CliHarness) {
  await waitUntil(() => harness.hasFile('../pid') && harness.read('../pid').endsWith('\n'));
  return Number(harness.read('../pid'));
}

cliTest('a second Ctrl-C kills running commands immediately', { model: blockingLeg }, async (harness) => {
  const running = harness.marathon(UNSANDBOXED_ARGS);
  const pid = await waitForBackgroundPid(harness);
  running.kill('SIGINT');
  await waitUntil(async () => String((await harness.marathon(['progress'])).stdout).includes('wrapping up'));
  running.kill('SIGINT');
  expect((await running).exitCode).toBe(130);
  expect(isRunning(pid)).toBe(false);
  await expectContinueCompletes(harness);
});

cliTest(
  'continue recovers from a SIGKILL that left orphan processes and a partial journal line',
  { model: blockingLeg },
  async (harness) => {
    const running = harness.marathon(UNSANDBOXED_ARGS);
    const pid = await waitForBackgroundPid(harness);
    const journal = join(getStateDirectory(harness.project, harness.env), 'runs/1/journal.jsonl');
    await waitUntil(() => readFileSync(journal, 'utf8').includes('"kind":"leg"'));
    running.kill('SIGKILL');
    await running;
    appendFileSync(journal, '{"type":"ti');
    expect((await harness.getStatus()).run.status).toBe('interrupted');
    expect(isRunning(pid)).toBe(true);

    const requestCountBefore = harness.model.requests.length;
    const nextLeg = harness.model
      .waitForRequest(() => harness.model.requests.length > requestCountBefore)
      .then(() => isRunning(pid));
    await expectContinueCompletes(harness);
    expect(await nextLeg).toBe(false);
  },
);

cliTest(
  'usage and restore account for a leg that SIGKILL interrupted',
  { model: withResponseDefaults({ usd: 2, delayMs: 500 }, blockingLeg) },
  async (harness) => {
    const running = harness.marathon(UNSANDBOXED_ARGS);
    await waitForBackgroundPid(harness);
    running.kill('SIGKILL');
    await running;
    expect((await harness.marathon(['usage'])).stdout).toMatch(/\$[24]\.00/);
    const { stdout } = await harness.marathon(['restore', '../before']);
    await harness.run('sh', ['-c', String(stdout).split('\n').at(-1) ?? '']);
    expect(harness.hasFile('a.txt')).toBe(false);
  },
);

cliTest(
  'the skill starts a detached run whose questions can be answered after the conversation ends',
  { clis: ['claude', 'codex'] },
  async (harness) => {
    await harness.marathon(['install']);
    const extractSkillCommand = (text: string, pattern: RegExp) => callShell(pattern.exec(text)?.[1] ?? 'false');
    const question = { text: 'Which store?', options: ['Files', 'Postgres'], default: 0 };
    harness.model.script = scriptRoles({
      kickoff: replyKickoff({ questions: [question] }),
      other: scriptTurns(callTool('Skill', { skill: 'marathon' }), ({ laterMessages }) =>
        extractSkillCommand(laterMessages.join().replace("'npm test'", 'true'), /```sh\n(.+?)```/s),
      ),
    });
    await harness.run('claude', [
      '-p',
      'use marathon to build a store, budget 8 hours',
      '--allowedTools',
      'Bash',
      'Skill',
    ]);
    const forwardedOutput = harness.model.requests.findLast(({ role }) => role === undefined)?.toolResults.at(-1);
    expect(forwardedOutput).toMatch(/Which store\?[\s\S]*Postgres[\s\S]*in the background/);

    const { run } = await harness.getStatus();
    try {
      expect(run).toMatchObject({ live: true, openQuestions: 1, budget: { hours: 8 } });
      await harness.marathon(['say', '1b']);
      await waitUntil(() => !isRunning(run.pid));
    } finally {
      if (isRunning(run.pid)) process.kill(run.pid);
    }
    expect(harness.readSummary().status).toBe('complete');
    expect((await harness.model.waitForRequest(({ role }) => role === 'worker')).firstMessage).toContain('Postgres');
  },
);

cliTest('Codex discovers the installed skill', { clis: ['claude', 'codex'] }, async (harness) => {
  await harness.marathon(['install']);
  const provider = [
    'model_provider="rig"',
    `model_providers.rig={name="rig",base_url="${harness.model.openaiUrl}",env_key="KEY"}`,
  ];
  const config = [...provider, 'analytics.enabled=false', 'features.plugins=false', 'features.apps=false'].flatMap(
    (line) => ['-c', line],
  );
  harness.model.script = () => replyText('Done.');
  await harness.run('codex', ['exec', '--skip-git-repo-check', ...config, 'Hello'], { env: { KEY: KEYS.openai } });
  expect(harness.model.requests.at(-1)).toMatchObject({
    api: 'openai',
    raw: expect.stringContaining('marathon/SKILL.md'),
  });
});
