import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { checkWorkflows } from '../../../src/local/doctor/workflow-diagnostics.ts';
import { listAuthenticationSteps } from '../../../src/local/init/authentication.ts';
import { DEFAULT_ACTION_REF, renderMainWorkflow } from '../../../src/local/init/workflows.ts';
import { projectRoot } from '../../harness/build.ts';
import { writeFiles } from '../../harness/write-files.ts';

const KEYLESS_METHODS = ['anthropic-federation', 'openai-federation', 'bedrock', 'vertex', 'foundry'];

const directory = mkdtempSync(join(tmpdir(), 'marathon keyless '));
afterAll(() => rmSync(directory, { recursive: true }));

const renderWorkflow = (key, action) =>
  renderMainWorkflow({ steps: [], setup: ['npm ci'], check: ['npm test'], action, key });

function listFixes(workflow: string) {
  writeFiles(directory, { '.git/HEAD': '', '.github/workflows/marathon.yml': workflow });
  return checkWorkflows(directory).flatMap(({ level, fix }) => (level === 'FIX' ? [fix] : []));
}

test.each(KEYLESS_METHODS)('the example for %s is what init writes', (key) => {
  const example = readFileSync(join(projectRoot, 'examples', `${key}.yml`), 'utf8');
  expect(example.replace(/^#.*\n/gm, '')).toBe(renderWorkflow(key, DEFAULT_ACTION_REF));
});

test.each(KEYLESS_METHODS)('doctor accepts %s only with `id-token: write`', (key) => {
  const workflow = renderWorkflow(key, 'acme/marathon-action@v1');
  expect(listFixes(workflow)).toEqual([]);
  expect(listFixes(workflow.replace(', id-token: write', ''))).toEqual(['under "permissions", add id-token: write']);
});

test('init lists the variables that a keyless workflow reads', () => {
  expect(listAuthenticationSteps('bedrock').at(-1)).toContain('AWS_ROLE_ARN, AWS_REGION');
});

test.each([
  ['anthropic-federation', 'anthropic-organization-id'],
  ['openai-federation', 'openai-identity-provider-id'],
])('doctor names the missing input of %s', (key, input) => {
  const workflow = renderWorkflow(key, 'acme/marathon-action@v1').replace(new RegExp(` *${input}: .*\n`), '');
  expect(listFixes(workflow)).toEqual([`under "with", add ${input}`]);
});
