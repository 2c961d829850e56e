import { expect, test } from '@jest/globals';
import { describeLastEvent, getVisibleLines } from '../harness/demo/output.ts';
import { runDemoScenario, startDemoHarness } from '../harness/demo/scenario.ts';

test('the demo prints each stage of a run that completes across at least three jobs', async () => {
  const harness = await startDemoHarness();
  try {
    await runDemoScenario(harness);
    const events = harness.readJournal();
    const output = events.flatMap((_, index) => describeLastEvent(events.slice(0, index + 1)) ?? []).join('\n');

    expect(output).toMatch(
      /Kickoff.*answers.*claims COMPLETE.*claim was false.*Defect.*Dispute over Speed: the kinder.*Leg 4/s,
    );
    expect(output).toContain('Job 3');
    expect(output).not.toContain('undefined');
    expect(getVisibleLines(harness.getBoard()).join('\n')).toMatch(/Complete.*69 → 90/s);
    expect(harness.getPullRequest().draft).toBe(false);
  } finally {
    await harness.close();
  }
});
