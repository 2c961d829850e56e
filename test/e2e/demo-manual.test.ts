import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { execa } from 'execa';
import { startManualSession } from '../harness/demo/manual/session.ts';
import { gitEnvironment, runGitSync } from '../harness/server/repository.ts';
import { createTempDirectory, waitForFileContent } from '../harness/temp-directory.ts';
import { writeFiles } from '../harness/write-files.ts';

test('a player completes a run on a local repository through files, with a comment and a push', async () => {
  const repository = createTempDirectory({ 'count.txt': '1\n', '.github/workflows/ci.yml': 'not a workflow' });
  for (const args of [['init'], ['add', '-A'], ['commit', '-m', 'Count to one']]) runGitSync(repository, ...args);
  const directory = createTempDirectory();
  const printedLines: string[] = [];
  const { harness, close } = await startManualSession({
    repository,
    task: 'Count to two',
    inputs: { setup: 'test "$(npm config get offline)" = false', gate: 'off', check: 'grep -q 2 count.txt' },
    env: {},
    directory,
    print: (line) => printedLines.push(line),
  });
  try {
    const firstRequest = await waitForFileContent(join(directory, 'model/01-worker-01.md'));
    expect(firstRequest).toMatch(/## System prompt\n\nYou are a Marathon worker.*<task>\nCount to two/s);

    writeFiles(directory, { 'post/1.comment': '/marathon progress', 'model/01-worker-01.answer.json': '{' });
    await harness.waitUntil(() => existsSync(join(directory, 'model/01-worker-01.answer.json.invalid')));
    const clone = join(directory, 'clone');
    runGitSync(clone, 'commit', '--allow-empty', '-m', 'Pushed by the player');
    await execa('git', ['push', '-q', 'origin', 'main'], { cwd: clone, env: gitEnvironment, extendEnv: false });
    const command = "echo 2 > count.txt; echo '## Status: COMPLETE' > .marathon/handoff.md; git log --format=%s";
    writeFiles(directory, { 'model/01-worker-01.answer.sh': command });
    const secondRequest = await waitForFileContent(join(directory, 'model/01-worker-02.md'));
    expect(secondRequest).toMatch(/## Tool result.*Count to one/s);
    expect(secondRequest).not.toContain('## System prompt');

    writeFiles(directory, { 'model/01-worker-02.answer.txt': 'Done.' });
    await harness.waitUntilIdle();
    await waitForFileContent(join(directory, 'post/1.comment.sent'));
    expect(harness.outputs.status).toBe('complete');
    expect(harness.runGit('log', '-1', '--format=%s', 'main')).toBe('Pushed by the player');
    expect(readFileSync(join(directory, 'thread.md'), 'utf8')).toContain('# maintainer\n\n/marathon progress');
    expect(printedLines).toContain('Posted 1.comment.');
  } finally {
    await close();
  }
});
