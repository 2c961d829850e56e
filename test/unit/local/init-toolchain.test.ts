import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { selectToolchain } from '../../../src/local/init/ci-toolchain.ts';
import { needsDocker } from '../../../src/local/init/needs-docker.ts';
import { detectToolchain } from '../../../src/local/init/toolchain.ts';
import { renderMainWorkflow, renderWakeWorkflow } from '../../../src/local/init/workflows.ts';
import { writeFiles } from '../../harness/write-files.ts';

const tempDirectory = mkdtempSync(join(tmpdir(), 'marathon toolchain '));
afterAll(() => rmSync(tempDirectory, { recursive: true }));

function createProject(files: Record<string, string>) {
  const directory = mkdtempSync(join(tempDirectory, 'p'));
  writeFiles(directory, files);
  return directory;
}
const readCi = (jobs: string, files = {}) =>
  selectToolchain(createProject({ '.github/workflows/ci.yml': `\ufeffon: [push]\r\njobs:${jobs}`, ...files }));

const SERVICE_JOBS = `
  e2e: { steps: [{ run: pytest e2e }] }
  test:
    runs-on: \${{ matrix.os }}
    strategy: { matrix: { os: [windows-latest, ubuntu-latest], python: [3.9, 3.10, pypy3.11] } }
    defaults: { run: { working-directory: backend } }
    services: { db: { image: "postgres:17", ports: ["5432:5432"] } }
    env: { DB_PASSWORD: postgres, TOKEN: "\${{ secrets.TOKEN }}" }
    steps:
      - uses: actions/checkout@v7
      - { uses: actions/setup-python@v7, with: { python-version: "\${{ matrix.python }}", cache: pip } }
      - { run: choco install x, if: runner.os == 'Windows' }
      - run: pip install -e . pytest
      - run: ruff check
      - run: pytest
      - run: ./upload.sh`;

test('the main test job gives the toolchain, for the newest version on Linux', () => {
  expect(readCi(SERVICE_JOBS)).toMatchObject({
    steps: [{ uses: 'actions/setup-python@v7', with: { 'python-version': '3.10' } }],
    setup: ['cd backend && pip install -e . pytest'],
    check: ['cd backend && pytest'],
  });
});

test("the workflow has the job's services and literal variables, and none of its secrets", () => {
  const job = parse(renderMainWorkflow({ ...readCi(SERVICE_JOBS), action: 'a/marathon@v1', key: 'openai-api-key' }))
    .jobs.marathon;
  expect(job.services.db).toMatchObject({ image: "${{ inputs.run && 'postgres:17' || '' }}", ports: ['5432:5432'] });
  expect(job.env).toEqual({ DB_PASSWORD: 'postgres' });
  expect(job.steps.at(-1).with['pass-env']).toBe('DB_PASSWORD');
});

test('a build runs before each test, and system packages are installed outside the sandbox', () => {
  const steps =
    '[{ run: sudo apt-get install -y libz-dev }, { run: "cmake -B out\\ncmake --build out" }, { run: ctest, working-directory: out }]';
  expect(readCi(`\n  build: { steps: ${steps} }`)).toMatchObject({
    steps: [{ run: 'sudo apt-get install -y libz-dev' }],
    setup: [],
    check: ['cmake -B out && cmake --build out && (cd out && ctest)'],
  });
});

test('a local composite action is expanded with its inputs', () => {
  const action =
    'inputs: { node: { default: 24 } }\nruns: { steps: [{ uses: actions/setup-node@v7, with: { node-version: "${{ inputs.node }}" } }, { run: npm ci }] }';
  expect(
    readCi('\n  test: { steps: [{ uses: ./prepare }, { run: npm test }] }', { 'prepare/action.yml': action }),
  ).toMatchObject({
    steps: [{ with: { 'node-version': '24' } }],
    setup: ['npm ci'],
    check: ['npm test'],
  });
});

test.each(['\n  lint: { steps: [{ run: npm run lint }] }', ' [', ' 3'])(
  'CI with no readable test gives no check: %s',
  (jobs) => {
    expect(readCi(jobs).check).toEqual([]);
  },
);

