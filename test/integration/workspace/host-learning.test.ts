import { expect, test } from '@jest/globals';
import { runKickoffStep } from '../../../src/engine/steps/kickoff.ts';
import { runSetupStep } from '../../../src/engine/steps/setup.ts';
import { createUnsandboxedLauncher } from '../../../src/process/unsandboxed-launcher.ts';
import { applyEvent } from '../../../src/run/reducers/fold.ts';
import { COMMAND_LIMITS, createManagedFixture, readOptionalFile } from '../../harness/workspace-fixture.ts';
import { StateDriver } from '../../unit/run/state-driver.ts';

const SETTINGS = { setup: 'cat setup-host', check: 'cat check-host' };

/** Creates a step context in which each command contacts the host that is written in the file that it prints. */
async function createStepContext({ state }: StateDriver, agentScript?: string) {
  const fixture = await createManagedFixture({ 'setup-host': 'setup.test', 'check-host': 'check.test' });
  const head = agentScript ? await fixture.pushCommit(agentScript, 'work') : fixture.startCommit;
  const baseLauncher = createUnsandboxedLauncher({ env: fixture.environment });
  function launch(options) {
    const file = options.args.join(' ').match(/\w+-host/)?.[0];
    if (file) options.networkObserver?.learnHost?.(readOptionalFile(options.cwd, file));
    return baseLauncher.launch(options);
  }
  const { workspace } = await fixture.startJob({ position: { commit: head }, launcher: { ...baseLauncher, launch } });
  state.head = head;
  state.start.head = fixture.startCommit;
  state.task.plan.briefs = [];
  state.job.capabilities = { ...state.job.capabilities, network: { rules: [], servicePorts: [] } };
  return {
    state,
    workspace,
    step: { kind: 'setup' },
    signal: COMMAND_LIMITS.signal,
    host: { redact: (text) => text },
    networkObserver: {},
    report: (event) => applyEvent(state, { ...event, at: state.updatedAt }),
    setActivity() {},
    log() {},
  };
}

test('a run that agents have worked on without learned hosts learns those of its starting commit only', async () => {
  const run = new StateDriver({ gate: 'off', ...SETTINGS });
  const context = await createStepContext(run, 'printf agent.test | tee setup-host > check-host');
  expect(await runSetupStep(context)).toMatchObject({ type: 'setup-completed', failure: undefined });
  expect(run.state.network).toMatchObject({ learnedHosts: ['setup.test', 'check.test'], isLearningComplete: true });
});

test("the kickoff learns the checks' hosts before its agent starts", async () => {
  const run = new StateDriver(SETTINGS);
  const context = await createStepContext(run);
  await runSetupStep(context);
  expect(run.state.network).toMatchObject({ learnedHosts: ['setup.test'], isLearningComplete: false });
  run.state.stopping = { status: 'stopped', cause: 'command', detail: '' };
  expect(await runKickoffStep(context)).toEqual({ type: 'step-aborted' });
  expect(run.state.network).toMatchObject({ learnedHosts: ['setup.test', 'check.test'], isLearningComplete: true });
});
