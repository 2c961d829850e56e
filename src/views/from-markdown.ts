// Parses untrusted Markdown into a `Doc`, so that it is escaped like any other text.
// Only constructs of the document model are kept: HTML, images and labeled links become plain text.
import type { Nodes } from 'mdast';
import { memoizeByText } from '../text/memoize.ts';
import { getNodeRange, listNodes, parseMarkdown } from '../text/parse-markdown.ts';
import { sanitizeForTerminal, toSingleLine } from '../text/sanitize.ts';
import { truncateEnd } from '../text/truncate.ts';
import { code, codeBlock, type Doc, type Inline, lines, paragraph, quote, strong, table } from './document.ts';

const MAX_DEPTH = 8;

const getTextContent = (node: Nodes): string =>
  listNodes(node)
    .map((descendant) => ('value' in descendant ? descendant.value : ''))
    .join('');

/** Whether `node` is two literal asterisks, as in `Bash(a:*), Bash(b:*)` or `2*3*4`, that were parsed as emphasis. */
function isAccidentalEmphasis(node: Nodes, previous: Nodes | undefined): boolean {
  if (node.type !== 'emphasis') return false;
  return getTextContent(node).startsWith(')') || (previous?.type === 'text' && /[\w:/.]$/.test(previous.value));
}

function toInline(node: Nodes, depth: number): Inline {
  if (depth > MAX_DEPTH) return getTextContent(node);
  const childNodes: Nodes[] = 'children' in node ? node.children : [];
  const children = childNodes.map((child, index) =>
    isAccidentalEmphasis(child, childNodes[index - 1]) ? `*${getTextContent(child)}*` : toInline(child, depth + 1),
  );
  switch (node.type) {
    case 'inlineCode':
      return code(node.value);
    case 'strong':
    case 'emphasis':
      return { kind: node.type, text: children };
    case 'link':
      return node.url.endsWith(getTextContent(node)) ? children : [children, ` (${node.url})`];
    case 'image':
      return `${node.alt || 'image'} (${node.url})`;
    case 'break':
      return ' ';
    default:
      return 'value' in node ? node.value : children;
  }
}

function toBlock(node: Nodes, depth: number): Doc {
  if (depth > MAX_DEPTH) return paragraph(getTextContent(node));
  const convertChildren = (parent: { children: Nodes[] }): Doc =>
    parent.children.map((child) => toBlock(child, depth + 1));
  switch (node.type) {
    case 'root':
      return convertChildren(node);
    case 'blockquote':
      return quote(convertChildren(node));
    case 'heading':
      return paragraph(strong(toInline(node, 0)));
    case 'code':
      return codeBlock(node.value);
    case 'html':
      return lines(...node.value.split('\n'));
    case 'definition':
      return paragraph(`${node.label}: ${node.url}`);
    case 'list':
      return {
        kind: 'list',
        items: node.children.map((child) => ({ content: convertChildren(child) })),
        start: node.ordered ? Math.min(node.start ?? 1, 9999) : undefined,
      };
    case 'table': {
      const [head = [], ...rows] = node.children.map((row) => row.children.map((cell) => toInline(cell, 0)));
      return rows.length > 0 ? table(head, rows) : paragraph(head);
    }
    default:
      return paragraph(toInline(node, 0));
  }
}

/** Replaces task list checkboxes with symbols, so that they are not mistaken for an interactive form. */
const replaceCheckboxes = (text: string): string =>
  text.replace(
    /^([ \t]{0,12}(?:[-*+]|\d+\.) )\[([ xX])\] /gm,
    (_, bullet, box) => bullet + (box === ' ' ? '☐ ' : '☑ '),
  );

/** Parses `text`, in which a character reference such as `&#39;` and a name such as `__init__` are code, not markup. */
function parseAgentMarkdown(text: string): Nodes {
  const root = parseMarkdown(text, ['characterReference']);
  for (const node of listNodes(root)) {
    const source = node.type === 'strong' ? text.slice(...getNodeRange(node)) : '';
    if (/^__\w+__$/.test(source)) Object.assign(node, { type: 'text', value: source, children: [] });
  }
  return root;
}

/** Each update of the board parses the same handoffs again. */
const parseToDocument = memoizeByText(
  (text) => toBlock(parseAgentMarkdown(replaceCheckboxes(sanitizeForTerminal(text))), 0),
  100,
);

/** Parses `text`, truncated to `limit` characters, keeping its lists, tables and code. */
export function parseUntrustedMarkdown(text: string, limit = 4000): Doc {
  return parseToDocument(truncateEnd(text.trim(), limit));
}

/** Formats untrusted `text` as one line. Only code spans are parsed, so `*.ts` and `__init__` stay verbatim. */
export function formatInlineText(text: string, limit = 300): Inline {
  return toSingleLine(truncateEnd(text.trim(), limit))
    .split(/`([^`]+)`/)
    .map((segment, index) => (index % 2 === 1 ? code(segment) : segment));
}

/** Like `formatInlineText`, for the first line of `text` only. */
export function formatFirstLine(text: string, limit: number): Inline {
  return formatInlineText(text.trim().replace(/\n.*/s, ''), limit);
}
