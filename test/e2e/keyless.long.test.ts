import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { cliTest, readFilesRecursively } from '../harness/cli-harness.ts';
import { e2eTest } from '../harness/e2e-test.ts';
import { CLOUD_SECRET, NO_METADATA_ENV, startCloudServer } from '../harness/model/clouds.ts';
import { callShell, callWriteFile, reportComplete, scriptLegs } from '../harness/model/index.ts';

async function withCloudServer(modelUrl, directory, testBody) {
  const cloudServer = await startCloudServer(modelUrl, directory);
  try {
    await testBody(cloudServer);
  } finally {
    cloudServer.close();
  }
}

const jobEnv: Record<string, string> = { ...NO_METADATA_ENV };

e2eTest(
  'a run on Vertex renews its token in mid-leg, and its agent sees no credential',
  {
    env: jobEnv,
    with: { provider: 'vertex', gate: 'off', 'anthropic-api-key': '' },
    edit(job) {
      const loginScript = `printf %s "$LOGIN_TOKEN" > gha-creds-1.json
        echo "GOOGLE_APPLICATION_CREDENTIALS=$PWD/gha-creds-1.json" >> "$GITHUB_ENV"`;
      job.steps.unshift({ if: 'inputs.run', uses: 'actions/checkout@v7' }, { if: 'inputs.run', run: loginScript });
    },
  },
  (harness) =>
    withCloudServer(harness.model.url, harness.directory, async (cloudServer) => {
      const { GOOGLE_APPLICATION_CREDENTIALS: credentialPath, ...vertexEnv } = cloudServer.envByCloud.vertex;
      Object.assign(jobEnv, vertexEnv, { LOGIN_TOKEN: readFileSync(credentialPath, 'utf8') });
      const expireAndInspect = () => {
        cloudServer.expireTokens();
        return callShell('env; cat gha-creds-1.json');
      };
      harness.model.script = scriptLegs([expireAndInspect, callWriteFile('a.txt', 'a'), reportComplete()]);
      harness.requestTask('/marathon Do it');
      await harness.waitUntilIdle();

      expect(harness.outputs.status).toBe('complete');
      expect(cloudServer.issuedTokens).toHaveLength(2);
      const agentInput = harness.model.requests.at(-1).raw;
      expect(agentInput).toContain('CLAUDE_CODE_USE_VERTEX=1');
      expect(agentInput).not.toMatch(/external_account|cloud-access-token/);
      expect(harness.runGit('diff', '--name-only', 'main...marathon/1')).toBe('a.txt');
    }),
);

const bedrockEnv: Record<string, string> = { ...NO_METADATA_ENV };

e2eTest(
  'a run on Bedrock hands over to a fresh job before its AWS session expires',
  { env: bedrockEnv, with: { provider: 'bedrock', gate: 'off', 'anthropic-api-key': '' } },
  (harness) =>
    withCloudServer(harness.model.url, harness.directory, async (cloudServer) => {
      Object.assign(bedrockEnv, {
        ANTHROPIC_BEDROCK_BASE_URL: cloudServer.envByCloud.bedrock.ANTHROPIC_BEDROCK_BASE_URL,
        AWS_REGION: 'us-west-2',
        AWS_ACCESS_KEY_ID: 'MADEUPKEY',
        AWS_SECRET_ACCESS_KEY: CLOUD_SECRET,
        AWS_SESSION_TOKEN: 'initial-session-token',
      });
      const approachExpiry = () => {
        harness.advanceClock(50 * 60_000);
        return callWriteFile('half', 'first half');
      };
      harness.model.script = scriptLegs(
        [approachExpiry, ...Array(20).fill(callShell('sleep 1'))],
        [callShell('cp half rest'), reportComplete()],
      );
      harness.requestTask('/marathon Write both halves');
      await harness.waitUntilIdle();

      expect(harness.outputs.status).toBe('complete');
      expect(harness.readFile('rest')).toBe('first half');
      const [firstJob, secondJob] = harness.readJournal().filter(({ type }) => type === 'job-started');
      const sessionEnd = harness.relayJobs[0].startedAt + 60 * 60_000;
      expect(firstJob.deadline).toBeLessThan(sessionEnd);
      expect(secondJob.at).toBeLessThan(firstJob.deadline);
      expect(secondJob.deadline).toBeGreaterThan(sessionEnd);
    }),
);

const deniedEnv: Record<string, string> = {
  ...NO_METADATA_ENV,
  AWS_REGION: 'us-west-2',
  AWS_BEARER_TOKEN_BEDROCK: CLOUD_SECRET,
};

e2eTest(
  'a model that is not enabled on Bedrock is reported on the thread with its fix, and costs nothing',
  { env: deniedEnv, with: { provider: 'bedrock', model: 'opus', gate: 'off', 'anthropic-api-key': '' } },
  async (harness) => {
    await using bedrock = createServer((_, response) =>
      response
        .writeHead(404, { 'x-amzn-errortype': 'ResourceNotFoundException' })
        .end(JSON.stringify({ message: 'Model use case details have not been submitted for this account.' })),
    );
    await once(bedrock.listen(0, '127.0.0.1'), 'listening');
    deniedEnv.ANTHROPIC_BEDROCK_BASE_URL = `http://127.0.0.1:${bedrock.address().port}`;
    harness.requestTask('/marathon Do it');
    await harness.waitUntilIdle({ mayFail: true });

    expect({ status: harness.outputs.status, usd: Number(harness.outputs['cost-usd']) }).toEqual({
      status: 'blocked',
      usd: 0,
    });
    expect(harness.getComments().at(-1).body).toContain('use case form');
  },
);

cliTest(
  'the command meters Bedrock with the profile of the environment, and stores no renewed token',
  { env: NO_METADATA_ENV },
  (harness) =>
    withCloudServer(harness.model.url, harness.root, async (cloudServer) => {
      const expireAndInspect = () => {
        cloudServer.expireTokens();
        return callShell('env');
      };
      // The token is assembled by a command, because the proxy would redact it from a response.
      const printToken = callShell('echo saw cloud-access-$(echo token)-2 | tee token.txt');
      harness.model.script = scriptLegs([expireAndInspect, printToken, reportComplete()]);
      const env = { ...cloudServer.envByCloud.bedrock, CLAUDE_CODE_USE_BEDROCK: '1' };
      const check = 'cat token.txt 2>/dev/null; true';
      const { exitCode, all } = await harness.marathon(['--gate', 'off', '--check', check, 'Do it'], { env });
      expect({ exitCode, all }).toMatchObject({ exitCode: 0, all: expect.not.stringContaining(CLOUD_SECRET) });
      expect(harness.model.requests.at(-1).raw).not.toMatch(/AWS_(?:CONFIG_FILE|PROFILE)=/);
      expect((await harness.marathon(['usage'])).stdout).toContain('claude-');
      const storedText = Object.values(readFilesRecursively(join(harness.home, '.local/state'))).join('\n');
      expect(storedText).toContain('saw [redacted]');
      expect(storedText).not.toContain('saw cloud-access-token');
    }),
);

cliTest('doctor names the fix for a missing Azure login', { env: NO_METADATA_ENV }, async (harness) => {
  const env = { CLAUDE_CODE_USE_FOUNDRY: '1', ANTHROPIC_FOUNDRY_BASE_URL: harness.model.url };
  expect(await harness.marathon(['doctor'], { env })).toMatchObject({
    exitCode: 1,
    stdout: expect.stringMatching(
      /Microsoft Foundry, cannot log in\n.*EnvironmentCredential is unavailable.*`az login`/,
    ),
  });
});
