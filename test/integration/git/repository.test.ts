import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { formatCommitMessage, toConventionalSubject } from '../../../src/git/commit-message.ts';
import { openRepository } from '../../../src/git/repository.ts';
import { EMPTY_TREE } from '../../../src/git/trees.ts';
import { createGlobMatcher } from '../../../src/workspace/filter/paths.ts';
import { createManagedFixture, createShellFixture, readOptionalFile } from '../../harness/workspace-fixture.ts';
import { writeFiles } from '../../harness/write-files.ts';

const identity = { name: 'Bot', email: 'bot@example.com' };

test("ignores the user's git config and GIT_CONFIG_* variables", async () => {
  const { rootDirectory, environment } = createShellFixture();
  const variables = {
    GIT_CONFIG_GLOBAL: join(rootDirectory, 'home/.gitconfig'),
    GIT_CONFIG_PARAMETERS: "'user.name=Other'",
  };
  const repository = await openRepository({
    gitDir: join(rootDirectory, 'git'),
    environment: { ...environment, ...variables },
  });
  const config = await repository.git(['config', '--list']);
  expect(config).toContain('core.bare=true');
  expect(config).not.toMatch(/user\.name|protocol/);
});

test('sends a token only with the call and URL that it is given for', async () => {
  const requests = [];
  const proxy = createServer((request, response) => {
    requests.push({ url: request.url?.split('/info')[0], authorization: request.headers.authorization });
    response.writeHead(404).end();
  }).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  const { rootDirectory, environment, runShell } = createShellFixture();
  const address = `http://127.0.0.1:${proxy.address().port}`;
  const repository = await openRepository({
    gitDir: join(rootDirectory, 'git'),
    environment: { ...environment, http_proxy: address },
  });
  const auth = { url: `${address}/ours`, token: 'made-up-token' };

  await repository.tryGit(['ls-remote', auth.url], { auth });
  await repository.tryGit(['ls-remote', auth.url]);
  await repository.tryGit(['ls-remote', `${address}/theirs`], { auth });
  proxy.close();

  const header = btoa('x-access-token:made-up-token');
  expect(requests).toEqual([
    { url: auth.url, authorization: `Basic ${header}` },
    { url: auth.url, authorization: undefined },
    { url: `${address}/theirs`, authorization: undefined },
  ]);
  expect(runShell(rootDirectory, `grep -rl -e made-up-token -e ${header} . || true`)).toBe('');
});

const openWithIsolatedPath = (rootDirectory: string) =>
  openRepository({ gitDir: join(rootDirectory, 'git'), environment: { PATH: join(rootDirectory, 'bin') } });

test('reports that git is not on PATH', async () => {
  const { rootDirectory } = createShellFixture();
  await expect(openWithIsolatedPath(rootDirectory)).rejects.toThrow('`git`, which is not on PATH');
});

test('reports a git version below the minimum', async () => {
  const { rootDirectory, runShell } = createShellFixture();
  writeFiles(rootDirectory, { 'bin/git': '#!/bin/sh\necho git version 2.25.1\n' });
  runShell(rootDirectory, 'chmod +x bin/git');
  await expect(openWithIsolatedPath(rootDirectory)).rejects.toThrow(
    'needs git 2.34 or later, and found git version 2.25.1',
  );
});

test('signs commits with a key that has CRLF line endings and no final newline', async () => {
  const { rootDirectory, environment, runShell } = createShellFixture();
  runShell(rootDirectory, `ssh-keygen -q -t ed25519 -N '' -f key; echo "${identity.email} $(cat key.pub)" > signers`);
  const signingKey = readOptionalFile(rootDirectory, 'key').trim().replaceAll('\n', '\r\n');
  const repository = await openRepository({ gitDir: join(rootDirectory, 'git'), environment, identity, signingKey });
  const commit = await repository.commit({ tree: EMPTY_TREE, parents: [], message: 'Start' });
  expect(
    runShell(rootDirectory, `git -C git -c gpg.ssh.allowedSignersFile="$PWD/signers" verify-commit ${commit} 2>&1`),
  ).toContain('Good');
});

