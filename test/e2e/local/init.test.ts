import { mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { checkWorkflows } from '../../../src/local/doctor/workflow-diagnostics.ts';
import { listCiWorkflows } from '../../../src/local/init/ci-jobs.ts';
import { detectToolchain } from '../../../src/local/init/toolchain.ts';
import { renderMainWorkflow, renderWakeWorkflow } from '../../../src/local/init/workflows.ts';
import { projectRoot } from '../../harness/build.ts';
import { cliTest } from '../../harness/cli-harness.ts';
import { writeFiles } from '../../harness/write-files.ts';

const MAIN_WORKFLOW_PATH = '.github/workflows/marathon.yml';
const WAKE_WORKFLOW_PATH = '.github/workflows/marathon-wake.yml';
const NPM_PROJECT_FILES = { 'package.json': '{ "scripts": { "test": "jest" } }', 'package-lock.json': '{}' };
const readExample = (name: string) => readFileSync(join(projectRoot, 'examples', name), 'utf8');

const tempDirectory = mkdtempSync(join(tmpdir(), 'marathon init '));
afterAll(() => rmSync(tempDirectory, { recursive: true }));

function createProject(files: Record<string, string>) {
  const directory = mkdtempSync(join(tempDirectory, 'p'));
  writeFiles(directory, { '.git/HEAD': '', ...files });
  return directory;
}
const createWorkflowPlan = (directory: string) => ({
  ...detectToolchain(directory),
  action: 'acme/marathon-action@v1',
  key: 'anthropic-api-key' as const,
});

cliTest(
  'doctor reports the remaining fixes at each stage of setting up with init',
  { files: NPM_PROJECT_FILES, git: true },
  async (harness) => {
    mkdirSync(join(harness.project, 'src'));
    const { stdout } = await harness.marathon(['init'], { cwd: join(harness.project, 'src') });
    expect(harness.read(MAIN_WORKFLOW_PATH)).toBe(readExample('marathon.yml'));
    expect(harness.read(WAKE_WORKFLOW_PATH)).toBe(readExample('marathon-wake.yml'));
    expect(stdout).toContain('gh secret set ANTHROPIC_API_KEY');
    expect(await harness.marathon(['doctor'])).toMatchObject({
      exitCode: 1,
      stdout: expect.stringContaining('marathon.yml still says OWNER'),
    });

    const initArgs = ['init', '--action', 'acme/marathon-action@v1'];
    expect((await harness.marathon(initArgs)).stdout).toContain('--force overwrites it');
    expect(harness.read(MAIN_WORKFLOW_PATH)).toBe(readExample('marathon.yml'));
    await harness.marathon([...initArgs, '--force']);
    const ready = await harness.marathon(['doctor']);
    expect(ready.stdout).toMatch(
      /ok +Claude Code [\d.]+, with an Anthropic API key\nnote Codex is not on PATH\n +npm install/,
    );
    expect(ready.exitCode).toBe(0);

    const signedOut = await harness.marathon(['doctor'], { env: { ANTHROPIC_API_KEY: '' } });
    expect(signedOut).toMatchObject({
      exitCode: 1,
      stdout: expect.stringMatching(/FIX +Claude Code .* not signed in\n +run "claude auth login"/),
    });
  },
);

test.each([
  [
    'pnpm',
    { ...NPM_PROJECT_FILES, 'pnpm-lock.yaml': '', '.nvmrc': '22' },
    'pnpm/action-setup',
    'pnpm install --frozen-lockfile',
    'pnpm test',
  ],
  ['npm with no tests', { 'package.json': '\ufeff{}' }, undefined, 'npm install --no-package-lock', undefined],
  [
    'uv',
    { 'pyproject.toml': '[tool.pytest]', 'uv.lock': '' },
    'astral-sh/setup-uv',
    'uv sync --locked',
    'uv run python -m pytest',
  ],
  [
    'pip',
    { 'requirements.txt': 'django', 'manage.py': '' },
    'actions/setup-python',
    'python -m pip install -r requirements.txt',
    'python manage.py test',
  ],
  [
    'Go and npm',
    { ...NPM_PROJECT_FILES, 'go.mod': '' },
    'actions/setup-go',
    'npm ci\ngo mod download',
    'npm test\ngo test ./...',
  ],
  ['Rust', { 'Cargo.toml': '' }, undefined, 'cargo fetch', 'cargo test'],
  [
    'a pinned Rust',
    { 'Cargo.toml': '', 'rust-toolchain.toml': '' },
    'rustup toolchain install',
    'cargo fetch',
    'cargo test',
  ],
  ['Ruby', { Gemfile: '', '.rspec': '' }, 'ruby/setup-ruby', 'bundle install', 'bundle exec rspec'],
  ['Gradle', { 'build.gradle.kts': '', gradlew: '' }, 'actions/setup-java', undefined, './gradlew --no-daemon check'],
  ['make', { Makefile: 'all:\ntest: all\n' }, undefined, undefined, 'make test'],
])('the workflow generated for %s has a valid toolchain setup for relay jobs', (_, files, action, setup, check) => {
  const directory = createProject(files);
  const plan = createWorkflowPlan(directory);
  const { steps } = parse(renderMainWorkflow(plan)).jobs.marathon;
  const { with: inputs } = steps.pop();
  const lastToolchainStep = steps.at(-1);
  expect(inputs.setup).toBe(setup);
  expect(inputs.check).toBe(check);
  expect(lastToolchainStep?.run ?? lastToolchainStep?.uses.split('@')[0]).toBe(action);
  for (const step of steps) expect(step.if).toBe('inputs.run');
  writeFiles(directory, {
    [MAIN_WORKFLOW_PATH]: renderMainWorkflow(plan),
    [WAKE_WORKFLOW_PATH]: renderWakeWorkflow(plan),
  });
  expect(checkWorkflows(directory).map(({ level }) => level)).toEqual(['ok', 'ok']);
});

test.each([
  ['actions: write', 'actions: read', 'add actions: write'],
  [/ {6}run: .*\n/, '', 'no workflow_dispatch input "run"'],
  [/ {4}concurrency: .*\n/, '', 'no "concurrency" line'],
  [/ +anthropic-api-key: .*\n/, '', 'gives no API key for a model'],
  ['check:', 'chek:', 'unknown input "chek"'],
  ['setup: npm ci', 'budget: 20', 'budget cannot be "20"'],
  ['jobs:', 'jobs: [', 'not a valid workflow'],
])('doctor names the fix when %s becomes "%s"', (original, replacement, fix) => {
  const text = renderMainWorkflow(createWorkflowPlan(createProject(NPM_PROJECT_FILES))).replace(original, replacement);
  const errors = checkWorkflows(createProject({ [MAIN_WORKFLOW_PATH]: text })).filter(({ level }) => level === 'FIX');
  expect(errors.map((error) => `${error.text} ${error.fix}`)).toEqual([expect.stringContaining(fix)]);
});

test('doctor names the lines that auto-fix needs in the workflows of version 1.0.0', () => {
  const plan = createWorkflowPlan(createProject(NPM_PROJECT_FILES));
  const directory = createProject({
    [MAIN_WORKFLOW_PATH]: renderMainWorkflow(plan).replace(" github.event.review.state == 'changes_requested' ||", ''),
    [WAKE_WORKFLOW_PATH]: renderWakeWorkflow(plan).replace('37 *', '7,22,37,52 *'),
  });
  expect(checkWorkflows(directory).filter(({ level }) => level !== 'ok')).toMatchObject([
    { level: 'note', fix: expect.stringContaining('cron: "37 * * * *"') },
    { level: 'note', fix: expect.stringContaining("|| github.event.review.state == 'changes_requested'") },
  ]);
});

test("init finds the repository's CI workflows by their triggers", () => {
  const directory = createProject({
    '.github/workflows/a.yml': 'name: Tests\non: [push]\n',
    '.github/workflows/b.yaml': 'on:\n  pull_request:\n',
    '.github/workflows/c.yml': 'name: Reviews\non: pull_request_review\n',
  });
  expect(listCiWorkflows(directory).map(({ name, path }) => name ?? path)).toEqual([
    'Tests',
    '.github/workflows/b.yaml',
  ]);
});
