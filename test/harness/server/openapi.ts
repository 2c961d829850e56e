import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Ajv, type ValidateFunction } from 'ajv';
import type { RecordedCall } from '../github/api.ts';
import type { Json } from '../github/ports.ts';

const packageFile = createRequire(import.meta.url).resolve('@octokit/openapi/package.json');
const { version } = JSON.parse(readFileSync(packageFile, 'utf8'));
const ajv = new Ajv({
  strict: false,
  validateFormats: false,
  validateSchema: false,
  meta: false,
  inlineRefs: false,
  code: { optimize: false },
});
const validators = new Map<string, ValidateFunction>();
const operations = new Map<string, Json>();
let description: Json;

const resolveReference = (node: Json): Json =>
  node?.$ref
    ? node.$ref
        .split('/')
        .slice(1)
        .reduce((parent: Json, key: string) => parent[key], description)
    : node;

/**
 * Converts an OpenAPI schema to a JSON Schema that forbids undeclared fields. A response may omit required fields: the
 * fake sends only those that it models, so code that reads any other fails its test.
 */
function toJsonSchema(node: Json, isResponse: boolean, allowsExtraFields = false): Json {
  const {
    type,
    nullable,
    properties,
    items,
    required,
    oneOf,
    anyOf,
    allOf,
    additionalProperties,
    maxLength,
    maxProperties,
    enum: values,
  } = resolveReference(node);
  const convertAll = (nodes: Json[] | undefined, isOpen: boolean) =>
    nodes?.map((child) => toJsonSchema(child, isResponse, isOpen));
  const schema: Json = {
    type,
    maxLength,
    maxProperties,
    enum: values,
    items: items && toJsonSchema(items, isResponse),
  };
  schema.anyOf = convertAll(oneOf ?? anyOf, allowsExtraFields || Boolean(properties));
  schema.allOf = convertAll(allOf, true);
  if (!isResponse) schema.required = required;
  if (properties)
    schema.properties = Object.fromEntries(
      Object.entries(properties).map(([name, child]) => [name, toJsonSchema(child, isResponse)]),
    );
  if (properties && !allowsExtraFields && !allOf && !additionalProperties) schema.additionalProperties = false;
  return nullable ? { anyOf: [{ type: 'null' }, schema] } : schema;
}

function extractOperation(route: string) {
  description ??= JSON.parse(readFileSync(join(dirname(packageFile), 'generated/api.github.com.json'), 'utf8'));
  const [method = '', path = ''] = route.split(' ');
  const operation = description.paths[path]?.[method.toLowerCase()];
  if (!operation) return null;
  const getBodySchema = (message: Json, isResponse: boolean) => {
    const schema = resolveReference(message)?.content?.['application/json']?.schema;
    return schema ? toJsonSchema(schema, isResponse) : true;
  };
  const parameters = (operation.parameters ?? [])
    .map(resolveReference)
    .filter((parameter: Json) => parameter.in === 'query');
  return {
    query: Object.fromEntries(
      parameters.map(({ name, schema }: Json) => [name, resolveReference(schema).enum ?? null]),
    ),
    request: getBodySchema(operation.requestBody, false),
    replies: Object.fromEntries(
      Object.entries(operation.responses)
        .filter(([status]) => Number(status) < 400)
        .map(([status, reply]) => [status, getBodySchema(reply, true)]),
    ),
  };
}

/** Loads the schemas of `route`. The full description is 13 MB, so each operation is cached in a file between test runs. */
function loadOperation(route: string) {
  if (!operations.has(route)) {
    const file = join(tmpdir(), `marathon-openapi-${version}-${process.getuid?.()}`, encodeURIComponent(route));
    if (!existsSync(file)) {
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(`${file}.${process.pid}`, JSON.stringify(extractOperation(route)));
      renameSync(`${file}.${process.pid}`, file);
    }
    operations.set(route, JSON.parse(readFileSync(file, 'utf8')));
  }
  return operations.get(route);
}

/** Reduces `schema` to the properties present in `values`, because compilation dominates validation time. */
function narrowSchema(schema: Json, values: Json[]): Json {
  if (schema === true) return true;
  const present = values.filter((value) => value !== null && typeof value === 'object');
  const { properties, items, anyOf, allOf } = schema;
  const used = Object.keys(properties ?? {}).filter((name) => present.some((value) => name in value));
  const narrowedProperties = used.map((name) => {
    const propertyValues = present.map((value) => value[name]);
    return [name, narrowSchema(properties[name], propertyValues)];
  });
  return {
    ...schema,
    properties: properties && Object.fromEntries(narrowedProperties),
    items: items && narrowSchema(items, present.flat()),
    anyOf: anyOf?.map((subschema: Json) => narrowSchema(subschema, values)),
    allOf: allOf?.map((subschema: Json) => narrowSchema(subschema, values)),
  };
}

function validateValue(label: string, schema: Json, value: Json) {
  const text = JSON.stringify(narrowSchema(schema, [value]));
  const validate = validators.get(text) ?? ajv.compile(JSON.parse(text));
  validators.set(text, validate);
  if (validate(value)) return [];
  return (validate.errors ?? []).map(
    ({ instancePath, message, params }) => `${label}${instancePath} ${message} ${JSON.stringify(params)}`,
  );
}

/** Lists the ways in which a request or its response violates GitHub's OpenAPI description. */
export function findViolations({ route, url, body, response, fault }: RecordedCall): string[] {
  if (response.status === 501) return [`${route}: ${response.body.message}`];
  if (route === 'POST /graphql' || response.status === 401) return [];
  const operation = loadOperation(route);
  if (!operation) return [`${route}: GitHub has no such operation`];
  const problems = validateValue('request', operation.request, body);
  for (const [name, value] of url.searchParams) {
    if (!(name in operation.query) || operation.query[name]?.includes(value) === false)
      problems.push(`unknown query ${name}=${value}`);
  }
  if (!fault && response.status < 400 && response.status !== 304 && typeof response.body !== 'string') {
    const schema = operation.replies[response.status];
    if (schema) problems.push(...validateValue('reply', schema, JSON.parse(JSON.stringify(response.body ?? null))));
    else problems.push(`undeclared status ${response.status}`);
  }
  return problems.map((problem) => `${route}: ${problem}`);
}
