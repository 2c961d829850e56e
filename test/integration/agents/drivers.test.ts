import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { AGENT_CLIS } from '../../../src/agents/clis.ts';
import { createAgentHarness, PROVIDERS } from '../../harness/agent-harness.ts';
import {
  callShell,
  callTool,
  callWriteFile,
  interruptStream,
  KEYS,
  replyHttpError,
  replyStructured,
  replyText,
  scriptTurns,
} from '../../harness/model/index.ts';
import { writeFiles } from '../../harness/write-files.ts';

const SCHEMA = {
  $schema: 'http://json-schema.org/draft-07/schema#',
  type: 'object',
  properties: { score: { type: 'number' } },
  required: ['score'],
  additionalProperties: false,
};
const WAIT_FOR_RELEASE_COMMAND = 'until test -e released; do sleep 0.05; done';
/** Holds a file lock until the process exits. */
const HOLD_LOCK_COMMAND = 'flock lock sh -c "touch locked; sleep 600"';

async function waitUntil(predicate: () => boolean) {
  while (!predicate()) await delay(20);
}

describe.each(PROVIDERS)('the %s driver', (provider) => {
  test('reports the events and charges of a session that uses tools', async () => {
    const script = scriptTurns(
      { ...callWriteFile('a.txt', 'one\n'), context: 40_000 },
      { ...callShell('env'), context: 40_000 },
    );
    const { run, read, model } = await createAgentHarness(script);
    const { reply, events, charges, toolResults, firstRequest } = await run(provider, 'Go.', {
      env: { MARATHON_WORKER: '3' },
    });

    expect(reply).toMatchObject({ end: 'finished', text: 'Done.' });
    expect(read('a.txt')).toBe('one\n');
    expect(events.map(({ kind }) => kind)).toEqual([
      'turn',
      'action',
      'output',
      'turn',
      'action',
      'output',
      'turn',
      'say',
    ]);
    expect(events[4]).toEqual({ kind: 'action', text: 'Bash env' });
    expect(events[3]).toEqual({
      kind: 'turn',
      contextTokens: expect.closeTo(40_000, -3),
      contextLimit: expect.any(Number),
    });
    expect(charges.reduce((sum, { usd }) => sum + usd, 0)).toBeCloseTo(model.sumUsage().usd, 6);
    expect(firstRequest).toMatchObject({ role: 'worker', key: KEYS[provider] });
    expect(toolResults[1]).toMatch(/^MARATHON_AGENT=1$/m);
    expect(toolResults[1]).toMatch(/^MARATHON_WORKER=3$/m);
    expect(toolResults[1]).not.toContain(KEYS[provider]);
  });

  test('delivers a steering message at the next turn boundary of an active prompt', async () => {
    let lateDelivery: Promise<boolean> | undefined;
    const lastReply = async () => {
      lateDelivery ??= agent.steer('Second note.');
      return replyText('Nearly.');
    };
    const { start, model, directory } = await createAgentHarness(
      scriptTurns(callShell(WAIT_FOR_RELEASE_COMMAND), lastReply, replyText('Noted.')),
    );
    const agent = await start(provider);
    expect(await agent.steer('Too early.')).toBe(false);
    const reply = agent.ask('Go.');
    await agent.doing('released');
    const earlyDelivery = agent.steer('First note.');
    await delay(300);
    writeFiles(directory, { released: '' });

    expect(await earlyDelivery).toBe(true);
    const { text } = await reply;
    // Codex may finish its turn before the second note arrives, in which case `steer` resolves to false.
    expect(text).toBe((await lateDelivery) ? 'Noted.' : 'Nearly.');
    expect(model.requests.at(-1)?.countTurnsBefore('First note.')).toBeGreaterThan(0);
    expect(model.requests.at(-1)?.raw.includes('Second note.')).toBe(await lateDelivery);
    expect(model.requests.at(-1)?.raw).not.toContain('Too early.');
  });

  test('continues the same conversation after an interrupt kills the running command', async () => {
    const { start, model, directory } = await createAgentHarness(
      scriptTurns(callShell(HOLD_LOCK_COMMAND), callShell('flock -w 20 lock echo free')),
    );
    const agent = await start(provider);
    const reply = agent.ask('The first words.');
    await waitUntil(() => existsSync(join(directory, 'locked')));
    const noteDelivery = agent.steer('Never heard.');
    agent.interrupt();

    expect(await reply).toMatchObject({ end: 'interrupted' });
    expect(await noteDelivery).toBe(false);
    expect(await agent.ask('Go on.')).toMatchObject({ end: 'finished' });
    expect(model.requests.at(-1)?.firstMessage).toBe('The first words.');
    expect(model.requests.at(-1)?.toolResults.at(-1)).toMatch(/^free$/m);
  });

  test('reports an interrupt that arrives before the first turn', async () => {
    const { start } = await createAgentHarness(() => callShell(HOLD_LOCK_COMMAND));
    const unstartedAgent = await start(provider);
    const interruptedReply = unstartedAgent.ask('Go.');
    unstartedAgent.interrupt();
    expect(await interruptedReply).toMatchObject({ end: 'interrupted' });
    await unstartedAgent.stop();
  });

  test('kills the running command when the agent is stopped', async () => {
    const { start, run, model, directory } = await createAgentHarness(() => callShell(HOLD_LOCK_COMMAND));
    const agent = await start(provider);
    const reply = agent.ask('Go.');
    await waitUntil(() => existsSync(join(directory, 'locked')));
    await agent.stop();
    expect(await reply).toMatchObject({ end: 'interrupted' });
    expect(await agent.ask('Anyone?')).toMatchObject({ end: 'failed' });
    model.script = scriptTurns(callShell('flock -n lock echo free'));
    expect((await run(provider)).toolResults[0]).toMatch(/^free$/m);
  });

  test('returns structured output only for the reply that matches the schema', async () => {
    const { start, model } = await createAgentHarness((conversation) =>
      conversation.countTurnsBefore('Again.') ? replyStructured({ score: 7 }) : replyText('Good.'),
    );
    const agent = await start(provider, { role: 'reviewer', schema: SCHEMA, effort: 'low' });

    expect(await agent.ask('Review.')).toEqual({ end: 'finished', text: 'Good.', output: undefined });
    expect((await agent.ask('Again.')).output).toEqual({ score: 7 });
    const { schema, tools, body } = model.requests.at(-1) ?? {};
    expect(schema).toMatchObject({ required: ['score'] });
    expect(tools).not.toContain('Edit');
    expect((body.output_config ?? body.reasoning).effort).toBe('low');
  });

  test('fails with a model outage on a 404 without trying another model', async () => {
    const { run, model } = await createAgentHarness(() => replyHttpError(404));
    const missing = await run(provider);
    expect(missing.reply.end).toBe('failed');
    expect(missing.events).toEqual([]);
    expect(missing.outages).toMatchObject([{ kind: 'model' }]);
    expect(new Set(model.requests.map((request) => request.model)).size).toBe(1);
  });

  test('fails without an upstream request when the meter rejects it', async () => {
    const { run } = await createAgentHarness(() => replyHttpError(404));
    const meter = { admit: () => undefined, reportActivity() {}, reportOutage() {} };
    const rejected = await run(provider, 'Go.', { meter });
    expect(rejected).toMatchObject({ reply: { end: 'failed' }, requests: [] });
  });

  test('charges both attempts when it retries a truncated response', async () => {
    const { run, model } = await createAgentHarness(() =>
      model.requests.length === 1 ? interruptStream() : replyText('Done.'),
    );
    const { reply, charges, outages } = await run(provider);
    expect(reply).toMatchObject({ end: 'finished', text: 'Done.' });
    expect(charges).toHaveLength(2);
    expect(outages).toEqual([]);
  });

  test('does not expand slash commands, file mentions or shell escapes in a prompt', async () => {
    const { run } = await createAgentHarness(scriptTurns(), { files: { 'private.txt': 'Not for the model.' } });
    for (const prompt of ['/clear the cache, as @private.txt says', '!ls']) {
      const { firstRequest } = await run(provider, prompt);
      expect(firstRequest?.firstMessage).toBe(prompt);
      expect(firstRequest?.raw).not.toContain('Not for the model.');
    }
  });

  test.each(['CLAUDE.md', 'AGENTS.md'])('reads %s again at the start of each leg', async (file) => {
    const script = scriptTurns(callShell('sleep 0.5'), callWriteFile(file, 'Rule two.\n'));
    const { run } = await createAgentHarness(script, { files: { [file]: 'Rule one.\n' } });
    expect((await run(provider)).firstRequest?.raw.split('Rule one.')).toHaveLength(2);
    expect((await run(provider)).firstRequest?.raw).toContain('Rule two.');
  });

  test('sends an identical prompt prefix from the pre-started process of the next leg', async () => {
    const commit = 'git add -A && git -c user.name=A -c user.email=a@example.com commit -qm Work && touch more';
    const { run, launches } = await createAgentHarness(scriptTurns(callWriteFile('a.txt', 'one'), callShell(commit)));
    const firstLeg = await run(provider, '<task>Build it.</task> This is leg 1.');
    expect(launches).toHaveLength(2);
    const secondLeg = await run(provider, '<task>Build it.</task> This is leg 2.');
    expect(launches).toHaveLength(3);

    // Codex's item ids are not part of the model's input.
    const serializePrompt = ({ tools, system, messages, input }: Record<string, unknown>) =>
      JSON.stringify([tools, system, messages, input]).replace(/This is leg \d|"id":"[\w-]+"/g, '');
    expect(serializePrompt(secondLeg.firstRequest?.body)).toBe(serializePrompt(firstLeg.firstRequest?.body));
    expect(secondLeg.firstRequest?.session).not.toBe(firstLeg.firstRequest?.session);
    expect(firstLeg.charges).toHaveLength(3);
    expect(secondLeg.charges).toHaveLength(3);
    expect(firstLeg.firstRequest?.bytes).toBeLessThan(provider === 'anthropic' ? 20_000 : 46_000);
  });

  test('reports the exit code and stderr of an executable that fails to start', async () => {
    const { run, root } = await createAgentHarness(scriptTurns(), {
      resolveExecutable: async () => join(root, 'broken'),
    });
    writeFiles(root, { broken: '#!/bin/sh\necho "libfoo is missing" >&2\nexit 3\n' });
    expect((await run(provider)).reply).toEqual({ end: 'failed', text: expect.stringMatching(/code 3.*libfoo/s) });
  });
});

