import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { MAX_OUTPUT_LENGTH } from '../../../src/agents/tool-output.ts';
import { createAgentHarness } from '../../harness/agent-harness.ts';
import { callShell, callTool, scriptTurns } from '../../harness/model/index.ts';

/** Prints about 24,000 characters. */
const LONG_COMMAND = 'seq 1 5000';
const redact = (text) => text.replace('\n2501\n', '\n***\n');
const findSavedPath = ({ toolResults }) => /characters are in (.+)\]/.exec(toolResults[0])?.[1];
const runScript = (source) => callTool('exec', source);
const runInScript = (cmd) => runScript(`text((await tools.exec_command(${JSON.stringify({ cmd })})).output)`);

test.each([
  ['on a runner', {}],
  ["with Claude Code's own permissions", false],
])('Claude Code gets both ends of long output, and can search the redacted rest %s', async (_, base) => {
  const script = scriptTurns(callShell(LONG_COMMAND), (conversation) =>
    callShell(`grep -A1 -x 2500 '${findSavedPath(conversation)}'`),
  );
  const harness = await createAgentHarness(script, { base });
  const { toolResults } = await harness.run('anthropic', 'Go.', { redact, commands: [LONG_COMMAND] });
  expect(toolResults[0]).toMatch(/^1\n2\n.*output truncated.*\n4999\n5000$/s);
  expect(toolResults[0].length).toBeLessThan(4000);
  expect(toolResults[1]).toBe('2500\n***');
  expect(readdirSync(harness.directory)).toEqual(['.git']);
});

test("Claude Code gets output below the limit whole, and the end of a failed command's output", async () => {
  const harness = await createAgentHarness(scriptTurns(callShell('seq 1 3000'), callShell(`${LONG_COMMAND}; exit 1`)));
  const { toolResults } = await harness.run('anthropic');
  expect(toolResults[0].split('\n')).toHaveLength(3000);
  expect(toolResults[1]).toMatch(/^Exit code 1\n.*\n5000\s*$/s);
});

test('Claude Code gets the end of 100,000 characters of output, whether the command fails or not', async () => {
  const harness = await createAgentHarness(scriptTurns(callShell('seq 1 20000; exit 1'), callShell('seq 1 20000')));
  const { toolResults } = await harness.run('anthropic');
  expect(toolResults[0]).toMatch(/^Exit code 1\n1\n.*truncated.*\n20000\s*$/s);
  expect(toolResults[1]).toMatch(/^1\n.*output truncated.*\n20000$/s);
  expect(toolResults.join('').length).toBeLessThan(MAX_OUTPUT_LENGTH);
});

test.each([
  ['on a runner', {}],
  ['in its own sandbox', false],
])('Codex gets both ends of long output, and can search the redacted rest %s', async (_, base) => {
  const script = scriptTurns(runInScript(LONG_COMMAND), runInScript('grep -A1 -x 2500 "$MARATHON_OUTPUT"/0001.txt'));
  const harness = await createAgentHarness(script, { base });
  const { toolResults } = await harness.run('openai', 'Go.', { redact });
  expect(toolResults[0]).toMatch(/\n1\n2\n.*truncated.*\n4999\n5000\n/s);
  expect(toolResults[0].length).toBeLessThan(1.25 * MAX_OUTPUT_LENGTH);
  expect(toolResults[1]).toContain('2500\n***');
  expect(readdirSync(harness.directory)).toEqual(['.git']);
});

test('saved output does not follow a symbolic link that the agent has created', async () => {
  const script = scriptTurns(
    runInScript('mkdir target && ln -s "$PWD/target" "$MARATHON_OUTPUT" && echo kept > target/0002.txt'),
    runInScript('echo first'),
    runInScript('echo second'),
  );
  const harness = await createAgentHarness(script);
  await harness.run('openai');
  expect(readdirSync(join(harness.directory, 'target'))).toEqual(['0002.txt']);
  expect(readFileSync(join(harness.directory, 'target/0002.txt'), 'utf8')).toBe('kept\n');
});

test("the script in Codex's instructions waits for a command that outlasts its yield time, in one request", async () => {
  const harness = await createAgentHarness(
    scriptTurns(({ system }) => {
      const [source] = /let r = await .*/.exec(system);
      return runScript(source.replace('{cmd}', '{cmd: "echo begun; sleep 1; echo ended; exit 3", yield_time_ms: 250}'));
    }),
  );
  const { requests, toolResults } = await harness.run('openai');
  expect(requests).toHaveLength(2);
  expect(toolResults[0]).toMatch(/begun\nended\n\s*3$/);
  expect(requests[0].raw).toContain('Defaults to 600000 ms');
  expect(requests[0].tools).not.toContain('request_user_input_async');
});

test("a second Codex agent sends the first one's cache key and instructions, up to a breakpoint", async () => {
  const harness = await createAgentHarness(scriptTurns());
  const [first, second] = [await harness.run('openai', 'One.'), await harness.run('openai', 'Two.')].map(
    ({ firstRequest: { body } }) => ({
      key: body.prompt_cache_key,
      instructions: body.input.filter(({ role }) => role === 'developer').map(({ id: _id, ...item }) => item),
    }),
  );
  expect(second).toEqual(first);
  expect(first.instructions.at(-1).content.at(-1).prompt_cache_breakpoint).toEqual({ mode: 'explicit' });
});
