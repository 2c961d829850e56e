import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { evaluateCondition, interpolate, interpolateAll } from '../actions/expressions.ts';
import type { Conclusion, Execution, Job } from '../actions/job.ts';
import { COMPILE_CACHE_ARGUMENTS } from '../build.ts';
import type { Json } from '../github/ports.ts';
import { getRuntimeToken } from '../server/cache.ts';
import type { OffsetClock } from './clock.ts';
import { JobEnvironment } from './job-environment.ts';
import { JobLog } from './log.ts';
import { getActionVariables, getRunnerVariables, node24 } from './variables.ts';

export interface RunnerOptions {
  /** The parent directory of all job environments. */
  directory: string;
  /** Resolves a `uses:` value to the action's directory. */
  resolveAction(uses: string): string | undefined;
  /** Added to every step's environment. */
  env: Record<string, string>;
  clock: OffsetClock;
  onLine(line: string): void;
}

type StepResult = Awaited<ReturnType<JobEnvironment['run']>>;

/** Executes one job's steps with real processes. */
export class JobRunner implements Execution {
  done: Promise<Conclusion>;
  environment: JobEnvironment;
  #job: Job;
  #options: RunnerOptions;
  #log: JobLog;
  #postSteps: { name: string; if: Json; run(): Promise<StepResult> }[] = [];

  constructor(job: Job, options: RunnerOptions) {
    this.#job = job;
    this.#options = options;
    this.#log = new JobLog(job, options.onLine);
    // On GitHub all jobs have the same paths, and cache entries depend on them. Jobs of one group never overlap, so they share a directory.
    const name = job.group ?? job.run.group ?? `job-${job.id}`;
    this.environment = new JobEnvironment(join(options.directory, name.replace(/[^\w-]/g, '_')), job, this.#log);
    job.scope.github.workspace = this.environment.workspace;
    job.scope.runner = { os: 'Linux', arch: 'X64', temp: this.environment.temp, name: `GitHub Actions ${job.id}` };
    job.scope.steps = {};
    for (const secret of [getRuntimeToken(job), ...Object.values<string>(job.scope.secrets)]) this.#log.addMask(secret);
    this.done = this.#runSteps();
  }

  cancel() {
    this.#job.scope.job.status = 'cancelled';
    this.#log.write('##[error]The operation was canceled.');
    this.environment.interrupt();
  }

  kill() {
    this.environment.killProcesses();
  }

  async #runSteps(): Promise<Conclusion> {
    const { definition, scope } = this.#job;
    for (const step of definition.steps) {
      scope.env = { ...interpolateAll(definition.env, scope), ...this.environment.exportedVariables };
      const name = step.name ?? `Run ${step.uses ?? step.run.split('\n')[0]}`;
      await this.#runAndRecordStep({ ...step, name }, () => this.#runStep(step));
    }
    for (const post of this.#postSteps.reverse()) await this.#runAndRecordStep(post, post.run);
    this.environment.killProcesses();
    return scope.job.status;
  }

  async #runAndRecordStep(step: Json, run: () => Promise<StepResult>) {
    const job = this.#job;
    if (job.interruption === 'killed' || job.interruption === 'reclaimed') return;
    if (!evaluateCondition(step.if, job.scope)) return void job.steps.push({ name: step.name, conclusion: 'skipped' });
    const record: Job['steps'][number] = { name: step.name, startedAt: Date.now() };
    const previousStatus = job.scope.job.status;
    job.steps.push(record);
    this.#log.write(`##[step]${step.name}`);
    const { ok, outputs } = await run().catch((error) => {
      this.#log.write(`##[error]${error.message}`);
      return { ok: false, outputs: {} };
    });
    record.completedAt = Date.now();
    let outcome: Conclusion = ok ? 'success' : 'failure';
    if (job.scope.job.status !== previousStatus) outcome = 'cancelled';
    record.conclusion = outcome === 'failure' && step['continue-on-error'] ? 'success' : outcome;
    if (record.conclusion === 'failure' && previousStatus === 'success') job.scope.job.status = 'failure';
    if (step.id) job.scope.steps[step.id] = { outputs, outcome, conclusion: record.conclusion };
    Object.assign(job.outputs, outputs);
  }

