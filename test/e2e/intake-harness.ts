import { e2eTest } from '../harness/e2e-test.ts';
import type { Harness, HarnessOptions } from '../harness/harness.ts';

/** Defines an e2e test in which only intake jobs run: GitHub accepts each relay dispatch but starts no job. */
export function intakeTest(name: string, options: HarnessOptions, testBody: (harness: Harness) => unknown) {
  e2eTest(name, options, (harness) => {
    harness.github.faults.fallback = ({ route, body }) =>
      route.endsWith('/dispatches') && body.inputs.run ? { kind: 'lost' } : undefined;
    return testBody(harness);
  });
}

/** Returns the run id of each relay dispatch, in order. */
export const getDispatchedRunIds = (harness: Harness) =>
  harness.github.api.calls.filter(({ route }) => route.endsWith('/dispatches')).map(({ body }) => body.inputs.run);

export const getStartEvent = (harness: Harness, run: number | string = 1) => harness.readJournal(run)[0];

export const readStoredText = (harness: Harness, name: string, run: number | string = 1) =>
  harness.readFile(`texts/${name}`, `refs/marathon/runs/${run}`);

/** Returns the bodies of Marathon's comments on `threadNumber` (default: all threads), excluding the board. */
export const getReplies = (harness: Harness, threadNumber?: number) =>
  harness
    .getComments(threadNumber)
    .map(({ body }) => body as string)
    .filter((body) => body.startsWith('<!-- marathon') && !body.includes('key=board'));

export const getMarathonRefs = (harness: Harness) =>
  [...harness.repository.listRefs().keys()].filter((ref) => ref.includes('marathon/'));