test.each([
  ['Java 25', { 'pom.xml': '<java.version>25</java.version>' }, { steps: [{ with: { 'java-version': '25' } }] }],
  [
    'engines.node',
    { 'package.json': '{"engines":{"node":">=26"}}' },
    { steps: [{ with: { 'node-version-file': 'package.json' } }] },
  ],
  ['CMake', { 'CMakeLists.txt': 'enable_testing()' }, { check: [expect.stringContaining('ctest')] }],
  ['PHP', { 'composer.json': '{}', 'phpunit.xml.dist': '' }, { check: ['vendor/bin/phpunit'] }],
  ['Python with no tests', { 'pyproject.toml': '' }, { check: [] }],
  [
    'a crate with a Python wheel',
    { 'pyproject.toml': '', 'Cargo.toml': '', 'tests/cli.rs': '' },
    { check: ['cargo test'] },
  ],
  [
    'Swift with CMake files',
    { 'Package.swift': '.testTarget(', 'CMakeLists.txt': 'include(CTest)' },
    { check: ['swift test'] },
  ],
  [
    'a Python extra',
    { 'pyproject.toml': '[project.optional-dependencies]\ntest = ["pytest"]' },
    { setup: ["python -m pip install -e '.[test]' pytest"] },
  ],
  [
    'a Python group',
    { 'pyproject.toml': '[dependency-groups]\ndev = ["pytest"]' },
    { setup: ['python -m pip install -e . --group dev pytest'] },
  ],
  ['Elixir', { 'mix.exs': '' }, { setup: ['mix deps.get'], check: ['mix test'] }],
  ['Flutter', { 'pubspec.yaml': 'sdk: flutter', 'test/a_test.dart': '' }, { check: ['flutter test'] }],
  ['Meson', { 'meson.build': "subdir('tests')" }, { check: [expect.stringContaining('meson test')] }],
  [
    'a uv workspace',
    {
      'pyproject.toml': '[tool.uv.workspace]',
      'uv.lock': '',
      'backend/pyproject.toml': 'pytest',
      'examples/go.mod': '',
    },
    { check: ['cd ./backend && uv run python -m pytest'] },
  ],
])('manifests give the toolchain for %s', (_, files, expected) => {
  expect(detectToolchain(createProject(files))).toMatchObject(expected);
});

test.each([
  ['testcontainers', true],
  ['junit', false],
])('a dependency on %s needs Docker: %s', (dependency, expected) => {
  const root = createProject({ 'pom.xml': dependency });
  expect(needsDocker(root, detectToolchain(root))).toBe(expected);
});

test.each(['pytest -v', 'go test ./... -v', 'uv run poe check', 'bundle exec rake', 'newtool run test'])(
  '%s is a test command',
  (command) => {
    expect(readCi(`\n  test: { steps: [{ run: node -v }, { run: ${command} }] }`)).toMatchObject({
      setup: [],
      check: [command],
    });
  },
);

test('a version that another job computes becomes the current stable one', () => {
  const step = '{ uses: ruby/setup-ruby@v1, with: { ruby-version: "${{ needs.versions.outputs.ruby }}" } }';
  expect(readCi(`\n  test: { steps: [${step}, { run: rspec }] }`)?.steps).toMatchObject([
    { with: { 'ruby-version': 'ruby' } },
  ]);
});

const NODE_PROJECT = { 'package.json': '{"scripts":{"test":"mocha"},"engines":{"node":">=4"}}' };

test.each([
  ['an artifact of another job', '{ uses: actions/download-artifact@v7 }, { run: npm run test:dist }'],
  ['a shell function', '{ run: nvm install 24 }, { run: npm run test:ci }'],
  ['a variable that nothing defines', '{ run: npm run test:$SUITE }'],
  ['PowerShell', '{ run: ./test.ps1, shell: pwsh }'],
])("a job that needs %s gives its versions to the manifest's commands", (_, steps) => {
  const setupStep = '{ uses: actions/setup-node@v6, with: { node-version: 24 } }';
  expect(readCi(`\n  test: { steps: [${setupStep}, ${steps}] }`, NODE_PROJECT)).toMatchObject({
    steps: [{ uses: 'actions/setup-node@v6', with: { 'node-version': '24' } }],
    check: ['npm test'],
  });
});

