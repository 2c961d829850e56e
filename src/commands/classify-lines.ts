// Classifies lines in a single pass, because a full Markdown parser takes quadratic time on some comments.

export interface Line {
  text: string;
  /** The context at the start of the line. `aside` is quoted or hidden text. */
  kind: 'prose' | 'code' | 'aside';
}

const FENCE = /^[ \t]*(?:(?:[-*+]|\d{1,9}[.)]) +)?(`{3,}(?=[^`]*$)|~{3,})/;
const INDENTED = /^(?: {4}| {0,3}\t)/;
const INLINE_DELIMITER = /`+|<!--|-->|<\/?(?:pre|code|blockquote)(?=[\s>])/gi;

/** Returns, for each line, the number of backtick runs of each length in its paragraph. */
function countBacktickRuns(lines: string[]): Array<Map<string, number>> {
  let counts = new Map<string, number>();
  return lines.map((line) => {
    if (line.trim() === '' || FENCE.test(line)) counts = new Map();
    else for (const [run] of line.matchAll(/`+/g)) counts.set(run, (counts.get(run) ?? 0) + 1);
    return counts;
  });
}

/** The open inline constructs: a code span, an HTML comment, and the depth of `pre`, `code` and `blockquote` elements. */
interface InlineState {
  span?: string | undefined;
  comment: boolean;
  elements: number;
}

function updateInlineState(line: string, inline: InlineState, remainingBackticks: Map<string, number>): void {
  for (const [delimiter] of line.matchAll(INLINE_DELIMITER)) {
    if (delimiter.startsWith('`')) {
      const remainingCount = (remainingBackticks.get(delimiter) ?? 1) - 1;
      remainingBackticks.set(delimiter, remainingCount);
      if (inline.span === delimiter) inline.span = undefined;
      else if (!inline.span && !inline.comment && remainingCount > 0) inline.span = delimiter;
    } else if (inline.span) continue;
    else if (inline.comment || delimiter === '-->') inline.comment &&= delimiter !== '-->';
    else if (delimiter === '<!--') inline.comment = true;
    else inline.elements = Math.max(0, inline.elements + (delimiter.startsWith('</') ? -1 : 1));
  }
}

function getLineKind(text: string, isHidden: boolean, inline: InlineState): 'prose' | 'code' | 'aside' {
  if (isHidden || text.trim().startsWith('<!--')) return 'aside';
  return inline.span || INDENTED.test(text) ? 'code' : 'prose';
}

/** Splits `markdown` into lines, and classifies each by how GitHub renders its start. */
export function classifyLines(markdown: string): Line[] {
  const lines = markdown.split(/\r\n?|\n/);
  const backticks = countBacktickRuns(lines);
  const inline: InlineState = { comment: false, elements: 0 };
  let fence: string | undefined;
  let isInQuote = false;
  return lines.map((text, index): Line => {
    const trimmed = text.trim();
    if (fence) {
      if (trimmed.startsWith(fence) && /^(?:`+|~+)$/.test(trimmed)) fence = undefined;
      return { text, kind: 'code' };
    }
    const isHidden = inline.comment || inline.elements > 0;
    if (!isHidden) fence = FENCE.exec(text)?.[1];
    if (fence || trimmed === '') [inline.span, isInQuote] = [undefined, false];
    if (fence) return { text, kind: 'code' };
    // A block quote continues until a blank line, with or without `>`.
    isInQuote ||= !isHidden && trimmed.startsWith('>');
    if (isInQuote) return { text, kind: 'aside' };
    const kind = getLineKind(text, isHidden, inline);
    updateInlineState(text, inline, backticks[index] ?? new Map());
    return { text, kind };
  });
}
