import { expect, test } from '@jest/globals';
import { renderMemo } from '../../../src/views/sections/memo.ts';
import { StateDriver } from './state-driver.ts';

const FAILED_CHECK = { command: 'test', exitCode: 1, ms: 1, fingerprint: 'port in use' };
const createBrief = (id: string) => ({ id, goal: `Write the ${id}`, files: [], howToCheck: '', dependsOn: [] });

function endLeg(run: StateDriver, brief: string) {
  return run.endLeg('complete', { step: run.runningSteps.find((step) => step.kind === 'leg' && step.brief === brief) });
}

function endMerge(run: StateDriver, overrides = {}) {
  const merge = { onto: run.state.head, position: { commit: run.createCommit() }, results: [], failedChecks: [] };
  return run.endStep('merge', { type: 'merged', ...merge, ...overrides });
}

/** The lexer's merge has failed while the parser's leg is running. */
function createRunWithFailedMerge() {
  const run = new StateDriver({ check: 'test' })
    .endKickoff({ splits: true })
    .endStep('plan', { type: 'planned', briefs: [createBrief('lexer'), createBrief('parser')] });
  return endMerge(endLeg(run, 'lexer'), { failedChecks: [FAILED_CHECK], isRetryDue: true });
}

test('a merge that failed beside a leg is retried once no leg is running', () => {
  const run = createRunWithFailedMerge();
  expect(run.runningSteps).toMatchObject([{ kind: 'leg', brief: 'parser' }]);
  endLeg(run, 'parser');
  expect(run.runningSteps).toMatchObject([{ kind: 'merge', brief: 'lexer' }]);
  endMerge(endMerge(run));
  expect(run.state.task.plan.briefs).toMatchObject([{ status: 'done' }, { status: 'done' }]);
});

test('the memo names an unmerged brief and the check that it fails', () => {
  const run = endLeg(createRunWithFailedMerge().sendCommand({ kind: 'stop' }), 'parser');
  while (run.runningKinds.includes('merge')) endMerge(run, { failedChecks: [FAILED_CHECK] });
  expect(run.state.status).toBe('stopped');
  expect(JSON.stringify(renderMemo(run.state, { now: run.now }))).toMatch(
    /Brief .*lexer.*fails .*test.*not merged.*Write the lexer/,
  );
});
