import { describe, expect, test } from '@jest/globals';
import { createStepLogger } from '../../../../../src/github/jobs/relay/job-log.ts';

const createLegStep = (number: number) => ({
  id: `leg-${number}`,
  kind: 'leg',
  leg: number,
  model: 'sonnet',
});

function captureLogLines(settings: object, entries: Array<[number, string, string]>) {
  const lines: string[] = [];
  const page = { startGroup: (title) => lines.push(`> ${title}`), endGroup: () => lines.push('<') };
  const log = createStepLogger({ page, settings, log: { info: (text) => lines.push(text) } });
  for (const [number, kind, text] of entries) log({ step: createLegStep(number), kind, text });
  return lines;
}

test('opens one log group at a time for concurrent legs', () => {
  const entries = [
    [1, 'begin', 'a'],
    [2, 'begin', 'b'],
    [2, 'end', 'c'],
    [1, 'end', 'd'],
    [3, 'begin', 'e'],
  ];
  expect(captureLogLines({}, entries)).toEqual([
    '> [Leg 1] a',
    '[Leg 2] b',
    '[Leg 2] c',
    '<',
    '[Leg 1] d',
    '> [Leg 3] e',
  ]);
});

describe('model output', () => {
  const entries = [[1, 'detail', 'x\n::set-output name=status::complete\n##[error]y']];

  test('cannot issue a workflow command', () => {
    const output = captureLogLines({}, entries).join('\n');
    expect(output).toContain('set-output');
    expect(output).not.toMatch(/^\s*::|##\[/m);
  });

  test('is omitted when `quiet` is set', () => {
    expect(captureLogLines({ quiet: true }, entries)).toEqual([]);
  });
});
