import type { Harness } from '../harness/harness.ts';
import { callShell, callWriteFile, reportComplete, scriptLegs } from '../harness/model/index.ts';

/** Runs a task whose first turn revokes the model's tokens and prints the agent's environment. */
export async function runWithExpiringToken(harness: Harness) {
  const expireAndInspect = () => {
    harness.model.keys = [];
    return callShell('env');
  };
  harness.model.script = scriptLegs([expireAndInspect, callWriteFile('a.txt', 'a'), reportComplete()]);
  harness.requestTask('/marathon Do it');
  await harness.waitUntilIdle();
}
