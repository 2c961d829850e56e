// Length limits of structured answers. A CLI rejects a whole answer for one character over a `maxLength`, so a limit
// on prose is only described to the model, and is applied on receipt.
import * as z from 'zod';
import { truncateEnd } from '../text/truncate.ts';

/** Fields that truncation would change in meaning: commands, paths and ids. */
const EXACT_FIELD = /command|^(?:id|checks|files?|paths?|screenshot)$/i;

const isProse = (path: PropertyKey[]): boolean => !path.some((key) => EXACT_FIELD.test(String(key)));

const jsonSchemas = new WeakMap<z.ZodType, Record<string, unknown>>();

/** Returns the JSON Schema for a CLI, with each limit on prose moved into the field's description. */
export function toAnswerJsonSchema(schema: z.ZodType): Record<string, unknown> {
  const jsonSchema = jsonSchemas.get(schema) ?? {
    ...(describeProseLimits(z.toJSONSchema(schema, { target: 'draft-7' }), []) as object),
    $schema: undefined,
  };
  jsonSchemas.set(schema, jsonSchema);
  return jsonSchema;
}

function describeProseLimits(node: unknown, path: string[]): unknown {
  if (Array.isArray(node)) return node.map((child) => describeProseLimits(child, path));
  if (typeof node !== 'object' || node === null || !isProse(path)) return node;
  const { maxLength, ...keywords } = node as Record<string, unknown>;
  const converted = Object.fromEntries(
    Object.entries(keywords).map(([key, child]) => [key, describeProseLimits(child, [...path, key])]),
  );
  if (maxLength === undefined) return converted;
  return {
    ...converted,
    description: [keywords.description, `At most ${maxLength} characters`].filter(Boolean).join('. '),
  };
}

/** Returns a copy of `output` in which each prose field is truncated to its limit in `schema`. */
export function truncateProse(schema: z.ZodType, output: unknown): unknown {
  const copy = structuredClone(output);
  for (const issue of schema.safeParse(output).error?.issues ?? []) {
    const key = issue.path.at(-1);
    if (issue.code !== 'too_big' || issue.origin !== 'string' || key === undefined || !isProse(issue.path)) continue;
    const parent = issue.path.slice(0, -1).reduce((node, name) => Reflect.get(node, name), copy as object);
    Reflect.set(parent, key, truncateEnd(Reflect.get(parent, key), Number(issue.maximum)));
  }
  return copy;
}
