import type { Outage, Usage } from '../run/journal/schemas.ts';

/** Usage and cost of one response, attributed to the model that produced it. */
export interface Charge extends Usage {
  model: string;
}

/** The worst-case cost of a request. */
export interface CostBounds {
  /** With the lowest output limit that the proxy would set. */
  minUsd: number;
  /** With the request's own output limit. */
  maxUsd: number;
}

export interface AdmissionRequest extends CostBounds {
  isSubagent: boolean;
  /** A renewal of the prompt cache. It is not a turn, never waits, and its rejection does not affect the agent. */
  isKeepAlive?: boolean;
  /** Aborts when the agent disconnects. */
  signal: AbortSignal;
}

export interface Reservation {
  /** At least `minUsd`. Below `maxUsd`, the proxy lowers the request's output limit to fit. */
  usd: number;
  /** If set, the agent gets none of the response until this resolves. */
  release?: Promise<void> | undefined;
  /** Called exactly once, before the last bytes of the response are sent. `charge` is omitted if nothing was billed. */
  settle(charge?: Charge): void;
}

/** Callbacks through which the proxy admits and reports one agent's requests. */
export interface Meter {
  /** Reserves budget for one billable request, and may wait for others to settle. `undefined` rejects the request. */
  admit(request: AdmissionRequest): Promise<Reservation | undefined>;
  /** Reports that response bytes arrived, or that the proxy is waiting to retry for the reason in `waitReason`. */
  reportActivity(waitReason?: string): void;
  /** Reports that the proxy has stopped retrying, and rejects all later requests of this agent. */
  reportOutage(outage: Outage): void;
}
