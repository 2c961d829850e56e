import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { projectRoot } from './build.ts';
import type { Json } from './github/ports.ts';

/** A value of `undefined` removes the input. */
export type Inputs = Record<string, string | number | boolean | undefined>;

export const isMarathonAction = (uses: string | undefined) => Boolean(uses?.includes('/marathon-action@'));

/** Reads the workflow `examples/<name>`. `edit` may modify the workflow or its first job. */
export function readExampleWorkflow(name: string, edit?: (job: Json, workflow: Json) => unknown) {
  const text = readFileSync(join(projectRoot, 'examples', name), 'utf8');
  if (!edit) return text;
  const workflow = parse(text);
  edit(Object.values(workflow.jobs)[0], workflow);
  return stringify(workflow, { lineWidth: 0 });
}

/** Adds `inputs` to every Marathon step of the workflow in `text`. */
export function withInputs(text: string, inputs: Inputs) {
  const workflow = parse(text);
  const steps = Object.values<Json>(workflow.jobs)
    .flatMap((job) => job.steps ?? [])
    .filter((step) => isMarathonAction(step.uses));
  for (const step of steps) step.with = { ...step.with, ...inputs };
  return steps.length > 0 ? stringify(workflow, { lineWidth: 0 }) : text;
}