test.each([
  ['{ v: [g++-4.9, g++-13, g++-11] }', 'g++-13'],
  ['{ v: [node-0.10, node-24.x, node-8.x] }', 'node-24.x'],
  ['{ v: [3.3, 3.4, 4.1.0-preview1] }', '3.4'],
  ['{ include: [{ os: ubuntu-24.04, v: 1.15 }, { os: ubuntu-22.04, v: 1.19, lint: lint }] }', '1.19'],
])('the matrix %s gives %s', (matrix, expected) => {
  const job = `\n  test: { strategy: { matrix: ${matrix} }, steps: [{ run: "make test V=\${{ matrix.v }}" }] }`;
  expect(readCi(job).check).toEqual([`make test V=${expected}`]);
});

test("a check tests its own checkout, not the job's workspace", () => {
  const steps =
    '[{ run: "cmake $GITHUB_WORKSPACE", working-directory: out }, { run: "ctest --test-dir ${{ github.workspace }}/out" }]';
  expect(readCi(`\n  test: { steps: ${steps} }`).check).toEqual([
    '(cd out && cmake $(git rev-parse --show-toplevel)) && ctest --test-dir ./out',
  ]);
});

test('each test keeps the build that precedes it, and a type check is no part of setup', () => {
  const steps =
    '[{ run: npm ci }, { run: npm run test:types }, { run: npm test }, { run: npm run build:cjs }, { run: npm run test:cjs }]';
  expect(readCi(`\n  test: { steps: ${steps} }`)).toMatchObject({
    setup: ['npm ci'],
    check: ['npm run test:types && npm test', 'npm run build:cjs && npm run test:cjs'],
  });
});

test('a PostgreSQL server on the runner is reached through its port', () => {
  const { env } = readCi('\n  test: { steps: [{ uses: ankane/setup-postgres@v1 }, { run: rspec }] }');
  expect(env).toEqual({ PGHOST: 'localhost' });
});

test('a service with a random port gets a fixed one, which the check names', () => {
  const step = '{ run: pytest, env: { PORT: "${{ job.services.db.ports[5432] }}" } }';
  expect(
    readCi(`\n  test: { services: { db: { image: postgres, ports: [5432/tcp] } }, steps: [${step}] }`),
  ).toMatchObject({
    services: { db: { ports: ['5432:5432'] } },
    check: ['export PORT=5432 && pytest'],
  });
});

test.each([
  ['mkdir -p out && cd out\\ncmake ..\\nctest', '(cd out && cmake ..) && (cd out && ctest)'],
  ["npm run build # don't skip\\nnpm test -- -t ' #1'", "npm run build && npm test -- -t ' #1'"],
  ['npm test || true', 'npm test'],
  ['pytest || echo failed', 'pytest'],
  ['npm test ||\\n  npm test', 'npm test || npm test'],
  ['. ci/test-stable.sh', '. ci/test-stable.sh'],
  ['npm test\\nnpm run test:perf', 'npm test'],
])('the script %s gives the check %s', (script, expected) => {
  expect(readCi(`\n  test: { steps: [{ run: "${script}" }] }`).check).toEqual([expected]);
});

test("a step's variable stays on its command's line, and one without a value is omitted", () => {
  const step = '{ run: pytest, env: { FOLDED: "a b\\n", LINES: "a\\nb", EMPTY: } }';
  expect(readCi(`\n  test: { steps: [${step}] }`).check).toEqual([
    String.raw`export FOLDED='a b' LINES='a'$'\n''b' && pytest`,
  ]);
});

test('the lines of a quoted program do not become commands', () => {
  const steps = String.raw`[{ run: "python -c '\nimport os\n'" }, { run: "pytest # it's quick" }]`;
  expect(readCi(`\n  test: { steps: ${steps} }`)).toMatchObject({ setup: [], check: ['pytest'] });
});

test('a script with CRLF line ends gives the same commands', () => {
  const jobs = '\n  test:\n    steps:\n      - run: |\n          npm ci\n          npm test \\\n            --silent\n';
  expect(readCi(jobs.replaceAll('\n', '\r\n'))).toMatchObject({ setup: ['npm ci'], check: ['npm test --silent'] });
});

test("the wake workflow escapes the pattern characters in a CI workflow's name", () => {
  const { on } = parse(renderWakeWorkflow({ action: 'a/marathon@v1' }, ['C/C++ CI', '[linux] "tests"']));
  expect(on.workflow_run.workflows).toEqual([String.raw`C/C\+\+ CI`, String.raw`\[linux\] "tests"`]);
});
