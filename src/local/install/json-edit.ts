import { findNodeAtLocation, type JSONPath, type Node, parseTree } from 'jsonc-parser';

// jsonc-parser's `modify` reformats the lines around an edit. These functions change no other character,
// so removing an appended entry restores the original text exactly.

export function findJsonNode(text: string, path: JSONPath): Node | undefined {
  const root = parseTree(text);
  return root && findNodeAtLocation(root, path);
}

const getEndOffset = (node: Node): number => node.offset + node.length;

/** Appends `value` to the array at `path` or, with `key`, to the object at `path`, matching the formatting of `text`. */
export function appendJsonEntry(text: string, path: JSONPath, value: unknown, key?: string): string {
  const parent = findJsonNode(text, path);
  if (!parent) throw new Error(`Cannot append: no JSON node exists at path "${path.join('.')}".`);
  const last = parent.children?.at(-1);
  const newline = text.includes('\r\n') ? '\r\n' : '\n';
  const indentUnit = /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';
  const formatLineStart = (depth: number): string => newline + indentUnit.repeat(depth);
  const isInline = last !== undefined && !text.slice(parent.offset, last.offset).includes('\n');
  const label = key === undefined ? '' : `${JSON.stringify(key)}: `;
  const entry = isInline
    ? ` ${label}${JSON.stringify(value)}`
    : `\n${label}${JSON.stringify(value, null, indentUnit)}`.replaceAll('\n', formatLineStart(path.length + 1));
  if (last) return `${text.slice(0, getEndOffset(last))},${entry}${text.slice(getEndOffset(last))}`;
  return text.slice(0, parent.offset + 1) + entry + formatLineStart(path.length) + text.slice(getEndOffset(parent) - 1);
}

/** Removes the array item or object property at `path`, with its comma. */
export function removeJsonEntry(text: string, path: JSONPath): string {
  const value = findJsonNode(text, path);
  const entry = value?.parent?.type === 'property' ? value.parent : value;
  const parent = entry?.parent;
  if (!entry || !parent?.children) return text;
  const index = parent.children.indexOf(entry);
  const [before, after] = [parent.children[index - 1], parent.children[index + 1]];
  if (before) return text.slice(0, getEndOffset(before)) + text.slice(getEndOffset(entry));
  if (after) return text.slice(0, entry.offset) + text.slice(after.offset);
  return text.slice(0, parent.offset + 1) + text.slice(getEndOffset(parent) - 1);
}
