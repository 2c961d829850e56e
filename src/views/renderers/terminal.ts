import { styleText } from 'node:util';
import stringWidth from 'string-width';
import wrapAnsi from 'wrap-ansi';
import { formatLocalTime, formatProgressBar } from '../../text/format.ts';
import { sanitizeForTerminal } from '../../text/sanitize.ts';
import {
  type Block,
  type Doc,
  flattenBlocks,
  flattenSpans,
  type Inline,
  type Span,
  type StatusIcon,
} from '../document.ts';

/** For a pipe, `columns` is infinite and `color` is false. */
export interface Screen {
  columns: number;
  rows?: number | undefined;
  color: boolean;
}

type Style = 'bold' | 'dim' | 'italic' | 'red' | 'green' | 'yellow' | 'cyan';

const STATUS_ICONS: Readonly<Record<StatusIcon, [sign: string, style: Style]>> = {
  good: ['✓', 'green'],
  bad: ['✗', 'red'],
  open: ['○', 'dim'],
  warn: ['!', 'yellow'],
  running: ['●', 'green'],
  parked: ['‖', 'yellow'],
  stopped: ['■', 'yellow'],
  needed: ['!', 'red'],
};

const GAP = '  ';

const applyStyle = (text: string, style: Style, { color }: Screen): string =>
  color && text !== '' ? styleText(style, text, { validateStream: false }) : text;

const flattenLines = (text: string): string => sanitizeForTerminal(text).replace(/[\n\t]+/g, ' ');

function renderSpan(node: Span, screen: Screen): string {
  switch (node.kind) {
    case 'code':
      return screen.color ? applyStyle(flattenLines(node.text), 'cyan', screen) : `\`${flattenLines(node.text)}\``;
    case 'strong':
      return applyStyle(renderInline(node.text, screen), 'bold', screen);
    case 'emphasis':
      return applyStyle(renderInline(node.text, screen), 'italic', screen);
    case 'faint':
      return applyStyle(renderInline(node.text, screen), 'dim', screen);
    case 'link':
      return renderInline(node.text, screen);
    case 'mark':
      return applyStyle(...STATUS_ICONS[node.mark], screen);
    case 'time':
      return formatLocalTime(node.at);
    case 'mention':
      return flattenLines(node.login);
    case 'closes':
      return `Closes #${node.issue}`;
  }
}

export const renderInline = (text: Inline, screen: Screen): string =>
  flattenSpans(text)
    .map((node) => (typeof node === 'string' ? flattenLines(node) : renderSpan(node, screen)))
    .join('');

function wrapText(text: string, { columns }: Screen, trim = true): string[] {
  if (columns === Number.POSITIVE_INFINITY || stringWidth(text) <= columns) return [text];
  return wrapAnsi(text, columns, { hard: true, trim }).split('\n');
}

/** Prefixes the lines from `render`. Omits the prefixes if fewer than 8 columns would remain. */
function renderIndented(
  firstPrefix: string,
  continuationPrefix: string,
  screen: Screen,
  render: (inner: Screen) => string[],
): string[] {
  const columns = screen.columns - stringWidth(firstPrefix);
  if (columns < 8) return render(screen);
  return render({ ...screen, columns }).map((line, index) =>
    ((index === 0 ? firstPrefix : continuationPrefix) + line).trimEnd(),
  );
}

function renderTable({ head, rows, firstNumericColumn }: Extract<Block, { kind: 'table' }>, screen: Screen): string[] {
  const cells = [head, ...rows].map((row) => head.map((_, index) => renderInline(row[index], screen)));
  const widths = head.map((_, index) => Math.max(...cells.map((row) => stringWidth(row[index] ?? ''))));
  const [titles = [], ...body] = cells;
  if (widths.reduce((sum, width) => sum + width + GAP.length, -GAP.length) > screen.columns) {
    // The table is wider than the screen, so each row becomes a list item with labeled values.
    return body.flatMap(([name, ...others]) => {
      const labeledCells = others.flatMap((cell, index) =>
        cell ? [`${applyStyle(titles[index + 1] ?? '', 'dim', screen)} ${cell}`.trim()] : [],
      );
      const values = others.length === 1 ? others : labeledCells;
      return renderIndented('• ', '  ', screen, (inner) => wrapText(`${name}: ${values.join(', ')}`, inner));
    });
  }
  const alignRow = (row: string[]): string =>
    row
      .map((cell, index) => {
        const padding = ' '.repeat((widths[index] ?? 0) - stringWidth(cell));
        return index < firstNumericColumn ? cell + padding : padding + cell;
      })
      .join(GAP)
      .trimEnd();
  return [applyStyle(alignRow(titles), 'dim', screen), ...body.map(alignRow)].filter(Boolean);
}

function renderBlock(node: Block, screen: Screen): string[] {
  switch (node.kind) {
    case 'lines':
      return node.lines.flatMap((line) => wrapText(renderInline(line, screen), screen));
    case 'heading':
      return wrapText(applyStyle(renderInline(node.text, screen), 'bold', screen), screen);
    case 'list':
      return node.items.flatMap(({ content }, index) => {
        const bullet = node.start === undefined ? '• ' : `${node.start + index}. `;
        const render = (inner: Screen): string[] =>
          flattenBlocks(content).flatMap((child) => renderBlock(child, inner));
        return renderIndented(bullet, ' '.repeat(bullet.length), screen, render);
      });
    case 'table':
      return renderTable(node, screen);
    case 'fold':
      return toTerminalLines([{ kind: 'heading', level: 4, text: node.summary }, node.content], screen);
    case 'quote': {
      const border = applyStyle('│ ', node.alert ? 'yellow' : 'dim', screen);
      return renderIndented(border, border, screen, (inner) => toTerminalLines(node.content, inner));
    }
    case 'code':
      return renderIndented(GAP, GAP, screen, (inner) =>
        sanitizeForTerminal(node.text.trimEnd())
          .replaceAll('\t', GAP)
          .split('\n')
          .flatMap((line) => wrapText(applyStyle(line, 'cyan', inner), inner, false)),
      );
    case 'bars':
      return node.bars.flatMap(({ fraction, text }) => {
        const barText = formatProgressBar(fraction, screen.columns < 80 ? 10 : 20);
        const render = (inner: Screen): string[] => wrapText(renderInline(text, inner), inner);
        return renderIndented(
          `${applyStyle(barText, 'cyan', screen)} `,
          ' '.repeat(barText.length + 1),
          screen,
          render,
        );
      });
    case 'chart':
    case 'anchor':
      return [];
  }
}

/** Wraps lines to `screen.columns`. A blank line separates blocks, unless the previous block introduces the next. */
export function toTerminalLines(doc: Doc, screen: Screen): string[] {
  const blocks = flattenBlocks(doc)
    .map((node) => ({ part: node, lines: renderBlock(node, screen) }))
    .filter(({ lines }) => lines.length > 0);
  return blocks.flatMap(({ part: node, lines }, index) => {
    const previous = blocks[index - 1]?.part;
    const isAdjacent =
      !previous ||
      (previous.kind === 'heading' && previous.level > 3) ||
      node.kind === 'code' ||
      (node.kind === 'list' && previous.kind === 'lines');
    return isAdjacent ? lines : ['', ...lines];
  });
}
