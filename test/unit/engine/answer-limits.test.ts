import { expect, test } from '@jest/globals';
import * as z from 'zod';
import { toAnswerJsonSchema, truncateProse } from '../../../src/engine/answer-limits.ts';

const schema = z.object({
  defects: z.array(z.object({ title: z.string().max(10).describe('A title'), note: z.string().max(10).nullable() })),
  command: z.string().max(10).nullable(),
});

test('a prose limit is described instead of enforced', () => {
  const { defects, command } = toAnswerJsonSchema(schema).properties;
  expect(defects.items.properties.title).toEqual({ type: 'string', description: 'A title. At most 10 characters' });
  expect(JSON.stringify(defects)).not.toContain('maxLength');
  expect(JSON.stringify(command)).toContain('"maxLength":10');
});

test('prose over its limit is truncated to a valid answer', () => {
  const answer = truncateProse(schema, { defects: [{ title: 'abcdefghijk', note: 'n'.repeat(500) }], command: null });
  expect(schema.parse(answer).defects).toEqual([
    { title: expect.stringMatching(/^abcde/), note: expect.stringMatching(/^nnn/) },
  ]);
});

test('a command over its limit is not truncated', () => {
  const answer = { defects: [], command: 'rm -rf ./build/cache' };
  expect(truncateProse(schema, answer)).toEqual(answer);
});