test('Codex reports the commands and patches inside an `exec` tool call as actions', async () => {
  const patch = JSON.stringify('*** Begin Patch\n*** Add File: src/new.txt\n+new\n*** End Patch');
  const code = `await tools.apply_patch(${patch}); text(await tools.exec_command({ cmd: 'cat src/new.txt | wc -c' }))`;
  const { run, read } = await createAgentHarness(scriptTurns(callTool('exec', code)));
  const { events } = await run('openai');

  expect(read('src/new.txt')).toBe('new\n');
  expect(events.filter(({ kind }) => kind === 'turn')).toHaveLength(2);
  expect(events.filter(({ kind }) => kind === 'action')).toEqual([
    { kind: 'action', text: 'Edit src/new.txt' },
    { kind: 'action', text: 'Bash cat src/new.txt | wc -c' },
  ]);
});

test('a Codex progress message that matches the schema is not treated as output', async () => {
  const { run } = await createAgentHarness(() => ({ ...replyStructured({ score: 10 }), phase: 'commentary' }));
  const { reply, firstRequest } = await run('openai', 'Review.', { role: 'reviewer', schema: SCHEMA });
  expect(reply.output).toBeUndefined();
  expect(firstRequest?.raw).toContain('Send no progress messages');
  expect(firstRequest?.headers.version).toBe(AGENT_CLIS.openai.version);
});

