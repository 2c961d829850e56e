import type { Agent, AgentRequest } from './agent.ts';
import type { Credential } from './agent-pool-options.ts';
import type { AgentListener } from './agent-process.ts';
import type { CredentialSelector } from './credential-selector.ts';
import type { AgentSpec } from './driver.ts';

type AcquireAgent = (spec: AgentSpec, credential: Credential, listener: AgentListener) => Agent;

/**
 * Creates an agent that uses the first available credential. A failure before the first event fails over
 * transparently. A later failure ends the agent, but is not reported as an outage while another credential remains.
 */
export function createFailoverAgent(
  { meter, onEvent, ...spec }: AgentRequest,
  selector: CredentialSelector,
  acquire: AcquireAgent,
): Agent {
  const { provider, model } = spec;
  let hasEmittedEvent = false;
  let failedOver = false;
  let shouldRetry = true;

  function startWithNextCredential(): Agent {
    const credential = selector.select(provider, model);
    failedOver = false;
    return acquire(spec, credential, {
      onEvent(event) {
        hasEmittedEvent = true;
        onEvent(event);
      },
      meter: {
        admit: (request) => meter.admit(request),
        reportActivity: (waiting) => meter.reportActivity(waiting),
        reportOutage(outage) {
          // Another credential would be refused too.
          failedOver = outage.kind !== 'refusal' && selector.markUnavailable(provider, model, credential, outage);
          if (!failedOver) meter.reportOutage(outage);
        },
      },
    });
  }

  let currentAgent = startWithNextCredential();
  return {
    async ask(text) {
      for (;;) {
        const reply = await currentAgent.ask(text);
        if (reply.end !== 'failed' || !failedOver || hasEmittedEvent) return reply;
        await currentAgent.stop();
        if (!shouldRetry) return { ...reply, end: 'interrupted' };
        try {
          currentAgent = startWithNextCredential();
        } catch (error) {
          return { end: 'failed', text: (error as Error).message };
        }
      }
    },
    steer: (text) => currentAgent.steer(text),
    interrupt() {
      if (failedOver) shouldRetry = false;
      currentAgent.interrupt();
    },
    stop() {
      shouldRetry = false;
      return currentAgent.stop();
    },
  };
}
