import { expect } from '@jest/globals';
import { cliTest } from '../harness/cli-harness.ts';
import { e2eTest } from '../harness/e2e-test.ts';
import { CLOUD_SECRET, NO_METADATA_ENV, startCloudServer } from '../harness/model/clouds.ts';
import { replyHttpError, replyText } from '../harness/model/index.ts';

const NOT_FOUND = replyHttpError(404, {}, { error: { type: 'not_found_error', message: 'Not enabled' } });
const isProbe = ({ raw }) => JSON.parse(raw).max_tokens === 1;

const jobEnv: Record<string, string> = { ...NO_METADATA_ENV };

e2eTest(
  "a workers' model that is not enabled blocks the run with the fix, before the kickoff",
  { env: jobEnv, with: { provider: 'foundry', model: 'sonnet', gate: 'opus', 'anthropic-api-key': '' } },
  async (harness) => {
    const cloudServer = await startCloudServer(harness.model.url, harness.directory);
    using _cleanup = { [Symbol.dispose]: cloudServer.close };
    Object.assign(jobEnv, cloudServer.envByCloud.foundry);
    harness.model.script = ({ model }) => (model.includes('sonnet') ? NOT_FOUND : replyText('Hi'));
    harness.requestTask('/marathon Do it');
    await harness.waitUntilIdle({ mayFail: true });

    expect(harness.outputs.status).toBe('blocked');
    expect(Number(harness.outputs['cost-usd'])).toBe(0);
    expect(harness.model.requests.map(({ model }) => model)).toEqual(['claude-sonnet-5-6']);
    expect(harness.getComments().at(-1).body).toContain('Deploy the model');
    expect(JSON.stringify(harness.getComments())).not.toContain(CLOUD_SECRET);
  },
);

cliTest(
  "a reviewer's model that is not enabled is replaced before the kickoff, and each model is probed once",
  { env: NO_METADATA_ENV },
  async (harness) => {
    const cloudServer = await startCloudServer(harness.model.url, harness.root);
    using _cleanup = { [Symbol.dispose]: cloudServer.close };
    const noCredit = replyHttpError(402, {}, { error: { message: 'Ends the run at the kickoff' } });
    harness.model.script = (request) => {
      if (request.model.includes('haiku')) return NOT_FOUND;
      return isProbe(request) ? replyText('Hi') : noCredit;
    };
    const env = { ...cloudServer.envByCloud.bedrock, CLAUDE_CODE_USE_BEDROCK: '1' };
    await harness.marathon(['--model', 'sonnet', '--gate', 'opus+haiku', '--check', 'true', 'Do it'], { env });

    const requests = harness.model.requests.map((request) => [request.model.split('-')[1], isProbe(request)]);
    expect(requests.slice(0, 4)).toEqual([
      ['sonnet', true],
      ['opus', true],
      ['haiku', true],
      ['opus', false],
    ]);
    expect(harness.model.requests.filter(isProbe)).toHaveLength(3);
    expect((await harness.marathon(['usage'])).stdout).toContain('claude-sonnet');
  },
);
