import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { createGitRunner } from '../../../src/git/runner.ts';
import { findLockfileRules } from '../../../src/sandbox/network/registries.ts';
import { createTempDirectory } from '../../harness/temp-directory.ts';

test("finds the download hosts in a commit's lockfiles, and no other URL", async () => {
  const directory = createTempDirectory({
    'web/package-lock.json':
      '"resolved": "https://user:password@npm.test:8443/a.tgz",\r\n"url": "https://funding.test/a"',
    'yarn.lock': '  resolved "https://yarn.test/a.tgz"\n  resolved "http://localhost:4873/a.tgz"',
    'uv.lock': 'source = { registry = "https://pypi.org/simple" }',
    'requirements-dev.txt': '# See @ https://comment.test\n--extra-index-url https://pip.test/simple',
    'Cargo.lock':
      'source = "registry+https://github.com/rust-lang/crates.io-index"\nsource = "sparse+https://cargo.test/"',
    'gradle/wrapper/gradle-wrapper.properties': 'distributionUrl=https\\://gradle.test/a.zip',
    'README.md': 'resolved "https://readme.test"',
  });
  const script = 'git init -q && git add -A && git write-tree';
  const commit = execFileSync('sh', ['-c', script], { cwd: directory, encoding: 'utf8' }).trim();
  const repository = createGitRunner('git', directory, { PATH: process.env.PATH, GIT_DIR: join(directory, '.git') });
  expect((await findLockfileRules({ repository, commit })).sort()).toEqual(
    'cargo.test files.pythonhosted.org gradle.test npm.test:8443 pip.test pypi.org yarn.test'.split(' '),
  );
});
