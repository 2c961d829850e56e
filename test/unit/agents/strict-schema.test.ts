import { expect, test } from '@jest/globals';
import { z } from 'zod';
import { toStrictSchema } from '../../../src/agents/codex/strict-schema.ts';

test('makes optional properties required at every depth', () => {
  const schema = z.object({ install: z.string().nullish(), items: z.array(z.object({ id: z.int().nullish() })) });
  expect(toStrictSchema(z.toJSONSchema(schema))).toMatchObject({
    required: ['install', 'items'],
    properties: { items: { items: { required: ['id'] } } },
  });
});
