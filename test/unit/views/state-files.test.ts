import { expect, test } from '@jest/globals';
import { createStateFileWriter } from '../../../src/views/state-files.ts';
import { createRunInProgress, STATE_FIXTURES, startRun } from './state-fixtures.ts';

function createTestWriter(run) {
  const files = new Map();
  const write = createStateFileWriter({
    read: async (file) => Buffer.from(run.texts.get(file)),
    write: async (name, text) => void files.set(name, text),
  });
  /** Runs the writer and returns only the files that this call wrote. */
  return async () => {
    files.clear();
    await write(run.state, run.getRenderContext());
    return Object.fromEntries(files);
  };
}

test('writes every state file of a complete run', async () => {
  const files = await createTestWriter(STATE_FIXTURES.complete({ local: true }))();
  expect(JSON.parse(files['summary.json'])).toMatchObject({
    status: 'complete',
    legs: 4,
    costUsd: 15,
    score: 87.5,
    restore: 'marathon restore <new directory>',
  });
  expect(JSON.parse(files['run.json'])).toMatchObject({ run: '7', settings: { maxTurns: 200 } });
  expect(JSON.parse(files['leg-4-result.json'])).toMatchObject({
    ending: 'finished',
    turns: 40,
    costUsd: 2.1,
    seconds: 840,
    tokens: { output: 25_200 },
  });
  expect(files['STATE.md']).toContain('**Complete**');
  expect(files['CHARTER.md']).toContain('10: Nothing is left to improve.');
  expect(files['DECISIONS.md']).toMatch(/\*\*1B:\*\* Half to even[\s\S]*the kinder view won/);
  expect(files['audits/round-3-reviewer-1.md']).toMatch(/A delta review[\s\S]*Tests: 6 \(carried\)/);
  expect(files['audits/scores.csv']).toMatch(
    /^round,commit,key,weight,reviewer_1,score_1,carried_1,reviewer_2,score_2,carried_2,merged,total\n/,
  );
  expect(files['audits/scores.csv']).toMatch(/\n3,\w{40},Tests,25,opus,6,true,sonnet,8,false,6,74.5\n/);
  expect(files['workers.csv'].split('\n')[1]).toBe(
    '1,task,0,sonnet,4,160,3360,33600,100800,7560000,420000,8.4,false,finished',
  );
});

test('rewrites only the files that changed', async () => {
  const run = createRunInProgress();
  const update = createTestWriter(run);
  await update();
  expect(await update()).toEqual({});
  run.runLeg();
  expect(Object.keys(await update()).sort()).toEqual(['STATE.md', 'leg-4-result.json', 'summary.json', 'workers.csv']);
});

test('retries a failed file write on the next update', async () => {
  const run = startRun();
  const written = [];
  let isDiskFull = true;
  const write = createStateFileWriter({
    read: async () => Buffer.from('task'),
    write: async (name) => {
      if (isDiskFull) throw new Error('ENOSPC');
      written.push(name);
    },
  });
  await expect(write(run.state, run.getRenderContext())).rejects.toThrow('ENOSPC');
  isDiskFull = false;
  await write(run.state, run.getRenderContext());
  expect(written).toContain('summary.json');
});

test("PROMPTS.md contains a user's message verbatim", async () => {
  const message = `Tell @ann it fixes #3:\r\n\`\`\`\n<b>${'long '.repeat(500)}\n\`\`\``;
  const run = createRunInProgress();
  const update = createTestWriter(run);
  await update();
  run.sendCommand(message);
  const prompts = (await update())['PROMPTS.md'];
  expect(prompts).toContain(`\`\`\`\`\n${message}\n\`\`\`\``);
  expect(prompts.match(/^## maintainer, 2027-01-04T/gm)).toHaveLength(5);
});

// Workflows of forks can read the Actions cache, which stores these files.
test('no state file contains command output', async () => {
  const run = startRun({ setup: ['npm ci'] }).startJob();
  const failure = { command: 'npm ci', exitCode: 1, ms: 1, output: run.store('expected 1999') };
  run.add('setup-completed', { step: run.begin('setup'), failure }).add('stopped', { stop: run.state.stopping });
  for (const stoppedRun of [run, STATE_FIXTURES.stalled()]) {
    expect([...stoppedRun.texts.values()].join('\n')).toContain('expected 1999');
    const files = await createTestWriter(stoppedRun)();
    expect(JSON.parse(files['summary.json'])).toMatchObject({ run: '7', status: stoppedRun.state.status });
    expect(Object.values(files).join('\n')).not.toContain('expected 1999');
  }
});

test.each(['=1+1', '+1', '-1', '@SUM(A1)', ' \t=1+1', '\r\n=1+1'])(
  'escapes the formula %j in a CSV file',
  async (name) => {
    const keys = [{ name, weight: 1, five: '', eight: '', ten: '' }];
    const files = await createTestWriter(startRun().startJob().runKickoff({ charter: { keys } }).runRound([7]))();
    expect(files['audits/scores.csv']).toContain(`,'${name.trim()},1,`);
  },
);
