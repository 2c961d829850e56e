// Attributes every billed dollar to one cause.
import type { Conversation } from '../../test/harness/model/conversation.ts';
import type { Tokens } from '../../test/harness/model/index.ts';
import { computeListPrice, NO_TOKENS } from '../../test/harness/model/prices.ts';
import type { BilledInput } from '../../test/harness/model/prompt-cache.ts';

const CAUSES = [
  'output',
  'new input',
  'cache reads',
  'first requests',
  'second reads',
  'renewals',
  'expired cache',
  'polling',
  'idle legs',
] as const;
export type Cause = (typeof CAUSES)[number];

const WASTE_CAUSES: Cause[] = ['expired cache', 'polling', 'idle legs'];

export class Ledger {
  readonly #entries: Array<{ session: string; isGate: boolean; cause: Cause; usd: number }> = [];

  /** Records one request. With `cause`, all of its cost has that cause. */
  record({ model, session, role, turn }: Conversation, tokens: BilledInput & { output: number }, cause?: Cause) {
    const computeUsd = (counts: Partial<Tokens>) => computeListPrice(model, { ...NO_TOKENS, ...counts });
    const { output, cacheRead, expiredTokens } = tokens;
    const isGate = (role ?? 'worker') !== 'worker';
    const addEntry = (part: Cause, usd: number) => this.#entries.push({ session, isGate, cause: cause ?? part, usd });
    const inputUsd = computeUsd(tokens) - computeUsd({ output });
    const expiredUsd = computeUsd({ cacheWrite: expiredTokens }) - computeUsd({ cacheRead: expiredTokens });
    const readUsd = computeUsd({ cacheRead: cacheRead + expiredTokens });
    addEntry('output', computeUsd({ output }));
    addEntry('expired cache', expiredUsd);
    addEntry(turn === 1 ? 'first requests' : 'cache reads', readUsd);
    addEntry(turn === 1 ? 'first requests' : 'new input', inputUsd - expiredUsd - readUsd);
  }

  summarize(idleSessions: ReadonlySet<string>) {
    const entries = this.#entries.map((entry) =>
      idleSessions.has(entry.session) ? { ...entry, cause: 'idle legs' } : entry,
    );
    const sumUsd = (matches: (entry: (typeof entries)[number]) => boolean) =>
      entries.filter(matches).reduce((sum, { usd }) => sum + usd, 0);
    return {
      totalUsd: sumUsd(() => true),
      gateUsd: sumUsd(({ isGate }) => isGate),
      wasteUsd: sumUsd(({ cause }) => WASTE_CAUSES.includes(cause as Cause)),
      usdByCause: Object.fromEntries(CAUSES.map((name) => [name, sumUsd(({ cause }) => cause === name)])),
    };
  }
}
