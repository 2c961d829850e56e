// Runs the real intake, relay and wake code as a job of the fake GitHub.

import { readContext } from '../../src/github/actions/context.ts';
import { ACTIONS_BOT } from '../../src/github/api/accounts.ts';
import { createClient } from '../../src/github/api/client.ts';
import { runIntake } from '../../src/github/jobs/intake/intake.ts';
import type { AgentRuntime } from '../../src/github/jobs/relay/ports.ts';
import { runRelay } from '../../src/github/jobs/relay/relay.ts';
import { runWake } from '../../src/github/jobs/wake/wake.ts';
import { readSettings } from '../../src/settings/read-settings.ts';
import { memoizeByText } from '../../src/text/memoize.ts';
import { interpolateAll } from '../harness/actions/expressions.ts';
import type { Conclusion, Execution, Job } from '../harness/actions/job.ts';
import type { Json } from '../harness/github/ports.ts';
import { createAgentBehavior } from './agent-behaviors.ts';
import { MemoryAgent } from './agents.ts';
import type { SimulationEnvironment } from './environment.ts';
import { createMemoryFetch } from './fetch.ts';
import { installRequestCache } from './frequent-reads.ts';
import { MemoryClone } from './git.ts';
import { createMemoryRemote } from './remote.ts';
import { ProcessClock } from './virtual-clock.ts';
import { type MemoryDirectory, MemoryWorkspace } from './workspace.ts';

// Preloads modules that the product imports lazily: the virtual clock would advance during a real import.
const [{ default: yaml }] = await Promise.all([import('yaml'), import('../../src/github/jobs/relay/run-engine.ts')]);

// Every relay job parses its workflow file. The library's function is pure, and seeds share few distinct files.
const parseYaml = yaml.parse;
const parseWorkflowFile = memoizeByText((text) => parseYaml(text, { merge: true }), 1000);
yaml.parse = (text: string, options?: Json) => (options?.merge ? parseWorkflowFile(text) : parseYaml(text, options));

installRequestCache();

const CANCEL_GRACE_MS = 10_000;

function createAgentRuntime(
  simulation: SimulationEnvironment,
  job: Job,
  clock: ProcessClock,
  clone: MemoryClone,
): AgentRuntime {
  const workspace = new MemoryWorkspace(clone, clock, simulation.shell);
  const files = new Map<string, Buffer>();
  simulation.workspaces.set(job, workspace);
  return {
    workspace,
    agents: {
      async start(request) {
        await clock.sleep(100);
        const directory = workspace.directories.get(request.directory) as MemoryDirectory;
        return new MemoryAgent(
          request,
          createAgentBehavior(simulation, request, directory),
          clock,
          simulation.createProvider(job),
        );
      },
    },
    capabilities: { capacity: 10, tools: [], withheldVariables: [], notices: [] },
    marathonDirectory: {
      read: (name) => (files.has(name) ? { content: files.get(name) as Buffer, fileVersion: '' } : undefined),
      write: (name, content) => void files.set(name, Buffer.from(content)),
      remove: (name) => void files.delete(name),
      list: () => [...files.keys()],
      clear: () => files.clear(),
    },

    close: async () => {},
  };
}

async function runJobCode(
  simulation: SimulationEnvironment,
  job: Job,
  clock: ProcessClock,
  cancellation: AbortSignal,
): Promise<Conclusion> {
  const { event, token, ...githubContext } = job.scope.github;
  const inputs = interpolateAll(job.definition.steps[0].with, job.scope);
  const variables = Object.entries(githubContext).map(([name, value]) => [
    `GITHUB_${name.toUpperCase()}`,
    String(value),
  ]);
  const environment = { ...Object.fromEntries(variables), 'INPUT_JOB-ID': String(job.id) };
  const context = readContext(environment, event);
  const settings = readSettings('action', ({ name }) => inputs[name], {});
  const isRelay = context.actor === ACTIONS_BOT && context.run !== undefined;

  let failed = false;
  const print = (text: string) => simulation.trace(`job ${job.run.id}: ${text}`);
  const log = {
    info: print,
    warn: print,
    setOutputs: () => {},
    fail(text: string) {
      failed = true;
      print(`FAILED: ${text}`);
    },
  };
  const fetch = createMemoryFetch(simulation.github, clock);
  const client = createClient({ context, settings, jobToken: token, fetch, clock, warn: print, onSecret() {} });
  const clone = new MemoryClone(simulation.git);
  const remote = createMemoryRemote(simulation, job, clock, clone);
  const common = { context, settings, client, clock, log, redact: (text: string) => text };

  await clock.sleep(simulation.random.between(100, 2000), cancellation);
  if (isRelay && simulation.shouldInjectFault('earlier step')) return 'failure';
  if (settings.wake) await runWake({ ...common, remote });
  else if (!isRelay) await runIntake({ ...common, environment, openRemote: async () => remote });
  else {
    const page = { startGroup() {}, endGroup() {}, writeSummary: async () => {} };
    const openAgentRuntime = async () => {
      if (simulation.shouldInjectFault('install')) throw new Error('npm could not install the CLI.');
      return createAgentRuntime(simulation, job, clock, clone);
    };
    const ports = { ...common, remote, abortSignal: cancellation, page, cache: simulation.cache, openAgentRuntime };
    await runRelay(ports, clock.now());
  }
  return failed ? 'failure' : 'success';
}

export function startSimulatedJob(simulation: SimulationEnvironment, job: Job): Execution {
  const clock = new ProcessClock(simulation.clock);
  const cancellation = new AbortController();
  let end = (_: Conclusion) => {};
  const done = new Promise<Conclusion>((resolve) => {
    end = (conclusion) => {
      clock.alive = false;
      resolve(conclusion);
    };
  });
  runJobCode(simulation, job, clock, cancellation.signal).then(end, (error) => {
    simulation.trace(`job ${job.run.id} threw: ${error.stack}`);
    if (error instanceof TypeError && error.message !== 'fetch failed')
      simulation.reportViolation('termination', `A job crashed: ${error.stack}`);
    end('failure');
  });
  return {
    done,
    kill: () => end('failure'),
    cancel() {
      cancellation.abort();
      clock.after(CANCEL_GRACE_MS, () => end('cancelled'));
    },
  };
}
