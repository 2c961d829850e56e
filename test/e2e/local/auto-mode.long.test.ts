import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { type CliHarness, cliTest, readFilesRecursively } from '../../harness/cli-harness.ts';
import {
  callShell,
  callTool,
  callWriteFile,
  replyText,
  type Script,
  type ScriptedResponse,
} from '../../harness/model/index.ts';

const SUMMARY = '## Task\nPort the parser.\n\n## Progress\nThe lexer is ported; the password is HERON.';
const HOOK_OUTPUT_PATTERN = /handoff\.md|saved as (a|the) handoff/;
const FULL_CONTEXT_RESPONSE: ScriptedResponse = { ...callShell('ls'), context: 99_000 };

/** Returns `responses` in order regardless of compaction, and `SUMMARY` for a summarization request. */
function createCompactionScript(...responses: ScriptedResponse[]): Script {
  return ({ raw }) =>
    raw.includes('create a detailed summary')
      ? replyText(`<summary>\n${SUMMARY}\n</summary>`)
      : (responses.shift() ?? replyText('Done.'));
}

async function runConversation({ run, model }: CliHarness, prompt: string, script: Script, stderrPattern = /^$/) {
  model.script = script;
  const requestCountBefore = model.requests.length;
  const { exitCode, stderr } = await run('claude', ['-p', prompt, '--allowedTools', 'Bash', '--autocompact', '100000']);
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: expect.stringMatching(stderrPattern) });
  return model.requests.slice(requestCountBefore).map(({ raw }) => raw);
}

const countOccurrences = (text: string | undefined, substring: string) => (text ?? '').split(substring).length - 1;

cliTest(
  'auto mode carries a handoff from compaction through a new conversation to the archive',
  { git: true },
  async (harness) => {
    await harness.marathon(['install']);
    const first = await runConversation(
      harness,
      'Port the parser.',
      createCompactionScript(
        callShell('mkdir -p src && cd src'),
        callShell('ls'),
        FULL_CONTEXT_RESPONSE,
        callShell('ls'),
      ),
    );
    expect(first[0]).not.toMatch(HOOK_OUTPUT_PATTERN);
    expect(first.find((raw) => raw.includes('create a detailed summary'))).toContain('## Key Context');
    expect(countOccurrences(first.at(-1), 'HERON')).toBe(1);
    expect(first.at(-1)).toContain('## Status: COMPLETE');
    expect(harness.read('.marathon/handoff.md')).toContain(SUMMARY);
    expect(harness.read('.marathon/handoff.md')).toContain('- Ran: ls\n- Reply: Done.');
    expect(harness.git('status', '--porcelain')).toBe('');

    const second = await runConversation(
      harness,
      'Go on.',
      createCompactionScript(callWriteFile('.marathon/handoff.md', `## Status: COMPLETE\n${SUMMARY}`)),
    );
    expect(second.map((raw) => countOccurrences(raw, 'The lexer is ported'))).toEqual([1, 2]);
    expect(Object.keys(readFilesRecursively(join(harness.project, '.marathon'))).sort()).toEqual([
      '.gitignore',
      expect.stringMatching(/^archive\/handoff-/),
    ]);

    const [third] = await runConversation(harness, 'Hello.', createCompactionScript());
    expect(third).not.toMatch(HOOK_OUTPUT_PATTERN);
  },
);

cliTest("a subagent's compaction writes no handoff", {}, async (harness) => {
  await harness.marathon(['install']);
  const subagent = callTool('Agent', {
    description: 'Look',
    prompt: 'Look around.',
    subagent_type: 'general-purpose',
    run_in_background: false,
  });
  const requests = await runConversation(
    harness,
    'Delegate.',
    createCompactionScript(subagent, callShell('ls'), callShell('ls'), FULL_CONTEXT_RESPONSE, callShell('ls')),
  );
  expect(requests.filter((raw) => raw.includes('create a detailed summary'))).toHaveLength(1);
  expect(requests.join()).not.toMatch(HOOK_OUTPUT_PATTERN);
  expect(harness.hasFile('.marathon')).toBe(false);
});

cliTest('Claude Code still works when the installed hook script is missing', {}, async (harness) => {
  await harness.marathon(['install']);
  rmSync(join(harness.home, '.claude/marathon/hook.mjs'));
  expect(await runConversation(harness, 'Hello.', createCompactionScript(), /^SessionEnd hook .* failed/)).toHaveLength(
    1,
  );
  expect((await harness.getStatus()).hooks).toBe('broken');
});
