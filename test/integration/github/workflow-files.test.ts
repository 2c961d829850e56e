import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { execa } from 'execa';
import { parse } from 'yaml';
import { parseWorkflow } from '../../harness/actions/workflow-file.ts';
import { buildRoot, projectRoot } from '../../harness/build.ts';
import { testIfAvailable } from '../../harness/conditional-test.ts';
import { isMarathonAction } from '../../harness/workflows.ts';

const workflowPaths = globSync(['examples/**/*.yml', '.github/workflows/*.yml'], { cwd: projectRoot });

const marathonWorkflowPaths = [
  ...workflowPaths.filter((path) => path.startsWith('examples')),
  '.github/workflows/verify.yml',
];

const readJobs = (path: string) =>
  Object.values(parseWorkflow(path, readFileSync(join(projectRoot, path), 'utf8')).jobs);

/** Returns the inputs that the workflow at `path` passes to Marathon, whether published or checked out locally. */
function listMarathonInputs(path: string) {
  return readJobs(path)
    .flatMap((job) => job.steps ?? [])
    .filter((step) => isMarathonAction(step.uses) || step.uses?.endsWith('/marathon-action'))
    .flatMap((step) => Object.keys(step.with ?? {}));
}

test.each(workflowPaths)("%s passes GitHub's workflow parser", (path) => {
  expect(readJobs(path)).not.toEqual([]);
});

test.each(marathonWorkflowPaths)('%s passes at least one input to Marathon', (path) => {
  expect(listMarathonInputs(path)).not.toEqual([]);
});

test.each(workflowPaths)('%s passes Marathon only inputs that action.yml declares', (path) => {
  const { inputs } = parse(readFileSync(join(buildRoot, 'action.yml'), 'utf8'));
  expect(listMarathonInputs(path).filter((name) => !(name in inputs))).toEqual([]);
});

testIfAvailable('actionlint -version')('actionlint passes every workflow', async () => {
  const { all, exitCode } = await execa('actionlint', workflowPaths, { cwd: projectRoot, all: true, reject: false });
  expect({ all, exitCode }).toEqual({ all: '', exitCode: 0 });
});
