import {
  callWriteFile,
  parseBriefId,
  replyKickoff,
  replyPlan,
  reportComplete,
  type Script,
  scriptLeg,
  scriptRoles,
  withResponseDefaults,
  writeHandoff,
} from '../test/harness/model/index.ts';
import { type BenchmarkOptions, TASK, waitForStatus, withHarness } from './environments.ts';
import { computeMedian, printTable, roundTo } from './statistics.ts';

const REPLY_DELAY_MS = 3000;

export function createBriefsScript(count: number, delayMs: number) {
  // A solo run has no plan, so its worker completes one brief's edits per leg.
  const worker: Script = (conversation) => {
    const briefName = parseBriefId(conversation);
    const edits = [1, 2, 3].map((step) => callWriteFile(`${briefName ?? conversation.leg}-${step}.txt`, 'done\n'));
    return scriptLeg(
      ...edits,
      briefName || conversation.leg === count ? reportComplete() : writeHandoff(),
    )(conversation);
  };
  const names = Array.from({ length: count }, (_, index) => `part${index + 1}`);
  return scriptRoles({
    kickoff: replyKickoff({ splits: true }),
    planner: replyPlan(...names),
    worker: withResponseDefaults({ delayMs }, worker),
  });
}

function measureLegsAndMerges(options: BenchmarkOptions, mode: string) {
  return withHarness(
    options,
    { model: createBriefsScript(4, REPLY_DELAY_MS), with: { check: 'true', mode } },
    async (harness) => {
      harness.requestTask(`/marathon ${TASK}`);
      await waitForStatus(harness);
      const events = harness.readJournal();
      const first = events.find(({ step }) => step?.kind === 'leg');
      const last = events.findLast(({ type }) => type === 'merged' || type === 'leg-ended');
      if (events.filter(({ type }) => type === 'leg-ended').length !== 4)
        throw new Error(`Expected 4 leg-ended events.\n${harness.formatReport()}`);
      return (last.at - first.at) / 1000;
    },
  );
}

export async function benchmarkParallelWorkers(options: BenchmarkOptions) {
  const [soloSeconds, parallelSeconds]: [number[], number[]] = [[], []];
  for (let round = 0; round < Math.min(options.rounds, 3); round++) {
    soloSeconds.push(await measureLegsAndMerges(options, 'solo'));
    parallelSeconds.push(await measureLegsAndMerges(options, 'balanced'));
  }
  const row = {
    'solo s': roundTo(computeMedian(soloSeconds), 1),
    'four workers s': roundTo(computeMedian(parallelSeconds), 1),
  };
  printTable('Four briefs, first leg to last merge', [
    { ...row, 'times as fast (goal 3.5)': roundTo(computeMedian(soloSeconds) / computeMedian(parallelSeconds), 2) },
  ]);
}
