import { UsageError } from '../errors.ts';

export type Provider = 'anthropic' | 'openai';

/** The clouds that serve Claude. */
export const CLOUDS = ['bedrock', 'vertex', 'foundry'] as const;
export type Cloud = (typeof CLOUDS)[number];

/** A placeholder for Claude Code's default model. */
export const CLAUDE_DEFAULT_MODEL = 'default';

/** Maps aliases to model ids. Claude Code resolves its own aliases; Codex has none, so its ids are given in full. */
export const MODEL_ALIASES: Readonly<Record<string, string>> = {
  opus: 'opus',
  sonnet: 'sonnet',
  haiku: 'haiku',
  sol: 'gpt-6.2-sol',
  astra: 'gpt-6.3-astra',
};

/** The previous models of each default model's family, newest first. */
export const PREVIOUS_MODELS: ReadonlyMap<string, string[]> = new Map([
  [CLAUDE_DEFAULT_MODEL, ['claude-opus-5-5']],
  ['opus', ['claude-opus-5-5']],
  ['claude-opus-5-6', ['claude-opus-5-5']],
  ['sonnet', ['claude-sonnet-5-5']],
  ['claude-sonnet-5-6', ['claude-sonnet-5-5']],
  ['gpt-6.2-sol', ['gpt-6.1-sol']],
  ['gpt-6.3-astra', ['gpt-6.2-astra']],
]);

export const MODEL_PROFILES = {
  codex: ['gpt-6.2-sol', 'gpt-6.3-astra', 'sonnet'],
  claude: ['sonnet', 'opus'],
} as const satisfies Record<string, readonly string[]>;

/** Returns the provider that the name `model` implies, if any. */
export function inferProvider(model: string): Provider | undefined {
  if (model === CLAUDE_DEFAULT_MODEL || /claude|opus|sonnet|haiku|^arn:aws/i.test(model)) return 'anthropic';
  return /gpt|codex|^o\d/i.test(model) ? 'openai' : undefined;
}

function parseModels(text: string): string[] {
  return text
    .trim()
    .split(/\s*[,+&>\n]\s*(?:(?:then|and)\s+)?|\s+(?:plus|and|then)\s+/i)
    .map((name) => {
      if (!/^\w[\w.:/@[\]-]*$/.test(name)) {
        throw new UsageError(`Name models by id or as ${Object.keys(MODEL_ALIASES).join(', ')}, with commas between.`);
      }
      return Object.hasOwn(MODEL_ALIASES, name.toLowerCase()) ? (MODEL_ALIASES[name.toLowerCase()] ?? name) : name;
    });
}

/** Parses a profile name, or a list of models in fallback order. */
export function parseWorkers(text: string): string[] {
  const name = text.trim().toLowerCase();
  return name === 'codex' || name === 'claude' ? [...MODEL_PROFILES[name]] : parseModels(text);
}

/** Parses one model per reviewer; `off` yields an empty list. */
export function parseGate(text: string): string[] {
  if (/^(?:off|false|none|no)$/i.test(text.trim())) return [];
  const models = parseModels(text);
  if (models.length > 2 || models.some((model) => /^(?:on|true|yes|of+)$/i.test(model))) {
    throw new UsageError('Name one or two models, such as opus+sonnet, or "off".');
  }
  return models;
}
