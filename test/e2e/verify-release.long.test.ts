import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { parse, stringify } from 'yaml';
import { projectRoot } from '../harness/build.ts';
import { e2eTest } from '../harness/e2e-test.ts';
import { callWriteFile, reportComplete, scriptLegs } from '../harness/model/index.ts';

const readWorkflow = (name: string) => parse(readFileSync(join(projectRoot, '.github/workflows', name), 'utf8'));

/** Returns the repository's workflow `name`, with the harness's bundle and model server in place of the real ones. */
function adaptWorkflow(name: string, inputs: object, modelUrl: string) {
  const workflow = readWorkflow(name);
  const [job] = Object.values(workflow.jobs);
  job.steps = job.steps.filter(({ run }) => !/^(?:gh|mkdir) /.test(run ?? ''));
  for (const step of job.steps) {
    if (step.uses?.startsWith('./'))
      Object.assign(step, { uses: 'OWNER/marathon-action@v1', with: { ...step.with, ...inputs } });
    if (step.with?.check) step.with.check = step.with.check.replace('npm ping', 'true');
    step.run &&= step.run.replace('../marathon-action', projectRoot).replace('https://api.anthropic.com', modelUrl);
  }
  return stringify(workflow);
}

e2eTest(
  'the release verification parks, is woken by the schedule and reports every row as passed',
  {},
  async (harness) => {
    const harnessInputs = parse(harness.readFile('.github/workflows/marathon.yml', 'main')).jobs.marathon.steps[0].with;
    const inputs = { 'claude-path': harnessInputs['claude-path'], gate: 'off' };
    harness.maintainer.pushFiles('main', {
      '.github/workflows/marathon.yml': null,
      '.github/workflows/verify.yml': adaptWorkflow('verify.yml', inputs, harness.model.url),
      '.github/workflows/marathon-wake.yml': adaptWorkflow('marathon-wake.yml', {}, harness.model.url),
    });
    harness.github.actions.workflowStates.set('.github/workflows/marathon-wake.yml', 'disabled_manually');
    harness.model.script = scriptLegs([callWriteFile('verify/fizzbuzz.mjs', 'console.log("FizzBuzz");')]);
    harness.maintainer.dispatchWorkflow({}, 'verify.yml');
    await harness.waitUntilIdle();
    expect(harness.outputs.status).toBe('parked');

    harness.model.script = scriptLegs([reportComplete()], [reportComplete()]);
    harness.advanceClock(40 * 60_000);
    harness.github.actions.triggerSchedules();
    await harness.waitUntilIdle();
    const { summary } = harness.relayJobs.at(-1);
    expect(summary).toContain('| A schedule that the bot enabled wakes the run | passed |');
    expect(summary).not.toContain('**failed**');
  },
);
