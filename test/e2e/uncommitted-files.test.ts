import { execFileSync } from 'node:child_process';
import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import { callShell, reportComplete, scriptLegs, writeHandoff } from '../harness/model/index.ts';

e2eTest(
  'names an ignored source file and a stash to the next worker and the user, and keeps both',
  {
    files: { '.gitignore': 'lib/\n', 'a.txt': 'one\n' },
    with: { gate: 'off', setup: 'echo {} > package-lock.json', check: 'git describe --tags && test -f b.txt' },
  },
  async (harness) => {
    harness.runGit('tag', 'v1.0.0', 'main');
    harness.model.script = scriptLegs(
      [
        callShell(`git add package-lock.json; git commit -qm Lock; echo experiment > a.txt; git stash -q
          mkdir -p src/lib; echo total > src/lib/total.js`),
        writeHandoff(),
      ],
      [callShell('cat .marathon/uncommitted/*.patch | grep -c ^diff > b.txt'), reportComplete()],
    );
    harness.requestTask('/marathon Add the total');
    await harness.waitUntilIdle();

    expect(harness.outputs.status).toBe('complete');
    expect(harness.listFiles()).toContain('package-lock.json');
    expect(harness.readFile('a.txt')).toBe('one\n');
    expect(harness.readFile('b.txt')).toBe('2\n');
    expect(harness.model.requests.at(-1).firstMessage).toMatch(
      /src\/lib\/total\.js: git ignores it.*\n- a\.txt: left in stash/,
    );
    const description = harness.getPullRequest().body;
    expect(description).toContain('`src/lib/total.js`: git ignores it');
    const commands = description.match(/^git fetch .*\ngit show .*/m)[0];
    const script = `git clone -q --no-local remote.git theirs; cd theirs; ${commands}; cat src/lib/total.js`;
    const env = { PATH: process.env.PATH, HOME: harness.directory };
    expect(execFileSync('sh', ['-ec', script], { cwd: harness.directory, env, encoding: 'utf8', stdio: 'pipe' })).toBe(
      'total\n',
    );
  },
);