  async #runStep(step: Json): Promise<StepResult> {
    const { environment } = this;
    const { scope } = this.#job;
    const env = {
      ...getRunnerVariables(this.#job, environment),
      ...this.#options.env,
      ...scope.env,
      ...interpolateAll(step.env, scope),
    };
    const inputs = interpolateAll(step.with, scope);
    if (step.run !== undefined) {
      const script = join(environment.temp, `step-${this.#job.steps.length}.sh`);
      writeFileSync(script, interpolate(step.run, scope));
      return environment.run('bash', ['-e', script], env, step['working-directory']);
    }
    if (step.uses.startsWith('actions/checkout@')) {
      return environment.run('bash', [join(import.meta.dirname, 'checkout.sh')], {
        ...env,
        INPUT_REF: inputs.ref ?? '',
        INPUT_TOKEN: inputs.token ?? scope.github.token,
        INPUT_DEPTH: inputs['fetch-depth'] ?? '1',
        INPUT_PERSIST: inputs['persist-credentials'] ?? 'true',
      });
    }
    // Setup actions are no-ops: jobs use the host's toolchains.
    if (/\/(setup-\w+|action-setup)@/.test(step.uses)) return { ok: true, outputs: {}, state: {} };
    const directory = step.uses.startsWith('./')
      ? join(environment.workspace, step.uses)
      : this.#options.resolveAction(step.uses);
    if (!directory) throw new Error(`Unable to resolve action ${step.uses}`);
    return this.#runAction(step.uses, directory, inputs, env);
  }

  async #runAction(
    uses: string,
    directory: string,
    stepInputs: Record<string, string>,
    stepEnv: Record<string, string>,
  ) {
    const { inputs: declared = {}, runs } = parse(readFileSync(join(directory, 'action.yml'), 'utf8'));
    if (runs.using !== 'node24') throw new Error(`runs.using must be node24, but ${uses} has ${runs.using}.`);
    const unexpected = Object.keys(stepInputs).filter((name) => !(name in declared));
    if (unexpected.length > 0) this.#log.processLine(`::warning::Unexpected input(s) '${unexpected.join("', '")}'`);
    const defaults = Object.entries<Json>(declared).map(([name, input]) => [
      name,
      interpolate(input.default, this.#job.scope),
    ]);
    const prefixNames = (prefix: string, entries: string[][]) =>
      Object.fromEntries(entries.map(([name, value]) => [prefix + name, value]));
    const inputs = [...defaults, ...Object.entries(stepInputs)].map(([name = '', value = '']) => [
      name.replaceAll(' ', '_').toUpperCase(),
      value,
    ]);
    const [repository = '', ref = ''] = uses.split('@');
    const env = {
      ...stepEnv,
      ...getActionVariables(this.#job),
      ...prefixNames('INPUT_', inputs),
      GITHUB_ACTION_REPOSITORY: repository,
      GITHUB_ACTION_REF: ref,
    };
    const runEntryPoint = (entry: string, state: Record<string, string>) =>
      this.environment.run(
        node24,
        [...COMPILE_CACHE_ARGUMENTS, ...this.#options.clock.nodeArguments, join(directory, entry)],
        {
          ...env,
          ...prefixNames('STATE_', Object.entries(state)),
        },
      );

    const result = await runEntryPoint(runs.main, {});
    if (runs.post)
      this.#postSteps.push({
        name: `Post Run ${uses}`,
        if: runs['post-if'] ?? 'always()',
        run: () => runEntryPoint(runs.post, result.state),
      });
    return result;
  }
}
