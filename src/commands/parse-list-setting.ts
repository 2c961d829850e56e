import type { SettingsOverrides } from './command.ts';

const MAX_GLOBS_LENGTH = 1000;
/** Matches a known executable, a path, a variable assignment, or a word followed by a flag. */
const SHELL_START =
  /^(?:(?:p?np[mx]|yarn|bunx?|deno|node|make|just|cargo|go|python3?|pytest|tox|uv|poetry|bundle|rake|mvn|gradle|dotnet|swift|mix|composer|bazel|(?:ba)?sh|true|cd|grep|git|ruff|mypy|tsc|jest|vitest)(?: |$)|[\w.-]*\/\S|[A-Z_]+=|[a-z][\w.-]* (?:[a-z]+ )?--?[a-z])/;
/** English function words, which tell "make sure the timer resets" from `make test`. */
const PROSE =
  /\s(?:sure|certain|the|that|an?|is|are|it|to|of|and|still|should|must|works|passes|through)(?=[\s.]|$)|\?$/;

/** Parses `check:` or `protect:`, whose `value` is the verbatim rest of the line. "check: login works" is plain text. */
export function parseListSetting(name: string, value: string): SettingsOverrides | undefined {
  const key = /^check/i.test(name) ? 'check' : 'protect';
  const quoted = [...value.matchAll(/`([^`]+)`/g)].map(([, item = '']) => item.trim());
  if (/^(?:none|off|nothing)\.?$/i.test(value)) return { [key]: [] };
  if (quoted.length > 0)
    return /^(?:[\s,.;]|and)*$/.test(value.replace(/`[^`]+`/g, '')) ? { [key]: quoted } : undefined;
  // Smart quotes are undone, and a period after a word ends the sentence.
  const text = value
    .replace(/[“”]/g, '"')
    .replace(/[‘’]/g, "'")
    .replace(/(?<=\w|\*)\.$/, '');
  if (key === 'check')
    return SHELL_START.test(text) && !PROSE.test(text.replace(/"[^"]*"|'[^']*'/g, '')) ? { check: [text] } : undefined;
  if (text.length > MAX_GLOBS_LENGTH) return undefined;
  const protect = (text.match(/(?:\{[^{}]*\}|[^,])+/g) ?? []).map((glob) => glob.trim());
  return protect.length > 0 && protect.every((glob) => /^\S+$/.test(glob)) ? { protect } : undefined;
}
