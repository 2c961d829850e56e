// Runs the documented workflow that `process.argv[2]` names through the bundle.
// A standalone script, so that a test can spawn it with another uid. Prints the run's status.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { parse } from 'yaml';
import { projectRoot } from '../../harness/build.ts';
import { listenOnLoopback, PUBLIC_ADDRESS } from '../../harness/fake-network.ts';
import { type HarnessOptions, readExampleWorkflow, startHarness } from '../../harness/harness.ts';
import { callWriteFile, reportComplete, scriptLegs } from '../../harness/model/index.ts';
import { createNpmPackage, createPythonPackage, createWheel, serveFiles } from './packages.ts';
import { startPostgres } from './postgres.ts';

const REGISTRY_TOKEN = 'made-up-registry-token-1';
const ORIGIN = `http://${PUBLIC_ADDRESS}`;

const runPytest = `import os, sys
def main(): sys.exit(os.system('test -f done && psql -c "select 1" $DATABASE_URL') > 0)`;
const registryFiles = {
  ...createPythonPackage(PUBLIC_ADDRESS, ORIGIN, 'ruff', 'def main(): pass'),
  ...createPythonPackage(PUBLIC_ADDRESS, ORIGIN, 'pytest', runPytest),
  ...createNpmPackage(ORIGIN, 'private', '1.0.0', { 'package/index.js': '' }),
};
// The runner's proxy answers for the registry, whose address is reserved for documentation.
const runnerProxy = createServer((request, response) => {
  const isDenied = request.url?.includes('/private') && !request.headers.authorization?.includes(REGISTRY_TOKEN);
  if (isDenied) response.writeHead(401).end();
  else serveFiles(registryFiles)(request, response);
});
const proxyEnv = {
  http_proxy: `http://127.0.0.1:${await listenOnLoopback(runnerProxy)}`,
  no_proxy: '127.0.0.1,localhost',
};

function createPythonOptions(databaseUrl: string): HarnessOptions {
  const metadata =
    'Provides-Extra: test\nRequires-Dist: ruff; extra == "test"\nRequires-Dist: pytest; extra == "test"\n';
  const backend = `import base64
def build_editable(directory, *args, **options):
    open(directory + "/app-1.0-py3-none-any.whl", "wb").write(base64.b64decode("${createWheel('app', '', metadata).toString('base64')}"))
    return "app-1.0-py3-none-any.whl"`;
  const workflow = readExampleWorkflow('python.yml', (job) => {
    job.env.DATABASE_URL = databaseUrl;
    job.steps.unshift({ run: 'mkdir ~/bin && ln -s /usr/bin/python3 ~/bin/python && echo ~/bin >> "$GITHUB_PATH"' });
  });
  return {
    workflows: { 'marathon.yml': workflow },
    env: { ...proxyEnv, PIP_INDEX_URL: `${ORIGIN}/simple`, PIP_TRUSTED_HOST: PUBLIC_ADDRESS },
    files: {
      'backend.py': backend,
      'pyproject.toml': '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
    },
  };
}

function createPrivateRegistryOptions(): HarnessOptions {
  const manual = readFileSync(join(projectRoot, 'docs/workflows.md'), 'utf8');
  const { steps } = parse(/## A private registry.*?```yaml\n(.*?)```/s.exec(manual)?.[1] ?? '');
  const { dist } = JSON.parse(String(registryFiles[`${PUBLIC_ADDRESS}/private/1.0.0`]));
  const manifest = { dependencies: { private: '1.0.0' }, scripts: { test: 'node -r private -e 0 && test -f done' } };
  const lockedPackage = { version: '1.0.0', resolved: dist.tarball, integrity: dist.integrity };
  // The harness does not run `actions/setup-node`, which writes this file.
  const writeNpmrc = {
    run: `printf '%s\\n' 'registry=${ORIGIN}' '//${PUBLIC_ADDRESS}/:_authToken=\${NODE_AUTH_TOKEN}' > ~/.npmrc`,
  };
  return {
    edit: (job) => Object.assign(job, { steps: [writeNpmrc, ...steps] }),
    env: { ...proxyEnv, npm_config_offline: 'false' },
    secrets: { REGISTRY_TOKEN },
    files: {
      'package.json': JSON.stringify(manifest),
      'package-lock.json': JSON.stringify({
        lockfileVersion: 3,
        packages: { '': manifest, 'node_modules/private': lockedPackage },
      }),
    },
  };
}

using postgres = process.argv[2] === 'python' ? await startPostgres() : undefined;
const harness = await startHarness({
  ...(postgres ? createPythonOptions(postgres.url) : createPrivateRegistryOptions()),
  with: { gate: 'off', 'max-legs': 1 },
  model: scriptLegs([callWriteFile('done', ''), reportComplete()]),
});
try {
  harness.requestTask('/marathon Make the tests pass');
  await harness.waitUntilIdle();
  if (harness.outputs.status !== 'complete') throw new Error(harness.formatReport());
  console.log(harness.outputs.status);
} finally {
  await harness.close();
}
