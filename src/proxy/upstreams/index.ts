import { anthropicUpstream } from './anthropic.ts';
import { bedrockUpstream } from './bedrock/upstream.ts';
import { foundryUpstream } from './foundry/upstream.ts';
import { openaiUpstream } from './openai.ts';
import type { Upstream } from './upstream.ts';
import { vertexUpstream } from './vertex/upstream.ts';

export const UPSTREAMS = {
  anthropic: anthropicUpstream,
  openai: openaiUpstream,
  bedrock: bedrockUpstream,
  vertex: vertexUpstream,
  foundry: foundryUpstream,
} satisfies Record<string, Upstream>;

export type UpstreamId = keyof typeof UPSTREAMS;
