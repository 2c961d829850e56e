import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { readSettings } from '../../../src/settings/read-settings.ts';
import { type Access, resolveRunSettings } from '../../../src/settings/run-settings.ts';

const readInputs = (inputs: Record<string, string>, environment = {}) =>
  readSettings('action', ({ name }) => inputs[name], environment);
const resolveInputs = (inputs: Record<string, string>, access: Access = { anthropic: 'key' }) =>
  resolveRunSettings(readInputs(inputs), access);

test.each([
  ['$20', 20, 12],
  ['20 USD', 20, 12],
  ['$1,000.50', 1000.5, 12],
  ['8h', 50, 8],
  ['8 Hours', 50, 8],
  ['90 min', 50, 1.5],
  ['1h30m', 50, 1.5],
  ['$20, 8h', 20, 8],
  ['$20,8h', 20, 8],
  ['8h and 20 dollars', 20, 8],
  ['unlimited', null, null],
  ['unlimited, 8h', null, 8],
  ['$20, unlimited', 20, null],
])('parses the budget %s', (budget, usd, hours) => {
  expect(resolveInputs({ budget }).budget).toEqual({ usd, hours, legs: 50 });
});

test.each(['20', '$', '8 huors', '1,5 h', '$1,5', '-$5', '$0', '$5 $6', 'unlimted', 'none', '€20', '$5k'])(
  'rejects the budget %s with the accepted formats',
  (budget) => {
    expect(() => readInputs({ budget })).toThrow(/budget cannot be .*\$20, 20 USD.*8h, 8 hours, 90 min/);
  },
);

test('parses no budget to an unlimited value without the keyword "unlimited"', async () => {
  const tokenArbitrary = fc.constantFrom('$', '20', '0', '.', ',', ' ', 'h', 'usd', 'min', '-', 'e9', 'and');
  await fc.assert(
    fc.property(fc.array(tokenArbitrary, { minLength: 1, maxLength: 6 }), (tokens) => {
      let budget: Record<string, unknown> = {};
      try {
        budget = resolveInputs({ budget: tokens.join('') }).budget;
      } catch (error) {
        expect(error).toHaveProperty('name', 'UsageError');
      }
      for (const limit of Object.values(budget)) expect(limit).toBeGreaterThan(0);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('derives defaults from the available credentials', () => {
  expect(resolveInputs({})).toMatchObject({ workers: ['sonnet', 'opus'], gate: ['opus', 'sonnet'], mode: 'balanced' });
  expect(resolveInputs({ gate: 'OFF' })).toMatchObject({ workers: ['default'], gate: [] });
  expect(resolveInputs({}, { anthropic: 'subscription' })).toMatchObject({
    mode: 'solo',
    budget: { usd: null, hours: 12 },
  });
  expect(resolveInputs({}, { anthropic: 'key', openai: 'key' })).toMatchObject({
    workers: ['gpt-6.2-sol', 'gpt-6.3-astra', 'sonnet'],
    gate: ['opus', 'gpt-6.3-astra'],
  });
  expect(resolveInputs({}, { openai: 'key' }).gate).toEqual(['gpt-6.3-astra', 'gpt-6.2-sol']);
});

test('rejects a model whose provider has no credential', () => {
  expect(() => resolveInputs({ gate: 'opus+astra' })).toThrow('gpt-6.3-astra needs an OpenAI API key');
});

test('prefers an input to an environment variable', () => {
  const environment = { MARATHON_MAX_LEGS: '3', MARATHON_MAX_TURNS: '4', MARATHON_MODEL: 'haiku' };
  expect(readInputs({ 'max-legs': '9', workers: 'opus' }, environment)).toMatchObject({
    maxLegs: 9,
    maxTurns: 4,
    model: undefined,
  });
});

test('parses list and quantity inputs in their informal formats', () => {
  expect(
    readInputs({
      check: 'npm test\r\n\r\n# lint\r\nnpm run lint \\\r\n --fix\r\n',
      protect: 'test/**, *.{js,ts}\nLICENSE',
      'allowed-tools': 'WebFetch, Bash(npm run:*) Read',
      'max-context': '150K tokens',
      'model-map': 'opus = acme-large, input 5, output 25',
    }),
  ).toMatchObject({
    check: ['npm test', 'npm run lint   --fix'],
    protect: ['test/**', '*.{js,ts}', 'LICENSE'],
    allowedTools: ['WebFetch', 'Bash(npm run:*)', 'Read'],
    maxContext: 150_000,
    modelMap: [{ name: 'opus', id: 'acme-large', prices: { input: 5, output: 25 } }],
  });
});

test('reports every invalid setting in one error without echoing a secret value', () => {
  const readInvalidInputs = () =>
    readInputs({ 'max-legs': 'ten', mode: 'quick', 'anthropic-headers': 'made-up-secret' });
  expect(readInvalidInputs).toThrow(
    /max-legs cannot be "ten".*\nmode cannot be "quick".*\nanthropic-headers cannot be that value/,
  );
});
