// The document model that views build, and that is rendered as Markdown or as terminal text.
// A string is always plain text. The renderers escape it, so a view cannot omit escaping.

type Empty = false | undefined;

export type StatusIcon = 'good' | 'bad' | 'open' | 'warn' | 'running' | 'parked' | 'stopped' | 'needed';

export type Span =
  | { kind: 'code'; text: string }
  | { kind: 'strong' | 'emphasis' | 'faint'; text: Inline }
  | { kind: 'link'; text: Inline; url: string }
  | { kind: 'mark'; mark: StatusIcon }
  | { kind: 'time'; at: number; relative: boolean }
  // These two have side effects on GitHub, so they are never parsed from text.
  | { kind: 'mention'; login: string }
  | { kind: 'closes'; issue: number };

export type Inline = string | Span | Empty | readonly Inline[];

export interface ListItem {
  content: Doc;
  /** If defined, the item is a checkbox with this state. */
  checked?: boolean;
}

export interface Bar {
  fraction: number;
  text: Inline;
}

export type Block =
  | { kind: 'lines'; lines: Inline[] }
  | { kind: 'heading'; level: number; text: Inline }
  | { kind: 'list'; items: ListItem[]; start?: number | undefined }
  | { kind: 'table'; head: Inline[]; rows: Inline[][]; firstNumericColumn: number }
  | { kind: 'fold'; summary: string; content: Doc }
  | { kind: 'quote'; content: Doc; alert?: 'IMPORTANT' | 'WARNING' | 'NOTE' }
  | { kind: 'code'; text: string }
  | { kind: 'bars'; bars: Bar[] }
  | { kind: 'chart'; points: Array<{ round: number; total: number }>; passMark: number }
  /** An invisible marker for locating a position in a comment. */
  | { kind: 'anchor'; name: string };

export type Doc = Block | Empty | readonly Doc[];

const isArray = <T>(value: T | readonly T[]): value is readonly T[] => Array.isArray(value);

type Nested<Leaf> = Leaf | Empty | readonly Nested<Leaf>[];

function collectLeaves<Leaf>(node: Nested<Leaf>, leaves: Leaf[]): Leaf[] {
  if (isArray<Nested<Leaf>>(node)) for (const child of node) collectLeaves(child, leaves);
  else if (node) leaves.push(node);
  return leaves;
}

export const flattenBlocks = (doc: Doc): Block[] => collectLeaves<Block>(doc, []);

const isBlankCode = (span: string | Span): boolean =>
  typeof span !== 'string' && span.kind === 'code' && span.text.trim() === '';

/** Flattens `inline` and merges adjacent strings and code spans, so that splitting text cannot bypass escaping. */
export function flattenSpans(inline: Inline): Array<string | Span> {
  const spans: Array<string | Span> = [];
  for (const span of collectLeaves<string | Span>(inline, [])) {
    const last = spans.at(-1);
    if (isBlankCode(span)) continue;
    if (typeof span === 'string' && typeof last === 'string') spans[spans.length - 1] = last + span;
    else if (typeof span !== 'string' && typeof last === 'object' && span.kind === 'code' && last.kind === 'code') {
      spans[spans.length - 1] = code(last.text + span.text);
    } else spans.push(span);
  }
  return spans;
}

function isNonEmpty(inline: Inline): boolean {
  if (!inline) return false;
  return isArray<Inline>(inline) ? inline.some(isNonEmpty) : !isBlankCode(inline);
}

export const code = (text: string): Span => ({ kind: 'code', text });
export const strong = (...text: Inline[]): Span => ({ kind: 'strong', text });
export const dim = (...text: Inline[]): Span => ({ kind: 'faint', text });
export const statusIcon = (icon: StatusIcon): Inline => [{ kind: 'mark', mark: icon }, ' '];
export const time = (at: number): Span => ({ kind: 'time', at, relative: false });
/** GitHub renders this as "3 minutes ago" and updates it while the page is open. */
export const relativeTime = (at: number): Span => ({ kind: 'time', at, relative: true });
export const link = (text: Inline, url: string | undefined): Inline => (url ? { kind: 'link', text, url } : text);

export const joinInline = (parts: readonly Inline[], separator = ' · '): Inline =>
  parts.filter(isNonEmpty).map((part, index) => [index > 0 && separator, part]);

// The block builders below return `false` for empty content.

export function lines(...allLines: Inline[]): Doc {
  const nonEmpty = allLines.filter(isNonEmpty);
  return nonEmpty.length > 0 && { kind: 'lines', lines: nonEmpty };
}

export const paragraph = (...text: Inline[]): Doc => lines(text);
export const heading = (level: number, ...text: Inline[]): Doc => ({ kind: 'heading', level, text });
export const codeBlock = (text: string): Doc => text.trim() !== '' && { kind: 'code', text };

export function list(items: readonly Inline[]): Doc {
  const nonEmpty = items.filter(isNonEmpty);
  return nonEmpty.length > 0 && { kind: 'list', items: nonEmpty.map((item) => ({ content: paragraph(item) })) };
}

/** Columns at index `firstNumericColumn` and above are right-aligned. */
export const table = (head: Inline[], rows: Inline[][], firstNumericColumn = head.length): Doc =>
  rows.length > 0 && { kind: 'table', head, rows, firstNumericColumn };

export const hasContent = (doc: Doc): boolean => flattenBlocks(doc).length > 0;

export const details = (summary: string, ...content: Doc[]): Doc =>
  hasContent(content) && { kind: 'fold', summary, content };

export const quote = (...content: Doc[]): Doc => hasContent(content) && { kind: 'quote', content };

export const alert = (tone: 'IMPORTANT' | 'WARNING' | 'NOTE', ...content: Doc[]): Doc =>
  hasContent(content) && { kind: 'quote', alert: tone, content };

export const section = (title: Inline, ...content: Doc[]): Doc => hasContent(content) && [heading(4, title), content];
