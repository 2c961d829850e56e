// Reduces the repository's CI workflows to the jobs of one pull request on Linux, with no expression left.
import { globSync } from 'node:fs';
import { join, posix } from 'node:path';
import { parseDocument } from 'yaml';
import * as z from 'zod';
import { readBytesIfExists } from '../../system/text-file.ts';
import { interpolate, interpolateValues, isSkipped, RUNNER_SCOPE, type Scope } from './ci-expressions.ts';
import { WORKFLOWS_DIRECTORY } from './workflows.ts';

const MAX_NESTING_DEPTH = 3;

/** The value for a toolchain action's input whose own value is known only at run time. */
const FALLBACK_INPUTS: Readonly<Record<string, string>> = {
  'node-version': 'lts/*',
  'python-version': '3.x',
  'ruby-version': 'ruby',
  'go-version': 'stable',
  toolchain: 'stable',
};

/** A key without a value is empty, not the word `null`. */
const scalarSchema = z.unknown().transform((value) => String(value ?? ''));
const textSchema = z.coerce.string().optional();
const valuesSchema = z.record(z.string(), scalarSchema).catch({});
const inputsSchema = z.record(z.string(), z.object({ default: textSchema }).catch({})).catch({});
const defaultsSchema = z
  .object({ run: z.object({ 'working-directory': textSchema }) })
  .optional()
  .catch(undefined);
const stepSchema = z.object({
  if: textSchema,
  uses: textSchema,
  run: textSchema,
  shell: textSchema,
  'working-directory': textSchema,
  with: valuesSchema,
  env: valuesSchema,
});
const serviceSchema = z.object({
  image: z.string(),
  env: valuesSchema,
  ports: z.array(z.coerce.string()).catch([]),
  options: textSchema,
});
const jobSchema = z.object({
  uses: textSchema,
  with: valuesSchema,
  'runs-on': z.unknown().optional(),
  container: z.unknown().optional(),
  strategy: z.object({ matrix: z.record(z.string(), z.unknown()) }).catch({ matrix: {} }),
  services: z.record(z.string(), serviceSchema).catch({}),
  defaults: defaultsSchema,
  env: valuesSchema,
  steps: z.array(stepSchema).catch([]),
});
const workflowSchema = z.object({
  name: textSchema,
  on: z.any(),
  defaults: defaultsSchema,
  env: valuesSchema,
  jobs: z.record(z.string(), jobSchema).catch({}),
});
const compositeActionSchema = z.object({ inputs: inputsSchema, runs: z.object({ steps: z.array(stepSchema) }) });

type Workflow = z.infer<typeof workflowSchema>;
export type Service = z.infer<typeof serviceSchema>;

export type CiStep =
  { uses: string; with: Record<string, string> } | { run: string; directory: string; env: Record<string, string> };

export interface CiJob {
  /** The workflow's path, relative to the repository root. */
  path: string;
  id: string;
  /** The job runs in a container or on macOS, so its steps may not work on the Linux runner. */
  hasOtherPlatform: boolean;
  services: Record<string, Service>;
  env: Record<string, string>;
  steps: CiStep[];
}

function readYaml(root: string, path: string): unknown {
  const text = new TextDecoder().decode(readBytesIfExists(join(root, path)));
  // Every scalar but a boolean stays text, so that version 3.10 does not become 3.1.
  const document = parseDocument(text, { schema: 'failsafe', customTags: ['bool', 'null'] });
  return document.errors.length > 0 ? undefined : document.toJS();
}

/** Lists the workflows that run on a push or a pull request. */
export function listCiWorkflows(root: string): Array<Workflow & { path: string }> {
  return globSync('*.{yml,yaml}', { cwd: join(root, WORKFLOWS_DIRECTORY) })
    .sort()
    .flatMap((name) => {
      const path = `${WORKFLOWS_DIRECTORY}/${name}`;
      const workflow = workflowSchema.safeParse(readYaml(root, path)).data;
      return workflow && /"(?:push|pull_request)"/.test(JSON.stringify(workflow.on ?? '')) ? { ...workflow, path } : [];
    });
}

