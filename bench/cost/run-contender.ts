// Runs the reference workload through one contender.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { quoteShellArguments } from '../../src/text/shell-quote.ts';
import { getInstalledExecutable } from '../../test/harness/build.ts';
import { KEYS, type ModelServer, replyText } from '../../test/harness/model/index.ts';
import { CLOCK_ADVANCED_SIGNAL, OffsetClock } from '../../test/harness/runner/clock.ts';
import { type BenchmarkOptions, withLocalEnvironment } from '../environments.ts';
import { WAIT_FILE } from './actions.ts';
import { type ContenderControl, Provider } from './provider.ts';
import { Workload, type WorkloadOptions } from './workload.ts';

const RENEWAL_TIMEOUT_MS = 15_000;

export interface Contender {
  /** The directory of a Marathon build, or `undefined` for the bare loop. */
  buildRoot: string | undefined;
  vendors: Array<'anthropic' | 'openai'>;
  flags: string;
}

function createControl(model: ModelServer, directory: string, clock: OffsetClock): ContenderControl {
  const waitFile = join(directory, WAIT_FILE);
  let sendsRenewals = true;
  return {
    async waitForSlowCommand() {
      while (existsSync(directory) && !existsSync(waitFile)) await delay(10);
    },
    endSlowCommand: () => rmSync(waitFile, { force: true }),
    async advanceClock(ms, firesTimers) {
      const requestCount = model.requests.length;
      clock.advance(ms, firesTimers);
      process.kill(Number(readFileSync(join(directory, '../pid'), 'utf8')), CLOCK_ADVANCED_SIGNAL);
      // A contender that has let one entry expire is not waited for again.
      if (!firesTimers || !sendsRenewals) return;
      const renewal = model.waitForRequest(() => model.requests.length > requestCount).then(() => delay(0, true));
      sendsRenewals = await Promise.race([renewal, delay(RENEWAL_TIMEOUT_MS, false, { ref: false })]);
    },
  };
}

function buildCommand(
  { buildRoot, vendors, flags }: Contender,
  legCount: number,
  model: ModelServer,
  clock: OffsetClock,
) {
  const bareLoop = `for leg in $(seq ${legCount}); do
    claude -p "$TASK" --permission-mode acceptEdits --allowedTools Bash && git add -A && git commit -qm "Leg $leg"
  done`;
  const nodeArguments = quoteShellArguments(clock.nodeArguments);
  return [
    `echo $$ > ../pid; echo ${WAIT_FILE} >> .git/info/exclude`,
    !vendors.includes('anthropic') && 'unset ANTHROPIC_API_KEY; rm ../bin/claude',
    vendors.includes('openai') && `ln -s ${quoteShellArguments([getInstalledExecutable('codex')])} ../bin/codex`,
    vendors.includes('openai') && `export OPENAI_API_KEY=${KEYS.openai} OPENAI_BASE_URL=${model.openaiUrl}`,
    buildRoot ? `exec node ${nodeArguments} "$MARATHON" -q -a Bash --budget '$500' ${flags} "$TASK"` : bareLoop,
  ]
    .filter(Boolean)
    .join('\n');
}

export function runContender(options: BenchmarkOptions, contender: Contender, workloadOptions: WorkloadOptions) {
  const workload = new Workload(workloadOptions);
  const provider = new Provider(workload);
  const buildRoot = contender.buildRoot ?? options.buildRoot;
  return withLocalEnvironment(
    { ...options, buildRoot },
    () => replyText(''),
    async ({ model, sh, directory }) => {
      const clock = new OffsetClock(join(directory, '../clock'));
      const control = createControl(model, directory, clock);
      const abortController = new AbortController();
      model.script = (request) => {
        try {
          const response = provider.respond(request, control);
          // The server keeps every request, and a run sends several hundred megabytes.
          const previous = model.requests.findLast((other) => other.session === request.session && other !== request);
          if (previous && previous.turn > 1)
            Object.assign(previous, { raw: '', body: {}, toolResults: [], countTurnsBefore: () => undefined });
          return response;
        } catch (error) {
          abortController.abort();
          throw error;
        }
      };
      model.renewalScript = model.script;
      await sh(buildCommand(contender, workloadOptions.legCount, model, clock), abortController.signal);
      if (model.errors.length > 0) throw model.errors[0];
      if (!workload.isComplete) throw new Error('The contender ended before the workload was complete.');
      const summary = provider.ledger.summarize(workload.idleSessions);
      const summaryPath = join(directory, '.marathon/summary.json');
      const reportedUsd: number | undefined = contender.buildRoot
        ? JSON.parse(readFileSync(summaryPath, 'utf8')).costUsd
        : undefined;
      return { ...summary, reportedUsd, roles: workload.roles, requestCount: model.requests.length };
    },
  );
}
