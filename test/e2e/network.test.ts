// The hosts are addresses reserved for documentation, and the runner's proxy, which the test starts, answers for them.
import { createServer } from 'node:http';
import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import { listenOnLoopback } from '../harness/fake-network.ts';
import { callShell, reportBlocked, reportComplete, scriptLegs } from '../harness/model/index.ts';

const [SETUP_HOST, CHECK_HOST, CONFIGURED_HOST, OTHER_HOST] = [1, 2, 3, 4].map((index) => `198.51.100.${index}`);
const runnerProxy = createServer(({ headers }, response) => response.end(`Hello from ${headers.host}\n`));
const env = { http_proxy: `http://127.0.0.1:${await listenOnLoopback(runnerProxy)}`, no_proxy: '127.0.0.1,localhost' };

e2eTest(
  'allows learned and configured hosts, and a denied one after `/marathon allow`',
  {
    env,
    with: {
      gate: 'off',
      setup: `curl -sf http://${SETUP_HOST}`,
      check: `curl -sf http://${CHECK_HOST} && test -f done`,
      network: CONFIGURED_HOST,
    },
    model: scriptLegs(
      [
        callShell(`curl -s http://{${SETUP_HOST},${CHECK_HOST},${CONFIGURED_HOST},${OTHER_HOST}}`),
        reportBlocked('I need another host.'),
      ],
      [callShell(`curl -sf http://{${CHECK_HOST},${OTHER_HOST}} > done`), reportComplete()],
    ),
  },
  async (harness) => {
    harness.requestTask('/marathon Download the data');
    await harness.waitUntilIdle();
    const { toolResults, raw } = harness.model.requests.at(-1);
    expect(toolResults[0].match(/(?<=Hello from )\S+/g)).toEqual([SETUP_HOST, CHECK_HOST, CONFIGURED_HOST]);
    expect(raw).toContain('Do not look for a way around it');
    expect(harness.outputs.status).toBe('blocked');
    expect(harness.getBoard()).toContain(`/marathon allow ${OTHER_HOST}`);

    harness.maintainer.postComment(harness.getPullRequest().number, `/marathon allow ${OTHER_HOST}`);
    await harness.waitUntilIdle();
    expect(harness.outputs.status).toBe('complete');
    expect(harness.readFile('done')).toBe(`Hello from ${CHECK_HOST}\nHello from ${OTHER_HOST}\n`);
    expect(harness.getBoard()).not.toContain('filter denied');
  },
);

e2eTest(
  "shares the runner's network with `network: open`",
  {
    env,
    with: { gate: 'off', network: 'open' },
    model: scriptLegs([callShell(`curl -sf http://${OTHER_HOST} > done`), reportComplete()]),
  },
  async (harness) => {
    harness.requestTask('/marathon Download the data');
    await harness.waitUntilIdle();
    expect(harness.readFile('done')).toBe(`Hello from ${OTHER_HOST}\n`);
  },
);