const UNUSUAL_MATRIX_VALUE =
  /windows|macos|darwin|arm|aarch|nightly|beta|head|-dev|-ea\b|preview|alpha|\drc|-rc|pypy|jruby|truffle|lowest|(?<!"lint":)"lint"(?!:)|mypy|docs|no-default|musl|i686|-m32|sanitiz\w*":true|"experimental":true/i;

/** Prefers a usual value on Linux: `stable`, or else the highest version, or else the first. */
function selectMatrixValue(values: unknown[]): unknown {
  const usualValues = values.filter((value) => !UNUSUAL_MATRIX_VALUE.test(JSON.stringify(value)));
  const getVersion = (value: unknown): string =>
    /\d[\d.]*(?=x?")/.exec(JSON.stringify(value).replaceAll(/ubuntu-[\d.]+/g, ''))?.[0] ?? '';
  const [newest] = usualValues.toSorted((a, b) => getVersion(b).localeCompare(getVersion(a), 'en', { numeric: true }));
  return usualValues.find((value) => /^"ubuntu-latest"$|"stable"/.test(JSON.stringify(value))) ?? newest ?? values[0];
}

function selectMatrixEntry({ include, exclude, ...axes }: Record<string, unknown>): Record<string, unknown> {
  const entry = Object.fromEntries(
    Object.entries(axes).map(([name, values]) => [name, Array.isArray(values) ? selectMatrixValue(values) : values]),
  );
  const additions: object[] = Array.isArray(include) ? include : [];
  if (Object.keys(entry).length === 0) return { ...(selectMatrixValue(additions) as object) };
  const matchesEntry = (addition: object): boolean =>
    Object.entries(addition ?? {}).every(([name, value]) => !(name in axes) || entry[name] === value);
  return Object.assign(entry, ...additions.filter(matchesEntry));
}

function withInputs(scope: Scope, declared: z.infer<typeof inputsSchema>, passed: Record<string, string>): Scope {
  const defaults = Object.fromEntries(Object.entries(declared).map(([name, input]) => [name, input.default ?? '']));
  return { ...scope, inputs: interpolateValues({ ...defaults, ...passed }, scope) };
}

/** Checks run in other checkouts than the job's, so the workspace's path is computed. At the root it is `.`. */
function withWorkspaceResolved(script: string, directory: string | undefined): string {
  const isAtRoot = directory === '.' && !/\b(?:cd|pushd) /.test(script);
  const workspace = /\$(?:GITHUB_WORKSPACE\b|\{GITHUB_WORKSPACE\}|\{\{\s*github\.workspace\s*\}\})/g;
  return script.replace(workspace, () => (isAtRoot ? '.' : '$(git rev-parse --show-toplevel)'));
}

/** Expands local composite actions, and omits the steps that are skipped or that need run-time values. */
function resolveSteps(
  root: string,
  steps: z.infer<typeof stepSchema>[],
  scope: Scope,
  directory = '.',
  depth = 0,
): CiStep[] {
  return steps.flatMap((step): CiStep[] => {
    if (isSkipped(step.if, scope)) return [];
    if (step.uses?.startsWith('./')) {
      const source = readYaml(root, `${step.uses}/action.yml`) ?? readYaml(root, `${step.uses}/action.yaml`);
      const action = compositeActionSchema.safeParse(source).data;
      if (!action || depth >= MAX_NESTING_DEPTH) return [];
      return resolveSteps(root, action.runs.steps, withInputs(scope, action.inputs, step.with), '.', depth + 1);
    }
    // A retry action takes its shell command as an input.
    const script = step.uses?.includes('/retry@') ? step.with.command : step.run;
    if (step.uses && !script) {
      const fallbacks = Object.entries(FALLBACK_INPUTS).filter(
        ([name]) => interpolate(step.with[name] ?? '', scope) === undefined,
      );
      return [{ uses: step.uses, with: { ...Object.fromEntries(fallbacks), ...interpolateValues(step.with, scope) } }];
    }
    const stepDirectory = interpolate(step['working-directory'] ?? directory, scope);
    const run = interpolate(withWorkspaceResolved(script ?? '', stepDirectory), scope);
    if (!run || stepDirectory === undefined || /^(?:pwsh|powershell|cmd|python)/.test(step.shell ?? '')) return [];
    return [{ run, directory: posix.normalize(stepDirectory), env: interpolateValues(step.env, scope) }];
  });
}

/** Makes the directories of `steps` relative to the repository, if the job checks that out below the workspace. */
function withRootCheckout(steps: CiStep[]): CiStep[] {
  const checkout = steps.find(
    (step) => 'uses' in step && step.uses.startsWith('actions/checkout@') && !step.with.repository,
  );
  const path = checkout && 'uses' in checkout && checkout.with.path;
  if (!path) return steps;
  const toRelative = (directory: string): string =>
    posix.relative(`/${path}`, `/${directory}`).replace(/^(?:\.\..*)?$/, '.');
  return steps.map((step) => ('run' in step ? { ...step, directory: toRelative(step.directory) } : step));
}

/** `github.workspace` resolves to `.`, which is wrong for a variable that must hold an absolute path. */
const withoutWorkspacePaths = (env: Record<string, string>): Record<string, string> =>
  Object.fromEntries(
    Object.entries(env).filter(([name, value]) => !(/(?:GOPATH|HOME)$/.test(name) && value.startsWith('.'))),
  );

/** GitHub maps such a port to a random one, which a check could not name. It is mapped to the same number instead. */
const UNMAPPED_PORT = /^(\d+)(?:\/tcp)?$/;

/** Returns the value of the `job.services` context. */
function mapServicePorts(services: Record<string, Service>): Scope {
  const toEntry = (port: string): string[] =>
    port.replace('/tcp', '').replace(UNMAPPED_PORT, '$1:$1').split(':').reverse();
  return Object.fromEntries(
    Object.entries(services).map(([name, { ports }]) => [name, { ports: Object.fromEntries(ports.map(toEntry)) }]),
  );
}

function resolveJobs(root: string, workflow: Workflow & { path: string }, outerScope: Scope, depth = 0): CiJob[] {
  return Object.entries(workflow.jobs).flatMap(([id, job]): CiJob[] => {
    const matrixScope = { ...outerScope, matrix: selectMatrixEntry(job.strategy.matrix) };
    if (job.uses?.startsWith('./')) {
      const called = workflowSchema.safeParse(readYaml(root, job.uses)).data;
      if (!called || depth >= MAX_NESTING_DEPTH) return [];
      const scope = withInputs(matrixScope, inputsSchema.parse(called.on?.workflow_call?.inputs), job.with);
      return resolveJobs(root, { ...called, path: posix.normalize(job.uses) }, scope, depth + 1);
    }
    const runner = interpolate(String(job['runs-on']), matrixScope) ?? '';
    if (/windows/i.test(runner)) return [];
    const env = interpolateValues({ ...workflow.env, ...job.env }, matrixScope);
    const scope = { ...matrixScope, env, job: { services: mapServicePorts(job.services) } };
    const services = Object.entries(job.services).flatMap(([name, service]) => {
      const image = interpolate(service.image, scope);
      const options = service.options && interpolate(service.options, scope);
      const ports = service.ports.flatMap((port) => interpolate(port, scope)?.replace(UNMAPPED_PORT, '$1:$1') ?? []);
      return image ? [[name, { image, env: interpolateValues(service.env, scope), ports, options }]] : [];
    });
    const steps = resolveSteps(root, job.steps, scope, (job.defaults ?? workflow.defaults)?.run['working-directory']);
    return [
      {
        path: workflow.path,
        id,
        hasOtherPlatform: Boolean(job.container) || /macos/i.test(runner),
        services: Object.fromEntries(services),
        env: withoutWorkspacePaths(env),
        steps: withRootCheckout(steps),
      },
    ];
  });
}

export const listCiJobs = (root: string): CiJob[] =>
  listCiWorkflows(root).flatMap((workflow) => resolveJobs(root, workflow, { ...RUNNER_SCOPE, inputs: {} }));
