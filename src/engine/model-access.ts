// A cloud enables each model separately, so the kickoff's response says nothing about the other roles' models.
import type { Reservation } from '../proxy/meter.ts';
import type { Outage, Stop } from '../run/journal/schemas.ts';
import { getReviewerModels, getWorkerModels, selectModel } from '../run/model-selection.ts';
import { createBlockedStop } from '../run/scheduler/stop-rules.ts';
import { getProvider } from '../settings/run-settings.ts';
import type { StepContext } from './step-context.ts';

const PROBE_TIMEOUT_MS = 60_000;

const isAccessDenied = ({ kind }: Outage): boolean => kind === 'model' || kind === 'auth' || kind === 'credit';

/** Requests one token from `model`. Returns the outage if access is denied; any other failure is left to the model's steps. */
async function probeModel(context: StepContext, directory: string, model: string): Promise<Outage | undefined> {
  const { agents, state, step, clock, signal } = context;
  const provider = getProvider(model, state.job?.capabilities.access ?? {});
  if (signal.aborted || !agents.needsModelProbe?.(provider)) return undefined;
  const { promise: result, resolve } = Promise.withResolvers<Outage | undefined>();
  const endProbe = (): void => resolve(undefined);
  let isCharged = false;
  using resources = new DisposableStack();
  const budget = context.budgetTracker.open(`${step.id} ${model}`, 'planner', context.report);
  resources.defer(budget.close);
  resources.defer(clock.after(PROBE_TIMEOUT_MS, endProbe));
  signal.addEventListener('abort', endProbe);
  const endAtCharge = ({ usd, settle }: Reservation): Reservation => ({
    usd,
    settle(charge) {
      settle(charge);
      isCharged ||= charge !== undefined;
      if (isCharged) endProbe();
    },
  });
  // The CLI makes the request, because it resolves an alias such as `opus` to the cloud's id.
  const agent = await agents.start({
    ...{ provider, model, directory, isProbe: true, role: 'planner', effort: 'normal' },
    ...{ systemPrompt: '', schema: { type: 'object' }, commands: [], env: {} },
    redact: (text) => context.host.redact(text),
    onEvent() {},
    meter: {
      async admit(request) {
        const reservation = isCharged ? undefined : await budget.admit(request);
        return reservation && endAtCharge(reservation);
      },
      reportActivity: (waitReason) => waitReason && endProbe(),
      reportOutage: (outage) => resolve(isAccessDenied(outage) ? outage : undefined),
    },
  });
  agent.ask('Hi').then(endProbe, endProbe);
  const outage = await result;
  await agent.stop();
  return outage;
}

/**
 * Before a task's first spend, marks the workers' and reviewers' models that are not enabled as unavailable. Returns a
 * stop if a role has no model left.
 */
export async function checkModelAccess(context: StepContext, directory: string): Promise<Stop | undefined> {
  const { state, clock } = context;
  // A repeated probe's charge would also reset the count of the kickoff's failures.
  if (state.task.usage.usd > 0 || !context.agents.needsModelProbe?.('anthropic')) return undefined;
  const acceptedModels = new Set<string>();
  const reviewerModels = state.settings.gate.map((_, reviewerIndex) => getReviewerModels(state, reviewerIndex));
  for (const models of [getWorkerModels(state), ...reviewerModels]) {
    let selection = selectModel(state, clock.now(), models);
    while ('model' in selection && !acceptedModels.has(selection.model)) {
      const { model } = selection;
      const outage = await probeModel(context, directory, model);
      if (outage) context.report({ type: 'model-unavailable', model, outage });
      else acceptedModels.add(model);
      selection = selectModel(state, clock.now(), models);
    }
    if ('model' in selection || selection.outages.length === 0 || !selection.outages.every(isAccessDenied)) continue;
    const details = [...new Set(selection.outages.map(({ detail }) => detail))];
    return createBlockedStop('access', [`No model of ${models.join(', ')} can be used.`, ...details].join('\n'));
  }
  return undefined;
}
