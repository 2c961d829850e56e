import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { parseCommand, parseTaskSettings } from '../../../src/commands/parse.ts';
import { parseComment, parseMisplacedCommand } from '../../../src/github/inbox/parse-comment.ts';
import { resolveOverrides } from '../../../src/settings/precedence.ts';
import { CONFIGURED, PHRASINGS } from './phrasings.ts';

const ROWS = PHRASINGS.flatMap(([outcome, ...texts]) => texts.map((text) => [text, outcome] as const));

describe('a phrasing has its labelled outcome', () => {
  test.each(ROWS)('%j', (text, outcome) => {
    const command = parseCommand(text);
    const changes = 'overrides' in command ? resolveOverrides(command, CONFIGURED).overrides : {};
    expect({ kind: command.kind, changes }).toEqual({ kind: command.kind, ...outcome });
  });
});

test('no mix of phrasings in a file loosens a setting', () => {
  const textArbitrary = fc.array(fc.constantFrom(...ROWS.map(([text]) => text)), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(textArbitrary, (texts) => {
      const command = parseCommand('Do it.', texts.join('\n\n'));
      fc.pre('overrides' in command);
      const {
        budget = {},
        passMark = 100,
        protect = CONFIGURED.protect,
        ...others
      } = resolveOverrides(command, CONFIGURED).overrides;
      for (const [unit, limit] of Object.entries(budget)) expect(limit).toBeLessThan(CONFIGURED.budget[unit]);
      expect(passMark).toBeGreaterThan(CONFIGURED.passMark);
      expect(protect).toEqual(expect.arrayContaining(CONFIGURED.protect));
      expect(others).toEqual({});
    }),
    { seed: 16, numRuns: 300 },
  );
});

describe('precedence', () => {
  const FLAGS = { budget: { usd: 5 }, passMark: 90, check: ['npm test'] };
  const resolveWithFlags = (text: string) => resolveOverrides(parseTaskSettings(text), FLAGS, FLAGS);

  test("a writer's own sentence does not loosen a flag, and is reported", () => {
    expect(resolveWithFlags('Port it. Budget $20. Pass mark 60.\ncheck: none')).toEqual({
      overrides: {},
      ignored: ['budget', 'pass mark', 'check'],
    });
  });

  test("a writer's own sentence tightens a flag, and sets a unit that the flag omits", () => {
    expect(resolveWithFlags('Port it. Budget $2, 20h.').overrides).toEqual({ budget: { usd: 2, hours: 20 } });
  });

  test("a file's check applies when none is set", () => {
    expect(resolveOverrides(parseTaskSettings('', 'Port it.\ncheck: make test'), {}).overrides).toEqual({
      check: ['make test'],
    });
  });
});

describe('a comment', () => {
  test.each(['@someone /marathon stop', 'Please /marathon continue', '- /marathon stop', '`/marathon stop`'])(
    'gets a hint for %j',
    (body) =>
      expect(parseMisplacedCommand(body)?.command).toEqual({
        kind: 'invalid',
        ask: expect.stringContaining('start a line'),
      }),
  );

  test.each([
    'Use `/marathon stop` for that',
    '> Try /marathon stop',
    'See https://example.com/marathon',
    'On /marathon/7',
  ])('gets no hint for %j', (body) => expect(parseMisplacedCommand(body)).toBeUndefined());

  test.each(['Max $5.\n/marathon Port it.', 'Port it. Max $5.\n/marathon'])(
    'has the limit above the prefix in %j',
    (body) => {
      expect(parseComment(body, false)?.command).toMatchObject({ kind: 'message', guesses: { budget: { usd: 5 } } });
    },
  );

  test('keeps a pasted message whose headers resemble an email footer', () => {
    const task = 'Parse this mail.\n\nFrom: a@example.com\nDate: Monday\n\nThen print its subject.';
    expect(parseComment(`/marathon ${task}`, false)?.text).toBe(task);
  });
});
