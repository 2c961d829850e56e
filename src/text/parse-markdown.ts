import type { Nodes, Root } from 'mdast';
import { fromMarkdown } from 'mdast-util-from-markdown';
import { gfmTableFromMarkdown } from 'mdast-util-gfm-table';
import { gfmTable } from 'micromark-extension-gfm-table';

const DEEP_LIST = /^((?:[ \t>]*(?:[-+*]|\d{1,9}[.)])[ \t]){20}[ \t>]*)./gm;

/**
 * Caps list nesting at 20 levels, preserving offsets, because thousands of levels take many seconds to parse.
 * `disabledConstructs` names micromark constructs that are read as plain text.
 */
export function parseMarkdown(text: string, disabledConstructs: string[] = []): Root {
  return fromMarkdown(text.replace(DEEP_LIST, '$1…'), {
    extensions: [gfmTable(), { disable: { null: disabledConstructs } }],
    mdastExtensions: [gfmTableFromMarkdown()],
  });
}

/** Lists all nodes under `root` in document order. Iterative, because untrusted text controls the nesting depth. */
export function listNodes(root: Nodes): Nodes[] {
  const nodes: Nodes[] = [];
  const stack: Nodes[] = [root];
  for (let node = stack.pop(); node; node = stack.pop()) {
    nodes.push(node);
    if ('children' in node) stack.push(...node.children.toReversed());
  }
  return nodes;
}

export const getNodeRange = (node: Nodes): [start: number, end: number] => [
  node.position?.start.offset ?? 0,
  node.position?.end.offset ?? 0,
];
