// Compares the gap between legs and the size of a leg's first request with a bare shell loop and any peer tools.
import {
  callShell,
  KEYS,
  type ModelRequest,
  replyText,
  reportComplete,
  type Script,
  writeHandoff,
} from '../test/harness/model/index.ts';
import { type BenchmarkOptions, TASK, waitForStatus, withHarness, withLocalEnvironment } from './environments.ts';
import { computeMedian, printTable, roundTo } from './statistics.ts';

const LEG_COUNT = 8;
/** Model latency. A real leg takes minutes; this is long enough for background work to finish before the leg ends. */
const MODEL_LATENCY_MS = 500;

const BARE_LOOP = `for leg in $(seq ${LEG_COUNT}); do
  claude -p "$TASK" --permission-mode acceptEdits --allowedTools Bash
  git add -A && git commit -qm "Leg $leg"
done`;

/** Scripts the same three turns for every tool: an edit, a handoff, and a final reply with no delay. */
export const createAppendLineScript =
  (legCount: number, delayMs: number): Script =>
  ({ turn, leg, role }) => {
    if (turn > 2) return replyText('Done.');
    if (turn === 1) return { ...callShell('echo $RANDOM$RANDOM >> log.txt'), delayMs };
    if (!role) return { ...callShell('echo handoff > NOTES.md'), delayMs };
    return { ...(leg === legCount ? reportComplete() : writeHandoff()), delayMs };
  };

export function getLegTimings(requests: ModelRequest[]) {
  const firsts = requests.filter(({ turn }) => turn === 1);
  const gaps = firsts.slice(1).map((first) => first.at - (requests[requests.indexOf(first) - 1]?.at ?? Number.NaN));
  return { firsts, gaps };
}

/** Returns the fraction of `current`, in prompt cache order, that is a common prefix with `previous`. */
function computeCommonPrefixRatio(previous: ModelRequest, current: ModelRequest) {
  // Codex assigns each item an `id`, which is not part of the prompt.
  const [a = '', b = ''] = [previous, current].map(({ body }) =>
    JSON.stringify([body.tools, body.system, body.messages ?? body.input], (key, value) => (key === 'id' ? '' : value)),
  );
  let prefixLength = 0;
  while (prefixLength < b.length && a[prefixLength] === b[prefixLength]) prefixLength++;
  return prefixLength / b.length;
}

function runInShell(options: BenchmarkOptions, command: string) {
  const script = createAppendLineScript(LEG_COUNT, MODEL_LATENCY_MS);
  return withLocalEnvironment(options, script, async ({ model, sh }) => {
    // A peer tool may have no leg limit, so it is aborted after `LEG_COUNT` legs.
    const abortController = new AbortController();
    void model
      .waitForRequest(() => getLegTimings(model.requests).firsts.length > LEG_COUNT)
      .then(() => abortController.abort());
    await sh(command, abortController.signal);
    return model.requests;
  });
}

function runInAction(options: BenchmarkOptions, inputs: Record<string, string>) {
  return withHarness(
    options,
    { model: createAppendLineScript(LEG_COUNT, MODEL_LATENCY_MS), with: { gate: 'off', ...inputs } },
    async (harness) => {
      harness.requestTask(`/marathon ${TASK}`);
      await waitForStatus(harness);
      return harness.model.requests;
    },
  );
}

function createBuildRunners(options: BenchmarkOptions, nameSuffix: string) {
  return {
    [`action${nameSuffix}`]: () => runInAction(options, {}),
    [`action, Codex${nameSuffix}`]: () => runInAction(options, { workers: 'codex', 'openai-api-key': KEYS.openai }),
    [`command${nameSuffix}`]: () => runInShell(options, 'marathon --gate off -a Bash "$TASK"'),
  };
}

export async function benchmarkLegs(options: BenchmarkOptions) {
  const runners: Record<string, () => Promise<ModelRequest[]>> = {
    'bare loop': () => runInShell(options, BARE_LOOP),
    ...createBuildRunners(options, ''),
    ...(options.baseline && createBuildRunners({ ...options, buildRoot: options.baseline }, ' (baseline)')),
    ...Object.fromEntries(
      Object.entries(options.peers).map(([name, command]) => [name, () => runInShell(options, command)]),
    ),
  };

  const samples = Object.keys(runners).map((name) => ({
    name,
    gaps: [] as number[],
    bytes: [] as number[],
    same: [] as number[],
  }));
  for (let round = 0; round < options.rounds; round++) {
    for (const { name, gaps, bytes, same } of samples) {
      const timings = getLegTimings((await runners[name]?.()) ?? []);
      gaps.push(...timings.gaps);
      bytes.push(...timings.firsts.map((first) => first.bytes - TASK.length));
      same.push(
        ...timings.firsts
          .slice(1)
          .map((first, index) => computeCommonPrefixRatio(timings.firsts[index] as ModelRequest, first)),
      );
    }
  }
  const [bareGap, bareBytes] = [computeMedian(samples[0]?.gaps ?? []), computeMedian(samples[0]?.bytes ?? [])];
  const rows = samples.map(({ name, gaps, bytes, same }) => [
    name,
    {
      'gap ms': roundTo(computeMedian(gaps)),
      'gap × bare (goal 0.5)': roundTo(computeMedian(gaps) / bareGap, 2),
      'first request kB': roundTo(computeMedian(bytes) / 1000, 1),
      'size × bare (goal 0.5)': roundTo(computeMedian(bytes) / bareBytes, 2),
      'same prefix %': roundTo(100 * computeMedian(same), 1),
    },
  ]);
  printTable('From one leg to the next', Object.fromEntries(rows));
}
