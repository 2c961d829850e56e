import { afterEach, expect, test } from '@jest/globals';
import { detectCloudEndpoint } from '../../../src/agents/claude/cloud-modes.ts';
import { systemClock } from '../../../src/system/clock.ts';
import { createAgentHarness, createTempDirectory } from '../../harness/agent-harness.ts';
import { CLOUD_SECRET, NO_METADATA_ENV, startCloudServer } from '../../harness/model/clouds.ts';
import { callShell, replyText, scriptTurns } from '../../harness/model/index.ts';

Object.assign(process.env, NO_METADATA_ENV);

let cloudServer: Awaited<ReturnType<typeof startCloudServer>>;
afterEach(() => cloudServer?.close());

async function createCloudHarness(cloud, script, settings = {}) {
  const credentials = [];
  const harness = await createAgentHarness(script, {
    settings,
    env: NO_METADATA_ENV,
    credentials: () => ({ anthropic: credentials }),
  });
  cloudServer = await startCloudServer(harness.model.url, createTempDirectory());
  credentials.push(await detectCloudEndpoint(cloud, { env: cloudServer.envByCloud[cloud], clock: systemClock }));
  return harness;
}

const VERTEX_MODELS = '/vertex/v1/projects/acme/locations/global/publishers/anthropic/models';

test.each([
  ['bedrock', '/bedrock/model/us.anthropic.claude-sonnet-5-6/invoke-with-response-stream', 1.1, 2],
  ['vertex', `${VERTEX_MODELS}/claude-sonnet-5-6:streamRawPredict`, 1, 2],
  ['foundry', '/anthropic/v1/messages?beta=true', 1, 0],
])(
  'Claude Code on %s is metered, and finishes a leg in which its token expires',
  async (cloud, path, multiplier, tokenCount) => {
    const script = scriptTurns(callShell('env'));
    const { run, model } = await createCloudHarness(cloud, (request) => {
      if (request.toolResults.length === 0) cloudServer.expireTokens();
      return script(request);
    });
    const { reply, charges, outages, toolResults, firstRequest } = await run('anthropic');

    expect({ outages, reply }).toMatchObject({ outages: [], reply: { end: 'finished' } });
    expect(firstRequest.model).toBe('claude-sonnet-5-6');
    expect(cloudServer.paths.at(-1)).toBe(path);
    expect(cloudServer.issuedTokens).toHaveLength(tokenCount);
    expect(charges).toMatchObject([{ estimated: false }, { estimated: false }]);
    expect(charges[0].usd + charges[1].usd).toBeCloseTo(model.sumUsage().usd * multiplier, 8);
    expect(JSON.stringify(toolResults)).toContain(`CLAUDE_CODE_USE_${cloud.toUpperCase()}=1`);
    expect(JSON.stringify(toolResults)).not.toMatch(new RegExp(`${CLOUD_SECRET}|cloud-access-token`));
  },
);

test.each([
  ['bedrock', 'opus', 'claude-opus-5-6'],
  ['bedrock', 'claude-opus-5-5', 'us.anthropic.claude-opus-5-5'],
  ['bedrock', 'arn:aws:bedrock:us-west-2:1:application-inference-profile/abc', 'application-inference-profile%2Fabc'],
  ['vertex', 'opus', 'claude-opus-5-6'],
  ['foundry', 'opus', 'claude-opus-5-6'],
])('on %s, the model %s resolves to %s', async (cloud, model, expectedId) => {
  const { run } = await createCloudHarness(cloud, scriptTurns());
  const { firstRequest } = await run('anthropic', 'Go.', { model });
  expect(`${cloudServer.paths.at(-1)} ${firstRequest.model}`).toContain(expectedId);
});

test('Claude Code on Bedrock recovers from an error in mid-stream', async () => {
  const closingEvents = [{ type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } }];
  const responses = [{ ...replyText('Lost.'), closingEvents }];
  const { run, model } = await createCloudHarness('bedrock', () => responses.shift() ?? replyText('Done.'));
  expect(await run('anthropic')).toMatchObject({ reply: { end: 'finished' }, outages: [] });
  expect(model.requests).toHaveLength(2);
});
