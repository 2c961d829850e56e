import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import { callWriteFile, reportComplete, scriptLegs, writeHandoff } from '../harness/model/index.ts';

const buildCiWorkflow = (trigger: string) => `
name: CI
on: ${trigger}
jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - run: test -f style || { echo "style is missing, says the linter"; exit 1; }
`;

e2eTest(
  'fixes failed CI before completing, across two expirations of the App token',
  {
    workflows: { 'ci.yml': buildCiWorkflow('pull_request') },
    with: { gate: 'off', 'app-id': '4242', 'app-private-key': '${{ secrets.APP_PRIVATE_KEY }}' },
  },
  async (harness) => {
    harness.installApp();
    const respondAfterTokenExpiry = (response: ReturnType<typeof callWriteFile>) => () => {
      harness.advanceClock(61 * 60_000);
      return response;
    };
    harness.model.script = scriptLegs(
      [respondAfterTokenExpiry(callWriteFile('a', '1')), writeHandoff()],
      [callWriteFile('b', '2'), reportComplete()],
      [respondAfterTokenExpiry(callWriteFile('style', 'fine')), reportComplete()],
    );
    harness.requestTask('/marathon Write a and b');
    await harness.waitUntilIdle();

    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '3' });
    expect(harness.model.requests.at(-1)?.firstMessage).toContain('style is missing, says the linter');
    expect(harness.getBoard()).toMatch(/✅ CI/);
    const { pushes } = harness.server.git;
    expect(new Set(pushes.map(({ login }) => login))).toEqual(new Set(['team-app[bot]']));
    // One push for the empty initial commit, then one per round rather than one per leg.
    expect(pushes.filter(({ updates }) => updates.some(({ ref }) => ref.startsWith('refs/heads/')))).toHaveLength(3);
    const tokenRequests = harness.github.api.calls.filter(({ route, actor }) => /access_tokens/.test(route) && actor);
    expect(tokenRequests.length).toBeGreaterThanOrEqual(4);
  },
);

e2eTest(
  'reports that CI did not run after falling back from an expired `github-token` to the job token',
  {
    workflows: { 'ci.yml': buildCiWorkflow('push') },
    with: { gate: 'off', 'github-token': '${{ secrets.TOKEN }}', 'ci-minutes': 0.2 },
  },
  async (harness) => {
    const token = harness.issueToken('owner');
    harness.github.secrets.TOKEN = token;
    const revokeTokenAndWrite = () => {
      harness.github.access.revoke(token);
      return callWriteFile('style', 'fine');
    };
    harness.model.script = scriptLegs([revokeTokenAndWrite, reportComplete()]);
    harness.requestTask('/marathon Add the style');
    await harness.waitUntilIdle();

    expect(harness.outputs.status).toBe('complete');
    expect(harness.readFile('style')).toBe('fine');
    expect(harness.server.git.pushes.at(-1)?.login).toBe('github-actions[bot]');
    expect(harness.getComments().filter(({ body }) => body.includes('key=board'))).toHaveLength(1);
    expect(harness.getBoard()).toContain('CI did not run');
    expect(harness.getBoard()).not.toMatch(/✅ CI/);
  },
);
