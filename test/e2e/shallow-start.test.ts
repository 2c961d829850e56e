import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import { callShell, reportComplete, scriptLegs } from '../harness/model/index.ts';

e2eTest(
  "sends the first request without the history, and gives the agent's first command all of it",
  { files: { 'a.txt': 'one\n' }, with: { gate: 'off' } },
  async (harness) => {
    harness.runGit('tag', 'v1', harness.maintainer.pushFiles('main', { 'a.txt': 'one\ntwo\n' }, 'Add two'));
    harness.maintainer.pushFiles('main', { 'a.txt': 'one\ntwo\nthree\n' }, 'Add three');
    let historyFetchCount = 0;
    harness.server.git.beforeFetch = async (request) => {
      // Only the history is requested by a client that has no commit.
      if (/have |shallow |deepen /.test(request)) return;
      historyFetchCount++;
      await harness.waitUntil(() => harness.model.requests.length > 0);
    };
    const script = `git describe --tags --abbrev=0; git rev-parse --is-shallow-repository
      git blame --porcelain -L2,2 a.txt | grep ^summary`;
    harness.model.script = scriptLegs([callShell(`{ ${script}; } > history.txt`), reportComplete()]);
    harness.requestTask('/marathon Describe the history');
    await harness.waitUntilIdle();

    expect(historyFetchCount).toBe(1);
    expect(harness.outputs.status).toBe('complete');
    expect(harness.readFile('history.txt')).toBe('v1\nfalse\nsummary Add two\n');
  },
);
