// Spawned by act.test.ts in a separate network namespace. Prints the run's result to stdout as JSON.

import { startHarness } from '../harness/harness.ts';
import { callWriteFile, reportComplete, scriptLegs } from '../harness/model/index.ts';
import { runWithAct } from '../harness/runner/act.ts';

const harness = await startHarness({
  runner: runWithAct,
  files: {
    'package.json': JSON.stringify({ name: 'project', scripts: { test: 'grep -q 42 answer.txt' } }),
    'package-lock.json': JSON.stringify({ name: 'project', lockfileVersion: 3, packages: {} }),
  },
  with: { gate: 'off', setup: 'npm ci', check: 'npm test' },
  model: scriptLegs([callWriteFile('answer.txt', '42'), reportComplete('Add the answer')]),
});
try {
  harness.requestTask('/marathon Add the answer');
  await harness.waitUntilIdle();
  const jobs = harness.jobs.map(({ run, conclusion, log }) => ({ event: run.event.name, conclusion, log }));
  console.log(
    JSON.stringify({
      jobs,
      pull: harness.getPullRequest(),
      file: harness.readFile('answer.txt'),
      board: harness.getBoard(),
    }),
  );
} catch (error) {
  console.error(harness.formatReport());
  throw error;
} finally {
  await harness.close();
}
