// Times the commands and jobs that follow a run, after a small run and after a large one.
import { readExampleWorkflow } from '../test/harness/harness.ts';
import { callShell, replyText, reportComplete, type Script, writeHandoff } from '../test/harness/model/index.ts';
import {
  type BenchmarkOptions,
  getActionStep,
  TASK,
  waitForStatus,
  withHarness,
  withLocalEnvironment,
} from './environments.ts';
import { computeMedian, getTimestamp, printTable, roundTo } from './statistics.ts';

interface RunSize {
  legCount: number;
  filesPerLeg: number;
}

type RecordDuration = (name: string, durationMs: number) => void;

const RUN_SIZES: Record<string, RunSize> = {
  '1 leg, 1 file': { legCount: 1, filesPerLeg: 1 },
  '20 legs, 2,000 files': { legCount: 20, filesPerLeg: 100 },
};

const COMMANDS = {
  '--help': 'marathon --help',
  status: 'marathon status',
  logs: 'marathon logs',
  diff: 'marathon diff',
  // The run has ended, so `watch` exits after its first frame.
  watch: 'marathon watch',
  undo: 'marathon undo --yes',
  'undo --redo': 'marathon undo --redo --yes',
  init: 'marathon init --force --action acme/marathon-action@v1',
  // `doctor` exits with an error, because the repository has no remote.
  doctor: 'marathon doctor | grep -i claude',
};

const createFilesScript =
  ({ legCount, filesPerLeg }: RunSize): Script =>
  ({ turn, leg }) => {
    if (turn > 2) return replyText('Done.');
    if (turn === 2) return leg >= legCount ? reportComplete() : writeHandoff();
    return callShell(`for index in $(seq ${filesPerLeg}); do seq $index 200 | tee leg-${leg}-$index.txt; done`);
  };

function measureCommands(options: BenchmarkOptions, size: RunSize, recordDuration: RecordDuration) {
  return withLocalEnvironment(options, createFilesScript(size), async ({ sh }) => {
    await sh('marathon --gate off -a Bash "$TASK"');
    for (let round = 0; round < options.rounds; round++) {
      for (const [name, command] of Object.entries(COMMANDS)) {
        const startedAt = getTimestamp();
        await sh(command);
        recordDuration(`marathon ${name}`, getTimestamp() - startedAt);
      }
      await sh('rm -r .github');
    }
  });
}

function measureJobs(options: BenchmarkOptions, size: RunSize, recordDuration: RecordDuration) {
  const workflows = { 'marathon-wake.yml': readExampleWorkflow('marathon-wake.yml') };
  return withHarness(options, { model: createFilesScript(size), workflows, with: { gate: 'off' } }, async (harness) => {
    function recordJob(name: string, job: (typeof harness.jobs)[number] | undefined) {
      recordDuration(name, getActionStep(job).completedAt - getActionStep(job).startedAt);
    }

    /** Times the first job that `trigger` starts. Throws unless the model gets a request exactly if `startsLeg`. */
    async function measureJob(name: string, startsLeg: boolean, trigger: () => unknown) {
      const [jobCount, requestCount] = [harness.jobs.length, harness.model.requests.length];
      trigger();
      await waitForStatus(harness);
      if (harness.model.requests.length > requestCount !== startsLeg)
        throw new Error(`Expected startsLeg to be ${startsLeg} for "${name}".\n${harness.formatReport()}`);
      recordJob(name, harness.jobs[jobCount]);
      if (startsLeg) recordJob('relay job, nothing to do (goal 300)', harness.relayJobs.at(-1));
      // A review in the same second as the completion would be ambiguous.
      harness.advanceClock(2000);
    }

    const triggerWake = () => harness.github.actions.triggerSchedules();
    const requestChanges = () =>
      harness.maintainer.submitReview(
        harness.getPullRequest().number,
        '',
        [{ path: 'leg-1-1.txt', line: 1, body: 'Start at zero.' }],
        'REQUEST_CHANGES',
      );

    await measureJob('intake job, new task', true, () => harness.requestTask(`/marathon ${TASK}`));
    for (let round = 0; round < options.rounds; round++)
      await measureJob('wake job, nothing to do', false, triggerWake);
    await measureJob('intake job, review', true, requestChanges);
    // Without its event, only the wake job finds the review.
    harness.github.actions.shouldDropEvent = () => true;
    requestChanges();
    harness.github.actions.shouldDropEvent = () => false;
    await measureJob('wake job, auto-fix', true, triggerWake);
  });
}

export async function benchmarkCommands(options: BenchmarkOptions) {
  const rows: Record<string, Record<string, number>> = {};
  for (const [sizeName, size] of Object.entries(RUN_SIZES)) {
    const samples = new Map<string, number[]>();
    const recordDuration: RecordDuration = (name, ms) => samples.set(name, [...(samples.get(name) ?? []), ms]);
    await measureCommands(options, size, recordDuration);
    await measureJobs(options, size, recordDuration);
    for (const [name, durations] of samples)
      rows[name] = { ...rows[name], [sizeName]: roundTo(computeMedian(durations)) };
  }
  printTable('Commands and jobs after a run, in ms', rows);
}
