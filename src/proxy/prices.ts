import type { ModelInfo, Provider as PriceList, Usage } from '@pydantic/genai-prices';
import type { MappedModel } from '../settings/value-schemas.ts';
import type { PriceModifiers, TokenCounts } from './protocols/protocol.ts';

interface PriceQuery extends PriceModifiers {
  priceListId: string;
  /** Model names in order of preference: from the response, as sent upstream, as requested by the CLI. */
  models: string[];
  mapped: MappedModel | undefined;
  counts: TokenCounts;
  at: number;
}

export type PriceCalculator = (query: PriceQuery) => { usd: number; estimated: boolean };

const WEB_SEARCH_USD = 0.01;

/** Returns `['opus']` for `claude-opus-5-6` and `claude-3-opus-latest`. The result for a Bedrock id includes it too. */
const getFamilyTokens = (model: string): string[] =>
  (model.toLowerCase().match(/[a-z]{3,}/g) ?? []).filter((token) => !/^(?:claude|gpt|latest|preview)$/.test(token));

function parseModelVersion(model: string): number {
  const [major = 0, minor = 0] = model.match(/(?<!\d)\d{1,2}(?!\d)/g)?.map(Number) ?? [];
  return major * 100 + minor;
}

function findNewestInFamily(listedModels: ModelInfo[], model: string): ModelInfo | undefined {
  const familyTokens = getFamilyTokens(model);
  const familyModels = listedModels.filter(
    ({ id }) => getFamilyTokens(id).length > 0 && getFamilyTokens(id).every((token) => familyTokens.includes(token)),
  );
  // Prefer the most specific name, so that `codex-mini` is not priced as `codex`, then the more expensive `-pro` model.
  const getRank = ({ id }: ModelInfo): number => {
    const specificity = getFamilyTokens(id).length * 1e5;
    const proBonus = /-pro\b/.test(id) ? 1e4 : 0;
    return specificity + proBonus + parseModelVersion(id);
  };
  return familyModels.toSorted((a, b) => getRank(b) - getRank(a))[0];
}

function toPriceUsage(counts: TokenCounts): Usage {
  return {
    input_tokens: counts.input + counts.cacheRead + counts.cacheWrite,
    output_tokens: counts.output,
    cache_read_tokens: counts.cacheRead,
    cache_write_tokens: counts.cacheWrite,
    cache_write_1h_tokens: counts.cacheWriteHour,
    web_searches: counts.webSearches,
  };
}

function computeCustomCost(counts: TokenCounts, prices: NonNullable<MappedModel['prices']>): number {
  const kinds = ['input', 'output', 'cacheRead', 'cacheWrite'] as const;
  const microUsd = kinds.reduce((sum, kind) => sum + counts[kind] * prices[kind], 0);
  return microUsd / 1e6 + counts.webSearches * WEB_SEARCH_USD;
}

/** Imports the price data lazily, because it is a megabyte of code. */
export async function loadPriceCalculator(): Promise<PriceCalculator> {
  const { calcPrice, findProvider } = await import('@pydantic/genai-prices');

  /** Computes the cost in USD at the prices of `model`, using a one-entry price list that matches any name. */
  function computeCost(priceList: PriceList, model: ModelInfo, { counts, serviceTier, at }: PriceQuery): number {
    const provider = { ...priceList, models: [{ ...model, match: { contains: '' } }] };
    const priceContext = serviceTier ? { service_tier: serviceTier } : undefined;
    return (
      calcPrice(toPriceUsage(counts), model.id, { provider, priceContext, timestamp: new Date(at) })?.total_price ?? 0
    );
  }

  function findEntry(priceList: PriceList, query: PriceQuery): { model: ModelInfo | undefined; estimated: boolean } {
    const findListedModel = (name: string): ModelInfo | undefined =>
      calcPrice({}, name.replace(/^.*\/|^(?:[\w-]+\.)?anthropic\.|\[\w+\]$/g, ''), { provider: priceList })?.model;
    for (const name of query.models) {
      const model = findListedModel(name);
      if (model) return { model, estimated: name !== query.models[0] };
      const familyModel = findNewestInFamily(priceList.models, name);
      if (familyModel) return { model: familyModel, estimated: true };
    }
    const counts = { input: 1e4, output: 1e3, cacheRead: 0, cacheWrite: 0, cacheWriteHour: 0, webSearches: 0 };
    const priced = priceList.models.map((model) => ({
      model,
      usd: computeCost(priceList, model, { ...query, counts }),
    }));
    return { model: priced.toSorted((a, b) => b.usd - a.usd)[0]?.model, estimated: true };
  }

  const entries = new Map<string, ReturnType<typeof findEntry>>();
  return (query) => {
    if (query.mapped?.prices) return { usd: computeCustomCost(query.counts, query.mapped.prices), estimated: false };
    const priceList = findProvider({ providerId: query.priceListId });
    const key = [query.priceListId, ...query.models].join(' ');
    const entry = priceList && (entries.get(key) ?? findEntry(priceList, query));
    if (!priceList || !entry?.model) throw new Error(`The price data has no models of ${query.priceListId}.`);
    entries.set(key, entry);
    const usd = computeCost(priceList, entry.model, query);
    // `multiplier` applies to tokens, not to searches.
    const surchargeUsd = ((query.multiplier ?? 1) - 1) * (usd - query.counts.webSearches * WEB_SEARCH_USD);
    return { usd: usd + surchargeUsd, estimated: entry.estimated };
  };
}
