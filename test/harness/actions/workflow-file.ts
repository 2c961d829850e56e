import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { JSONObjectReader } from '@actions/workflow-parser/templates/json-object-reader';
import { TemplateSchema } from '@actions/workflow-parser/templates/schema/index';
import { TemplateContext, TemplateValidationErrors } from '@actions/workflow-parser/templates/template-context';
import { readTemplate } from '@actions/workflow-parser/templates/template-reader';
import { NoOperationTraceWriter } from '@actions/workflow-parser/templates/trace-writer';
import { YamlObjectReader } from '@actions/workflow-parser/workflows/yaml-object-reader';
import { parse } from 'yaml';
import type { Json } from '../github/ports.ts';

// The package's entry point imports its schema in a way that only bundlers accept, so the schema is loaded here.
const schemaFile = (createRequire(import.meta.url).resolve.paths('@actions/workflow-parser') ?? [])
  .map((directory) => `${directory}/@actions/workflow-parser/dist/workflow-v1.0.min.json`)
  .find(existsSync) as string;
const schema = TemplateSchema.load(new JSONObjectReader(undefined, readFileSync(schemaFile, 'utf8')));

const workflowCache = new Map<string, Json>();

/** Parses the workflow in `text`, normalizing `on` to a mapping. Throws if GitHub's parser reports an error. */
export function parseWorkflow(path: string, text: string): Json {
  if (workflowCache.has(text)) return workflowCache.get(text);
  const context = new TemplateContext(new TemplateValidationErrors(), schema, new NoOperationTraceWriter());
  const file = context.getFileId(path);
  readTemplate(context, 'workflow-root', new YamlObjectReader(file, text), file);
  const errors = context.errors.getErrors().map((error) => error.message);
  if (errors.length > 0) throw new Error(`Invalid workflow file: ${errors.join('\n')}`);

  const workflow = parse(text);
  const isMapping = typeof workflow.on === 'object' && !Array.isArray(workflow.on);
  const events = isMapping ? Object.keys(workflow.on) : [workflow.on].flat();
  workflow.on = Object.fromEntries(events.map((name) => [name, (isMapping && workflow.on[name]) || {}]));
  workflowCache.set(text, workflow);
  return workflow;
}
