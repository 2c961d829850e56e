// Builds one tiny package for each package manager, as the files that its registry would serve.
import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

/** Response bodies by host and path. */
export type RegistryFiles = Record<string, string | Buffer>;

const ZIP_SCRIPT = 'import sys, zipfile\nwith zipfile.ZipFile("archive", "w") as z: [z.write(f) for f in sys.argv[1:]]';

function createArchive(format: 'tar' | 'zip', files: Record<string, string>) {
  const cwd = mkdtempSync(join(tmpdir(), 'marathon-package-'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), content);
  }
  const [file = '', ...args] = format === 'tar' ? ['tar', '-czf', 'archive'] : ['python3', '-c', ZIP_SCRIPT];
  execFileSync(file, [...args, ...Object.keys(files)], { cwd });
  const archive = readFileSync(join(cwd, 'archive'));
  rmSync(cwd, { recursive: true });
  return archive;
}

export function createNpmPackage(origin: string, name: string, version: string, files: Record<string, string>) {
  const manifest = { name, version };
  const archive = createArchive('tar', { 'package/package.json': JSON.stringify(manifest), ...files });
  const { host } = new URL(origin);
  const path = `/${name}/-/${name}-${version}.tgz`;
  const release = {
    ...manifest,
    dist: { tarball: origin + path, integrity: `sha512-${hash('sha512', archive, 'base64')}` },
  };
  const index = {
    name,
    'dist-tags': { latest: version },
    versions: { [version]: release },
    time: { [version]: '2020-01-01T00:00:00Z' },
  };
  return {
    [`${host}/${name}`]: JSON.stringify(index),
    [`${host}/${name}/${version}`]: JSON.stringify(release),
    [host + path]: archive,
  };
}

/** The wheel has the module `name`, and a command of that name that calls its `main`. */
export function createWheel(name: string, source: string, metadata = '') {
  const info = `${name}-1.0.dist-info`;
  return createArchive('zip', {
    [`${name}.py`]: source,
    [`${info}/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: 1.0\n${metadata}`,
    [`${info}/WHEEL`]: 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
    [`${info}/entry_points.txt`]: `[console_scripts]\n${name} = ${name}:main\n`,
    [`${info}/RECORD`]: '',
  });
}

export function createPythonPackage(indexHost: string, filesOrigin: string, name: string, source: string) {
  const file = `${name}-1.0-py3-none-any.whl`;
  return {
    [`${indexHost}/simple/${name}/`]: `<!DOCTYPE html><a href="${filesOrigin}/${file}">${file}</a>`,
    [`${new URL(filesOrigin).host}/${file}`]: createWheel(name, source),
  };
}

export function createCrate() {
  const manifest = '[package]\nname = "answer"\nversion = "1.0.0"\n';
  const crate = createArchive('tar', { 'answer-1.0.0/Cargo.toml': manifest, 'answer-1.0.0/src/lib.rs': '' });
  const release = {
    name: 'answer',
    vers: '1.0.0',
    deps: [],
    features: {},
    yanked: false,
    cksum: hash('sha256', crate),
  };
  return {
    'index.crates.io/config.json': JSON.stringify({ dl: 'https://static.crates.io/crates' }),
    'index.crates.io/an/sw/answer': JSON.stringify(release),
    'static.crates.io/crates/answer/1.0.0/download': crate,
  };
}

export function createGoModule() {
  const [prefix, manifest] = ['proxy.golang.org/example.com/answer/@v/v1.0.0', 'module example.com/answer\n'];
  return {
    [`${prefix}.info`]: JSON.stringify({ Version: 'v1.0.0' }),
    [`${prefix}.mod`]: manifest,
    [`${prefix}.zip`]: createArchive('zip', { 'example.com/answer@v1.0.0/go.mod': manifest }),
  };
}

export const serveFiles =
  (files: RegistryFiles): RequestListener =>
  ({ headers, url = '' }, response) => {
    const { host, pathname } = new URL(url, `http://${headers.host}`);
    const body = files[host + pathname];
    const type = pathname.endsWith('/') ? 'text/html' : 'application/json';
    response.writeHead(body === undefined ? 404 : 200, {
      'content-type': type,
      'content-length': Buffer.byteLength(body ?? ''),
    });
    response.end(body);
  };
