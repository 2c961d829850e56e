import {
  encodeLinkTarget,
  escapeHtml,
  escapeLineStart,
  escapeText,
  formatCodeBlock,
  formatCodeSpan,
} from '../../text/escape-markdown.ts';
import { formatIsoTime, formatProgressBar, formatScore, formatUtcTime } from '../../text/format.ts';
import { toSingleLine } from '../../text/sanitize.ts';
import {
  type Block,
  code,
  type Doc,
  flattenBlocks,
  flattenSpans,
  type Inline,
  type ListItem,
  type Span,
  type StatusIcon,
} from '../document.ts';

const STATUS_ICONS: Readonly<Record<StatusIcon, string>> = {
  good: '✅',
  bad: '❌',
  open: '⚪',
  warn: '⚠️',
  running: '🏃',
  parked: '⏸️',
  stopped: '⏹️',
  needed: '✋',
};

const BAR_WIDTH = 10;

interface InlineOptions {
  inTable: boolean;
  links: boolean;
}

const DEFAULT_INLINE_OPTIONS: InlineOptions = { inTable: false, links: true };

export const formatAnchor = (name: string): string => `<!-- marathon ${name} -->`;

/** Wraps `text` in `open` and `close`. Leading and trailing whitespace stays outside, as Markdown requires. */
function wrapTrimmed(text: string, open: string, close = open): string {
  const inner = text.trim();
  return inner === '' ? text : text.replace(inner, () => `${open}${inner}${close}`);
}

function renderSpan(node: Span, options: InlineOptions): string {
  switch (node.kind) {
    case 'code':
      return formatCodeSpan(node.text, options);
    case 'strong':
      return wrapTrimmed(renderInline(node.text, options), '**');
    case 'emphasis':
      return wrapTrimmed(renderInline(node.text, options), '<em>', '</em>');
    case 'faint':
      return wrapTrimmed(renderInline(node.text, options), '<sub>', '</sub>');
    case 'link': {
      const [text, target] = [renderInline(node.text, { ...options, links: false }), encodeLinkTarget(node.url)];
      return target ? `[${text}](${target})` : text;
    }
    case 'mark':
      return STATUS_ICONS[node.mark];
    case 'time': {
      const text = formatUtcTime(node.at);
      return node.relative ? `<relative-time datetime="${formatIsoTime(node.at)}">${text}</relative-time>` : text;
    }
    case 'mention':
      return /^[a-z\d][\w-]*$/i.test(node.login) ? `@${node.login}` : renderInline(node.login, options);
    case 'closes':
      return `Closes #${node.issue}`;
  }
}

function renderInline(text: Inline, options = DEFAULT_INLINE_OPTIONS): string {
  return flattenSpans(text)
    .map((node) => (typeof node === 'string' ? escapeText(node, options) : renderSpan(node, options)))
    .join('');
}

// Joined with `<br>`: a line with only a tag would start an HTML block, in which backslash escapes have no effect.
const renderLines = (allLines: Inline[]): string =>
  allLines
    .map((line) => escapeLineStart(renderInline(line)))
    .filter(Boolean)
    .join('<br>');

function renderListItem({ content, checked }: ListItem, bullet: string): string {
  const checkbox = checked ? '[x] ' : '[ ] ';
  const box = checked === undefined ? '' : checkbox;
  const text = flattenBlocks(content)
    .map((node, index) => {
      if (index === 0) return renderBlock(node);
      const separator = node.kind === 'list' && !node.start ? '\n' : '\n\n';
      return separator + renderBlock(node);
    })
    .join('');
  return `${bullet}${box}${text.replace(/\n(?=[^\n])/g, `\n${' '.repeat(bullet.length)}`)}`;
}

function renderTable({ head, rows, firstNumericColumn }: Extract<Block, { kind: 'table' }>): string {
  const renderRow = (cells: Inline[]): string =>
    `| ${head.map((_, index) => renderInline(cells[index], { inTable: true, links: true })).join(' | ')} |`;
  const delimiterRow = `|${head.map((_, index) => (index < firstNumericColumn ? ':--' : '--:')).join('|')}|`;
  return [renderRow(head), delimiterRow, ...rows.map(renderRow)].join('\n');
}

function renderChart({ points, passMark }: Extract<Block, { kind: 'chart' }>): string {
  const totals = points.map(({ total }) => total);
  const axisMinimum = Math.max(0, Math.floor((Math.min(...totals, passMark) - 5) / 10) * 10);
  const config = {
    xyChart: { width: 480, height: 200 },
    themeVariables: { xyChart: { plotColorPalette: '#4493f8, #2da44e' } },
  };
  return [
    '```mermaid',
    `---\nconfig: ${JSON.stringify(config)}\n---`,
    'xychart-beta',
    `  x-axis "Round (green is the pass mark)" [${points.map(({ round }) => round).join(', ')}]`,
    `  y-axis "Score" ${axisMinimum} --> 100`,
    `  line [${totals.map(formatScore).join(', ')}]`,
    `  line [${totals.map(() => passMark).join(', ')}]`,
    '```',
  ].join('\n');
}

function renderBlock(node: Block): string {
  switch (node.kind) {
    case 'lines':
      return renderLines(node.lines);
    case 'heading':
      return `${'#'.repeat(node.level)} ${renderInline(node.text)}`;
    case 'list':
      return node.items
        .map((entry, index) => renderListItem(entry, node.start === undefined ? '- ' : `${node.start + index}. `))
        .join('\n');
    case 'table':
      return renderTable(node);
    case 'fold':
      return `<details><summary>${escapeHtml(toSingleLine(node.summary))}</summary>\n\n${toMarkdown(node.content)}\n\n</details>`;
    case 'quote':
      return `${node.alert ? `[!${node.alert}]\n` : ''}${toMarkdown(node.content)}`.replace(/^/gm, '> ');
    case 'code':
      return formatCodeBlock(node.text);
    case 'bars':
      return renderLines(
        node.bars.map(({ fraction, text }) => [code(formatProgressBar(fraction, BAR_WIDTH)), ' ', text]),
      );
    case 'chart':
      return renderChart(node);
    case 'anchor':
      return formatAnchor(node.name);
  }
}

const TRUNCATION_NOTICE = '<em>A part that was too long for GitHub is left out here.</em>';

/** Above `limit` characters, drops whole blocks, largest first, so that no `<details>` or code fence is left open. */
export function toMarkdown(doc: Doc, limit = Number.POSITIVE_INFINITY): string {
  const texts = flattenBlocks(doc).map(renderBlock).filter(Boolean);
  let excess = texts.reduce((sum, text) => sum + text.length + 2, -limit);
  if (excess <= 0) return texts.join('\n\n');
  const dropped = new Set<number>();
  for (const [index, text] of [...texts.entries()].sort(([, a], [, b]) => b.length - a.length)) {
    if (excess + TRUNCATION_NOTICE.length <= 0) break;
    dropped.add(index);
    excess -= text.length + 2;
  }
  return [...texts.filter((_, index) => !dropped.has(index)), TRUNCATION_NOTICE].join('\n\n');
}
