import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { cliTest, waitUntil } from '../../harness/cli-harness.ts';
import { callShell, callWriteFile, KEYS, reportComplete, scriptLegs } from '../../harness/model/index.ts';
import { writeFiles } from '../../harness/write-files.ts';

cliTest(
  'a detached run can be watched and followed, and sends a notification at its end',
  {
    files: { 'notes.txt': `heron ${KEYS.anthropic}\n` },
    model: scriptLegs([callShell('cat notes.txt'), callWriteFile('a.txt', 'a\n'), reportComplete()]),
  },
  async (harness) => {
    const notificationPath = join(harness.root, 'notification');
    writeFiles(harness.bin, {
      'notify-send': `#!/bin/sh\necho "$@" > "$0.tmp" && mv "$0.tmp" '${notificationPath}'\n`,
    });
    chmodSync(join(harness.bin, 'notify-send'), 0o755);
    await harness.marathon(['--gate', 'off', '--detach', 'Add the file']);
    const [watched, followed] = await Promise.all([
      harness.marathon(['watch']),
      harness.marathon(['logs', '1', '--follow']),
    ]);

    expect(watched).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('Complete') });
    expect(followed.stdout).toMatch(
      /Marathon: [\s\S]*Tool: Bash cat notes\.txt\n.*Output: heron \[redacted\][\s\S]*Ended: /,
    );
    expect(followed.stdout).not.toContain(KEYS.anthropic);
    const { lastReply } = JSON.parse(harness.read('.marathon/leg-1-result.json'));
    expect(followed.stdout).toContain(`Agent: ${lastReply}`);
    expect(await harness.marathon(['logs', '10'])).toMatchObject({ exitCode: 2 });
    await waitUntil(() => existsSync(notificationPath));
    expect(readFileSync(notificationPath, 'utf8')).toMatch(/Marathon: Add the file .*Complete/);
  },
);

cliTest("a failing CLI's own explanation is shown", { clis: [] }, async (harness) => {
  writeFiles(harness.bin, { claude: '#!/bin/sh\necho "Your organization has disabled this tool."\nexit 1\n' });
  chmodSync(join(harness.bin, 'claude'), 0o755);
  const { exitCode, stdout } = await harness.marathon(['--gate', 'off', 'Add the file']);
  expect({ exitCode, stdout }).toMatchObject({
    exitCode: 3,
    stdout: expect.stringMatching(/Blocked[\s\S]*Your organization has disabled this tool/),
  });
});

cliTest(
  "agents get the user's skills, subagents and allowed web tools",
  { model: scriptLegs([callWriteFile('a.txt', 'a\n'), reportComplete()]) },
  async (harness) => {
    writeFiles(harness.home, {
      '.claude/skills/heron/SKILL.md': '---\nname: heron\ndescription: Counts herons\n---\nCount.\n',
      '.claude/agents/egret.md': '---\nname: egret\ndescription: Finds egrets\n---\nFind.\n',
      '.claude/settings.json': '{ "permissions": { "allow": ["WebFetch(domain:example.com)"] } }',
    });
    await harness.marathon(['--gate', 'off', 'Add the file']);
    const { raw } = await harness.model.waitForRequest(({ leg }) => leg === 1);
    for (const expected of ['Counts herons', 'Finds egrets', '"name":"WebFetch"']) expect(raw).toContain(expected);
    expect(raw).not.toContain('"name":"WebSearch"');
  },
);
