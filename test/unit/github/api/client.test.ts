import { generateKeyPairSync } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { createPermissions, createUserActor } from '../../../harness/github/access.ts';
import { createMemoryGitHub } from '../memory-job.ts';

const HOUR_MS = 3_600_000;

function createClientFixture(settings = (_github) => ({})) {
  const environment = createMemoryGitHub();
  environment.github.requestAs('maintainer', 'POST ~/issues', { title: 'A task' });
  const job = environment.newJob(settings(environment.github));
  const issue = { ...environment.repo, issue_number: 1 };
  return {
    ...environment,
    ...job,
    clock: environment.clock,
    read: async (api = job.client.api) => (await api.rest.issues.get(issue)).data.title,
    write: async (api = job.client.api) => (await api.rest.issues.createComment({ ...issue, body: 'Hello' })).data.user,
  };
}

function installApp(github, id = 7) {
  const { publicKey, privateKey } = generateKeyPairSync('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs1', format: 'pem' },
  });
  github.access.app = {
    id,
    slug: 'team-app',
    publicKey,
    permissions: createPermissions('write'),
    tokenLifetimeMs: HOUR_MS,
  };
  return { appId: '7', appPrivateKey: privateKey };
}

test('uses no rate limit to read an unchanged resource again', async () => {
  const { github, client, read } = createClientFixture();
  expect(await read()).toBe('A task');
  expect(await read()).toBe('A task');
  expect(await read(client.noRetryApi)).toBe('A task');
  expect(github.api.countedCallCount).toBe(1);
});

test('returns the new value of a cached resource that has changed', async () => {
  const { github, client, read } = createClientFixture();
  await read();
  github.requestAs('maintainer', 'PATCH ~/issues/1', { title: 'Another' });
  expect(await read()).toBe('Another');
  expect(client.rateLimitState).toMatchObject({ remaining: 998, limit: 1000 });
});

test('retries a read after server errors and lost responses', async () => {
  const { github, read } = createClientFixture();
  github.faults.add({ on: /GET/, kind: 'lost-reply' });
  github.faults.add({ on: /GET/, kind: 'error', times: 2 });
  expect(await read()).toBe('A task');
});

test('fails a read after four attempts', async () => {
  const { github, read } = createClientFixture();
  const outage = github.faults.add({ on: /GET/, kind: 'error', times: 99 });
  await expect(read()).rejects.toMatchObject({ status: 502 });
  expect(outage.hits).toBe(4);
});

test('does not retry a POST whose response was lost', async () => {
  const { github, write } = createClientFixture();
  github.faults.add({ on: /POST/, kind: 'lost-reply' });
  await expect(write()).rejects.toMatchObject({ status: 500 });
  expect(github.threads.comments).toHaveLength(1);
});

test.each(['rate-limit', 'secondary-rate-limit'] as const)('retries a POST after a short %s expires', async (kind) => {
  const { github, clock, write } = createClientFixture();
  const before = clock.now();
  github.faults.add({ on: /POST/, kind, seconds: 45 });
  await write();
  expect(clock.now() - before).toBeGreaterThanOrEqual(45_000);
  expect(github.threads.comments).toHaveLength(1);
});

test('fails without sending requests until a long rate limit expires', async () => {
  const { github, clock, client, read } = createClientFixture();
  github.faults.add({ on: /GET/, kind: 'rate-limit', seconds: 1800 });
  await expect(read()).rejects.toThrow('rate limit is used up until 2027-01-04T00:30');
  await expect(read(client.noRetryApi)).rejects.toMatchObject({ status: 429 });
  expect(github.api.calls).toHaveLength(1);
  clock.advanceClock(HOUR_MS);
  expect(await read()).toBe('A task');
});

const issueExpiringToken = (github) => ({
  githubToken: github.access.issue({ ...createUserActor('maintainer'), expiresAt: github.clock.now() + HOUR_MS }),
});

test('writes as the user of github-token', async () => {
  const { client, write } = createClientFixture(issueExpiringToken);
  const writer = await write();
  expect(writer.login).toBe('maintainer');
  expect(await client.isMarathonAuthor(writer)).toBe(true);
  expect(await client.isMarathonAuthor({ login: 'owner', type: 'User' })).toBe(false);
});

test('keeps the job token available when github-token is set', async () => {
  const { client, write } = createClientFixture(issueExpiringToken);
  expect((await write(client.jobTokenApi)).login).toBe('github-actions[bot]');
});

test('falls back to the job token when github-token expires', async () => {
  const { clock, write, logged } = createClientFixture(issueExpiringToken);
  expect((await write()).login).toBe('maintainer');
  clock.advanceClock(2 * HOUR_MS);
  expect((await write()).login).toBe('github-actions[bot]');
  expect((await write()).login).toBe('github-actions[bot]');
  expect(logged).toEqual([expect.stringContaining('`github-token` has expired')]);
});

test('renews an App token before it expires', async () => {
  const { github, clock, client, write } = createClientFixture(installApp);
  const tokens = new Set();
  for (const elapsedMs of [0, 1000, HOUR_MS - 60_000, 2 * HOUR_MS]) {
    clock.advanceClock(elapsedMs);
    expect((await write()).login).toBe('team-app[bot]');
    tokens.add(await client.getToken());
  }
  expect(tokens.size).toBe(3);
  expect(github.api.calls.filter(({ response }) => response.status === 401)).toEqual([]);
});

test('renews an App token that GitHub rejects', async () => {
  const { github, client, write } = createClientFixture(installApp);
  await write();
  github.access.revoke(await client.getToken());
  expect(await client.isMarathonAuthor(await write())).toBe(true);
  expect(await client.isMarathonAuthor({ login: 'other[bot]', type: 'Bot' })).toBe(false);
});

test('falls back to the job token after reporting a mismatched App id', async () => {
  const { client, write } = createClientFixture((github) => installApp(github, 8));
  await expect(client.getAppToken()).rejects.toThrow('both belong to the same App');
  expect((await write()).login).toBe('github-actions[bot]');
});

test('rejects a malformed App private key', async () => {
  await expect(
    createClientFixture(() => ({ appId: '7', appPrivateKey: 'no key' })).client.getAppToken(),
  ).rejects.toThrow('`.pem` file');
});
