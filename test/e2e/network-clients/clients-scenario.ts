// Runs real clients in the sandbox with their default registries, which one loopback server stands in for.
// A standalone script, so that a test can spawn it with another uid. Prints each client's last line as JSON.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runCommand } from '../../../src/process/run-command.ts';
import { createSandboxLauncher } from '../../../src/sandbox/sandbox.ts';
import { removeRecursively } from '../../../src/system/remove.ts';
import { createCertificate, createFakeDialer, listenOnLoopback } from '../../harness/fake-network.ts';
import { node24 } from '../../harness/runner/variables.ts';
import { createCrate, createGoModule, createNpmPackage, createPythonPackage, serveFiles } from './packages.ts';
import { startPostgres } from './postgres.ts';

const root = mkdtempSync(join(tmpdir(), 'marathon-clients-'));
const [home = '', workTree = '', tempDirectory = '', tools = ''] = ['home', 'work', 'temp', 'tools'].map((name) => {
  mkdirSync(join(root, name));
  return join(root, name);
});
const runShell = (command: string) => execFileSync('sh', ['-c', command], { cwd: tools, stdio: 'pipe' });
const formatPom = (content: string) =>
  `<project><modelVersion>4.0.0</modelVersion>${content}<packaging>pom</packaging></project>`;
const PARENT_ID = '<groupId>test</groupId><artifactId>answer</artifactId><version>42</version>';

runShell(`git init -q -b main repository && cd repository &&
  git -c user.name=Test -c user.email=test@localhost commit -q --allow-empty -m 42 && git update-server-info`);
const gitFiles = String(runShell('cd repository/.git && find HEAD info objects -type f')).trim().split('\n');
const files = {
  'allowed.test/answer': '42',
  ...Object.fromEntries(
    gitFiles.map((name) => [`allowed.test/repository/${name}`, readFileSync(join(tools, 'repository/.git', name))]),
  ),
  ...createNpmPackage('https://registry.npmjs.org', 'answer', '1.0.0', { 'package/index.js': 'console.log(42)' }),
  ...createNpmPackage('https://registry.npmjs.org', 'pnpm', '9.0.0', { 'package/bin/pnpm.cjs': 'console.log(42)' }),
  ...createPythonPackage('pypi.org', 'https://files.pythonhosted.org', 'answer', 'print(42)'),
  ...createCrate(),
  ...createGoModule(),
  'repo.maven.apache.org/maven2/test/answer/42/answer-42.pom': formatPom(PARENT_ID),
};
const certificate = createCertificate(tools, [...new Set(Object.keys(files).map((url) => url.split('/')[0] ?? ''))]);
runShell('keytool -importcert -noprompt -file ca.pem -keystore ca.jks -storetype jks -storepass changeit');
const caVariables =
  'NODE_EXTRA_CA_CERTS SSL_CERT_FILE CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT CARGO_HTTP_CAINFO npm_config_cafile';
const env = {
  ...Object.fromEntries(caVariables.split(' ').map((name) => [name, join(tools, 'ca.pem')])),
  PATH: process.env.PATH,
  HOME: home,
  RUNNER_TEMP: tempDirectory,
  RUNNER_TOOL_CACHE: tools,
  JAVA_TOOL_OPTIONS: `-Djavax.net.ssl.trustStore=${tools}/ca.jks`,
};

using postgres = await startPostgres();
const COMMANDS = {
  curl: 'curl -sS https://allowed.test/answer',
  fetch: `node -e "fetch('https://allowed.test/answer').then(() => fetch('http://allowed.test/answer')).then((response) => response.text()).then(console.log)"`,
  git: 'git clone -q https://allowed.test/repository . && git log --format=%s',
  npm: 'echo {} > package.json && npm install answer && node -r answer -e 0',
  pnpm: 'echo {} > package.json && pnpm add answer && node -r answer -e 0',
  // Node 24 is the last version that comes with Corepack.
  corepack: `COREPACK_INTEGRITY_KEYS=0 ${node24} "$(command -v corepack)" pnpm@9.0.0`,
  pip: 'python3 -m pip install --target . answer && python3 -m answer',
  uv: 'uv pip install --target . answer && python3 -m answer',
  // Before version 1.68, Cargo needs these variables to use the HTTP index.
  cargo: `cargo init -q --name app && echo 'answer = "1"' >> Cargo.toml && RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_SPARSE_REGISTRY=true cargo fetch && echo 42`,
  go: 'GOSUMDB=off go mod download example.com/answer@v1.0.0 && echo 42',
  maven: `echo '${formatPom(`<parent>${PARENT_ID}<relativePath/></parent><artifactId>app</artifactId>`)}' > pom.xml && mvn -B -Dmaven.repo.local=m2 validate && ls m2/test/answer`,
  postgres: `psql -Atc 'select 42' ${postgres.url}`,
};
const dialer = createFakeDialer({
  80: await listenOnLoopback(createHttpServer(serveFiles(files))),
  443: await listenOnLoopback(createServer(certificate, serveFiles(files))),
});
const paths = { workTree, privateDirectory: join(tempDirectory, 'marathon'), actionDirectory: tools };
const sandbox = await createSandboxLauncher({ jobEnv: env, env, dialer, ...paths });
sandbox.network?.setRules('test', { explicit: ['allowed.test'] });
const results: Record<string, string> = {};
for (const [name, command] of Object.entries(COMMANDS)) {
  const { exitCode, lastLine, output } = await runCommand(
    sandbox,
    { command: `mkdir ${name} && cd ${name} && ${command}`, cwd: workTree, readable: [node24] },
    { signal: new AbortController().signal, timeoutMs: 120_000 },
  );
  results[name] = exitCode === 0 ? lastLine : output;
}
await sandbox.close();
await removeRecursively(root);
console.log(JSON.stringify(results));
