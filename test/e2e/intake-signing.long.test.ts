import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { execa } from 'execa';
import { e2eTest } from '../harness/e2e-test.ts';
import { callShell, callWriteFile, reportComplete, scriptLegs } from '../harness/model/index.ts';

const EMAIL = 'release@example.com';

e2eTest(
  'satisfies signature and conventional commit rules in the initial, agent and Marathon commits',
  {
    with: { gate: 'off', 'signing-key': '${{ secrets.SIGNING_KEY }}' },
    edit: (job) => Object.assign(job, { env: { GIT_COMMITTER_EMAIL: EMAIL } }),
    model: scriptLegs([
      callShell('echo a > a.txt && git add -A && git commit -qm "Add a"'),
      callWriteFile('b.txt', 'b'),
      reportComplete('Add two files\nBoth.'),
    ]),
  },
  async (harness) => {
    const [keyPath, allowedSignersPath] = ['key', 'signers'].map((name) => join(harness.directory, name));
    await execa('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-C', '', '-f', keyPath]);
    writeFileSync(allowedSignersPath, `${EMAIL} ${readFileSync(`${keyPath}.pub`)}`);
    harness.github.secrets.SIGNING_KEY = readFileSync(keyPath, 'utf8');
    const parameters = { operator: 'regex', pattern: '^(feat|fix|chore): ' };
    harness.github.rules.push(
      { branches: /^marathon/, type: 'required_signatures' },
      { branches: /^marathon/, type: 'commit_message_pattern', parameters },
    );
    harness.requestTask('/marathon Add two files');
    await harness.waitUntilIdle();

    expect(harness.outputs.status).toBe('complete');
    expect(harness.getPullRequest().title).toBe('feat: add two files');
    expect(harness.getCommitMessages()).toEqual(Array(3).fill(expect.stringMatching(parameters.pattern)));
    const commits = harness.runGit('rev-list', 'main..marathon/1').split('\n');
    expect(() =>
      harness.runGit('-c', `gpg.ssh.allowedSignersFile=${allowedSignersPath}`, 'verify-commit', ...commits),
    ).not.toThrow();
  },
);
