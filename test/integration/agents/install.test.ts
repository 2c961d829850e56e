import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { afterEach, expect, test } from '@jest/globals';
import { AGENT_CLIS } from '../../../src/agents/clis.ts';
import { createExecutableResolver } from '../../../src/agents/install.ts';
import { inferProvider, MODEL_ALIASES, MODEL_PROFILES } from '../../../src/models/catalog.ts';
import { createTempDirectory } from '../../harness/agent-harness.ts';
import { getInstalledExecutable, projectRoot } from '../../harness/build.ts';
import { writeFiles } from '../../harness/write-files.ts';

const { package: name, version } = AGENT_CLIS.anthropic;
const nativePackage = `${name}-${process.platform}-${process.arch}`;

let closeRegistry = () => {};
afterEach(() => closeRegistry());

/** Starts a private npm registry with a stub Claude Code package. `behaviors` has one entry per install attempt. */
async function startRegistry(...behaviors: Array<'serve' | 'stall' | 'refuse'>) {
  const root = createTempDirectory();
  const manifests: Record<string, object> = {
    [name]: { name, version, optionalDependencies: { [nativePackage]: version }, scripts: { postinstall: 'exit 1' } },
    [nativePackage]: { name: nativePackage, version },
  };
  const createTarball = (packageName: string) => {
    const files = { 'package.json': manifests[packageName] ?? {}, claude: '#!/bin/sh\necho installed\n' };
    writeFiles(join(root, packageName, 'package'), files);
    return execFileSync('tar', ['cz', 'package'], { cwd: join(root, packageName) });
  };
  const tarballs = { [name]: createTarball(name), [nativePackage]: createTarball(nativePackage) };
  const installs: string[] = [];
  const registry = createServer(({ url = '', headers }, response) => {
    const [, requestedPackage = '', isTarball] = /^\/(.*?)(\.tgz)?$/.exec(decodeURIComponent(url)) ?? [];
    if (requestedPackage === name && !isTarball) installs.push(behaviors[installs.length] ?? 'refuse');
    const bytes = tarballs[requestedPackage];
    if (installs.at(-1) === 'stall') return;
    if (installs.at(-1) === 'refuse' || !bytes) return response.writeHead(403).end();
    if (isTarball) return response.end(bytes);
    const shasum = createHash('sha1').update(bytes).digest('hex');
    const dist = { tarball: `http://${headers.host}/${requestedPackage}.tgz`, shasum };
    response.end(
      JSON.stringify({ name: requestedPackage, versions: { [version]: { ...manifests[requestedPackage], dist } } }),
    );
  });
  await once(registry.listen(0, '127.0.0.1'), 'listening');
  closeRegistry = () => registry.close().closeAllConnections();
  const npmrc = `registry=http://127.0.0.1:${(registry.address() as AddressInfo).port}/\nupdate-notifier=false\n`;
  const environment = { PATH: process.env.PATH, HOME: writeFiles(join(root, 'home'), { '.npmrc': npmrc }) };
  return { installs, options: { installDirectory: join(root, 'tools'), environment, settings: {}, retryDelayMs: 0 } };
}

test('the pinned CLI versions equal the devDependencies', () => {
  const { devDependencies } = JSON.parse(readFileSync(join(projectRoot, 'package.json'), 'utf8'));
  for (const pin of Object.values(AGENT_CLIS)) expect(devDependencies[pin.package]).toBe(pin.version);
});

test("Codex's bundled model list agrees with the model catalog", () => {
  const options = {
    env: { PATH: process.env.PATH, HOME: createTempDirectory() },
    maxBuffer: 1e8,
    stdio: 'pipe',
  } as const;
  const listing = execFileSync(getInstalledExecutable('codex'), ['debug', 'models', '--bundled'], options);
  const bundledModels = JSON.parse(String(listing)).models.map(({ slug }: { slug: string }) => slug);
  const catalogModels = [...Object.values(MODEL_ALIASES), ...Object.values(MODEL_PROFILES).flat()];
  const outdatedModels = JSON.parse(String(listing)).models.filter(
    ({ description, upgrade }) => upgrade || /previous|legacy/i.test(description),
  );
  expect(outdatedModels).not.toHaveLength(0);
  expect(outdatedModels.filter(({ slug }) => catalogModels.includes(slug))).toEqual([]);
  expect(bundledModels).not.toHaveLength(0);
  expect(bundledModels).toEqual(
    expect.arrayContaining(catalogModels.filter((model) => inferProvider(model) === 'openai')),
  );
  expect(bundledModels.filter((model: string) => inferProvider(model) !== 'openai')).toEqual([]);
});

test('a failed install is attempted again by the next call', async () => {
  const { options } = await startRegistry('refuse', 'refuse', 'serve');
  const getExecutable = createExecutableResolver(options);
  await expect(getExecutable('anthropic')).rejects.toMatchObject({ name: 'Error' });
  expect(await getExecutable('anthropic')).toMatch(/claude$/);
});

test('a CLI is installed once from the configured npm registry after a failed attempt', async () => {
  const { installs, options } = await startRegistry('refuse', 'serve');
  const getExecutable = createExecutableResolver(options);
  const [executable, concurrentResult] = await Promise.all([getExecutable('anthropic'), getExecutable('anthropic')]);

  expect(String(execFileSync(executable))).toBe('installed\n');
  expect(concurrentResult).toBe(executable);
  expect(await createExecutableResolver(options)('anthropic')).toBe(executable);
  expect(installs).toEqual(['refuse', 'serve']);
});

test('an install that times out twice fails with an error that names `claude-path`', async () => {
  const { options } = await startRegistry('stall', 'stall');
  await expect(createExecutableResolver({ ...options, timeoutMs: 1000 })('anthropic')).rejects.toThrow(
    /could not install @anthropic-ai\/claude-code@.* in 2 attempts.*`claude-path`.*not finished after 1 seconds/s,
  );
  expect(readdirSync(options.installDirectory)).toEqual([]);
});

test('a configured executable path is used unchanged', async () => {
  const settings = { claudePath: getInstalledExecutable('claude'), codexPath: './missing/codex' };
  const getExecutable = createExecutableResolver({
    installDirectory: createTempDirectory(),
    environment: {},
    settings,
  });
  expect(await getExecutable('anthropic')).toBe(settings.claudePath);
});

test('a configured executable path that does not exist is rejected', async () => {
  const settings = { codexPath: './missing/codex' };
  const getExecutable = createExecutableResolver({
    installDirectory: createTempDirectory(),
    environment: {},
    settings,
  });
  await expect(getExecutable('openai')).rejects.toThrow('`codex-path` names ./missing/codex, which does not exist.');
});