test('exports the requested paths of a commit without symlinks', async () => {
  const files = { '.claude/skills/a.md': 'skill', '.mcp.json': '{}', 'other.txt': '' };
  const { repository, startCommit, rootDirectory } = await createManagedFixture(files, 'ln -s /etc .claude/link');
  const outputDirectory = join(rootDirectory, 'out');
  expect(await repository.exportPaths(startCommit, ['.claude', '.mcp.json', 'missing'], outputDirectory)).toEqual(
    Object.keys(files).slice(0, 2),
  );
  expect(readdirSync(join(outputDirectory, '.claude'))).toEqual(['skills']);
  expect(readOptionalFile(outputDirectory, '.claude/skills/a.md')).toBe('skill');
});

test.each([
  ['Fixes #12', 'Fixes issue #12'],
  ['fix: #12 crashed', 'fix: issue #12 crashed'],
  ['Done\n\nCLOSES acme/app#3, resolved GH-4', 'Done\n\nCLOSES issue acme/app#3, resolved issue GH-4'],
  ['Close https://github.com/a/b/issues/5', 'Close issue https://github.com/a/b/issues/5'],
  ['Ask @someone, not a@b.c', 'Ask @\u2060someone, not a@b.c'],
  ['Tidy [skip ci]', 'Tidy (skip ci)'],
  ['\r\n \0', 'Update files'],
])('neutralizes GitHub keywords and mentions in the commit message %j', (message, expected) => {
  expect(formatCommitMessage(message, identity, {})).toBe(`${expected}\n`);
});

test.each([
  ['Add a parser.', 'feat: add a parser'],
  ['Fix the API', 'fix: fix the API'],
  ['feat(db)!: drop a column', 'feat(db)!: drop a column'],
  ['Note: it works', 'chore: note: it works'],
  ['parser: accept tabs', 'chore: parser: accept tabs'],
])('converts %j to a conventional commit subject', (subject, expected) => {
  expect(toConventionalSubject(subject)).toBe(expected);
});

test('formats a commit message idempotently, with one sign-off', async () => {
  const fragments = ['Fixes', ' ', '#1', '@a', '\n', '\r\n', ':', 'feat', '.', 'Co-authored-by: x', '[skip ci]', 'É'];
  const formatWithSignOff = (text: string) =>
    formatCommitMessage(text, identity, { conventional: true, signOff: true });
  await fc.assert(
    fc.property(fc.array(fc.constantFrom(...fragments)), (parts) => {
      const message = formatWithSignOff(parts.join(''));
      expect(formatWithSignOff(message)).toBe(message);
      expect(message.match(/^Signed-off-by: Bot <bot@example.com>$/gm)).toHaveLength(1);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test.each([
  [['test/**'], ['test/a', 'test/x/b'], ['src/test/a', 'tests/a']],
  [['test'], ['test', 'test/a', 'src/test/a'], ['tests/a']],
  [
    ['./docs/', '/LICENSE'],
    ['docs/a.md', 'LICENSE'],
    ['x/docs/a.md', 'x/LICENSE'],
  ],
  [['**/*.{test,spec}.ts'], ['a.test.ts', 'x/.y/b.spec.ts'], ['a.ts', 'aXtest.ts']],
  [
    ['src\\gen\\*.js', 'v[0-9]?'],
    ['src/gen/a.js', 'v1x'],
    ['src/gen/x/a.js', 'vxx'],
  ],
  [['app/[id]/page.tsx', 'a[z-a](b'], ['app/[id]/page.tsx', 'a[z-a](b'], ['app/x/page.tsx']],
  [['test/', '!test/new/'], ['test/a'], ['test/new/a']],
])('matches paths against the globs %j', (globs, matchingPaths, otherPaths) => {
  expect([...matchingPaths, ...otherPaths].filter(createGlobMatcher(globs))).toEqual(matchingPaths);
});
