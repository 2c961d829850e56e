import { PassThrough } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import { expect } from '@jest/globals';
import { quoteShellArguments } from '../../../src/text/shell-quote.ts';
import { CLI_SCRIPT_PATH, type CliHarness, cliTest, waitUntil } from '../../harness/cli-harness.ts';
import { replyKickoff, replyUsageLimit, scriptRoles } from '../../harness/model/index.ts';

/** Runs the command on a pseudo-terminal, through util-linux's `script`. */
function spawnInTerminal({ run }: CliHarness, columns: number, args: string[]) {
  const inputStream = new PassThrough();
  const command = `stty cols ${columns} rows 30; exec ${quoteShellArguments([process.execPath, CLI_SCRIPT_PATH, ...args])}`;
  const child = run('script', ['-qefc', command, '/dev/null'], { input: inputStream, env: { TERM: 'xterm-256color' } });
  let output = '';
  let readOffset = 0;
  child.stdout?.setEncoding('utf8').on('data', (text) => {
    output += text;
  });
  return {
    type: (keys: string) => inputStream.write(keys),
    async waitForOutput(pattern: RegExp) {
      const getUnreadOutput = () => stripVTControlCharacters(output.slice(readOffset));
      await waitUntil(() => pattern.test(getUnreadOutput()), getUnreadOutput);
      readOffset = output.length;
    },
    /** Returns the lines of every board that was drawn. */
    getBoardLines: () =>
      output
        .split('\x1b[?7l')
        .slice(1)
        .flatMap((frame) => stripVTControlCharacters(frame.split('\x1b[?7h')[0] ?? '').split('\r\n')),
    async waitForExit() {
      await waitUntil(() => child.nodeChildProcess.exitCode !== null);
      inputStream.end();
      return (await child).exitCode;
    },
  };
}

const questions = ['Which store?', 'Which name?', 'Which colour?'].map((text) => ({
  text,
  options: ['Ash', 'Birch'],
  default: 0,
}));
const targets = ['touch ../yes', 'touch ../no'].map((command) => ({ text: 'It works', command, goal: null }));

cliTest(
  'an interactive run applies the responses to its approval and kickoff prompts',
  { model: scriptRoles({ kickoff: replyKickoff({ questions, targets }) }) },
  async (harness) => {
    const terminal = spawnInTerminal(harness, 120, ['--sandbox', 'off', 'Build the store']);
    const promptsAndAnswers: Array<[RegExp, string]> = [
      [/touch \.\.\/yes\s+Run it\?/, 'y'],
      [/touch \.\.\/no\s+Run it\?/, ''],
      [/Which store\?[^?]*Enter for A: $/, 'x'],
      [/Enter for A: $/, 'b'],
      [/Which name\?[^?]*Enter for A: $/, 'Call it heron'],
      [/Which colour\?[^?]*Enter for A: $/, ''],
    ];
    for (const [prompt, answer] of promptsAndAnswers) {
      await terminal.waitForOutput(prompt);
      terminal.type(`${answer}\n`);
    }
    expect(await terminal.waitForExit()).toBe(0);
    expect(harness.hasFile('../yes')).toBe(true);
    expect(harness.hasFile('../no')).toBe(false);
    expect(harness.read('.marathon/DECISIONS.md')).toMatch(/Birch[\s\S]*Call it heron[\s\S]*Ash/);
  },
);

cliTest(
  'a parked run shows a countdown within 60 columns until Ctrl-C',
  { model: replyUsageLimit(Date.now() + 3 * 3_600_000) },
  async (harness) => {
    const terminal = spawnInTerminal(harness, 60, ['--gate', 'off', 'Build the store']);
    const getCountdownValues = () =>
      new Set(
        terminal
          .getBoardLines()
          .join(' ')
          .match(/\d:\d\d:\d\d/g),
      );
    await waitUntil(() => getCountdownValues().size >= 2);
    expect(terminal.getBoardLines().filter((line) => line.length > 60)).toEqual([]);
    expect(terminal.getBoardLines().join()).toContain('░');
    terminal.type('\x03');
    expect(await terminal.waitForExit()).toBe(130);
    expect(harness.readSummary()).toMatchObject({ status: 'stopped', legs: 0 });
  },
);