test('Claude Code needs no permission prompts on a runner', async () => {
  const script = scriptTurns(
    (conversation) =>
      callTool('Write', { file_path: `${conversation.firstMessage}/.husky/pre-commit`, content: 'npm test\n' }),
    callShell('cd .. && echo "$(echo out)side" > note.txt && cat note.txt'),
  );
  const { run, read, directory } = await createAgentHarness(script);
  const { toolResults, events } = await run('anthropic', directory);

  expect(read('.husky/pre-commit')).toBe('npm test\n');
  expect(toolResults[1]).toContain('outside');
  expect(events[1]).toEqual({ kind: 'action', text: 'Write .husky/pre-commit' });
});

test('a subscription token is sent as an OAuth bearer token', async () => {
  const { run } = await createAgentHarness(scriptTurns(), {
    credentials: ({ url }) => ({ anthropic: [{ baseUrl: url, credentials: { oauthToken: KEYS.claudeOauth } }] }),
  });
  const { firstRequest } = await run('anthropic', 'Go.', { model: 'default' });
  expect(firstRequest?.headers).toMatchObject({
    authorization: `Bearer ${KEYS.claudeOauth}`,
    'anthropic-beta': expect.stringContaining('oauth'),
  });
});

test('Codex reads an AGENTS.override.md that is written after the next leg has been pre-started', async () => {
  const script = scriptTurns(callShell('sleep 0.5'), callWriteFile('AGENTS.override.md', 'A new rule.\n'));
  const { run } = await createAgentHarness(script);
  await run('openai');
  expect((await run('openai')).firstRequest?.raw).toContain('A new rule.');
});

test('parallel workers start no warm process', async () => {
  const { start, launches } = await createAgentHarness(scriptTurns());
  const agents = await Promise.all([start('anthropic'), start('anthropic')]);
  await Promise.all(agents.map((agent) => agent.ask('Go.')));
  expect(launches).toHaveLength(2);
});

test('a closed agent pool releases its process directories permanently', async () => {
  const { crew, start, launches, root } = await createAgentHarness(scriptTurns());
  const agents = await Promise.all([start('anthropic'), start('anthropic')]);
  await Promise.all(agents.map((agent) => agent.ask('Go.')));
  expect(launches).toHaveLength(2);

  await crew.close();
  expect(launches.some(({ writable = [] }) => existsSync(writable[0] ?? root))).toBe(false);
  await expect(start('anthropic')).rejects.toThrow('closed');
});

test("Claude Code's Bash timeout is 10 minutes by default and at most 19", async () => {
  const { run } = await createAgentHarness(
    scriptTurns(callShell('echo "$BASH_DEFAULT_TIMEOUT_MS $BASH_MAX_TIMEOUT_MS"')),
  );
  expect((await run('anthropic', 'Go.')).toolResults[0]).toContain('600000 1140000');
});
