import { isDocumentPath, isTestPath } from '../../gate/test-integrity/paths.ts';
import type { State } from '../../run/state.ts';
import { pluralize } from '../../text/format.ts';
import { code, type Doc, details, type Inline, link, list } from '../document.ts';
import { formatInlineText } from '../from-markdown.ts';
import type { ChangedFile } from '../render-context.ts';
import { getFileUrl } from './command-hints.ts';
import { truncateList } from './truncate-list.ts';

const MAX_LISTED_FILES = 30;
const GENERATED_PATH =
  /(?:^|\/)(?:package-lock\.json|pnpm-lock\.yaml|go\.sum|[^/]+\.(?:lock|lockb|snap|map|min\.(?:js|css)|pb\.go|generated\.\w+)|[^/]+_pb2\.pyi?)$|^(?:dist|vendor)\/|(?:^|\/)(?:__snapshots__|__generated__)\//;
const READING_ORDER_ENTRY = /^\s*(?:[-*+]|\d+[.)])?\s*[`*]*([^`*:]+?)[`*]*\s*(?:(?::|\s[–—-])\s*(.*))?$/;

/** Returns each file's role according to the workers, in their reading order. A file keeps its first position. */
function getRolesByPath({ legs }: State): Map<string, string> {
  // A worker that summarized all briefs has also ordered all of their files.
  const overallLeg = legs.findLast(({ task, handoff }) => task === 1 && handoff?.overallSummary);
  const entries = [overallLeg, ...legs].flatMap((leg) => leg?.handoff?.readingOrder?.split('\n') ?? []);
  const rolesByPath = new Map<string, string>();
  for (const entry of entries) {
    const [, path, role = ''] = READING_ORDER_ENTRY.exec(entry.slice(0, 500).trim()) ?? [];
    if (path && !rolesByPath.get(path)) rolesByPath.set(path, role);
  }
  return rolesByPath;
}

function getDefaultRank(path: string): number {
  if (isTestPath(path)) return 1;
  return isDocumentPath(path) ? 2 : 0;
}

/** Lists `files` in the workers' order, then source, tests and documents. Generated and mechanical changes are set apart. */
export function renderChangedFiles(state: State, files: readonly ChangedFile[]): Doc {
  const rolesByPath = getRolesByPath(state);
  const indexByPath = new Map([...rolesByPath.keys()].map((path, index) => [path, index]));
  const getRank = ({ path }: ChangedFile): number => indexByPath.get(path) ?? indexByPath.size + getDefaultRank(path);
  const isMechanical = ({ path, status, added, removed, isGenerated }: ChangedFile): boolean =>
    (isGenerated ?? GENERATED_PATH.test(path)) ||
    (status === 'renamed' && added + removed === 0) ||
    /^\W*(?:generated|mechanical)\b/i.test(rolesByPath.get(path) ?? '');
  function renderFile({ path, status, added, removed }: ChangedFile): Inline {
    const role = rolesByPath.get(path);
    const url = status === 'removed' ? undefined : getFileUrl(state, state.head, path);
    const change = status === 'removed' || status === 'renamed' ? `${status}, ` : '';
    return [link(code(path), url), ` (${change}+${added} −${removed})`, role && [': ', formatInlineText(role, 200)]];
  }
  const sortedFiles = files.toSorted((a, b) => getRank(a) - getRank(b) || b.added + b.removed - (a.added + a.removed));
  const mechanicalFiles = sortedFiles.filter(isMechanical);
  const otherFiles = sortedFiles.filter((file) => !isMechanical(file));
  return [
    list(truncateList(otherFiles, MAX_LISTED_FILES, renderFile)),
    details(
      `Generated or mechanical: ${pluralize(mechanicalFiles.length, 'file')}`,
      list(truncateList(mechanicalFiles, MAX_LISTED_FILES / 2, renderFile)),
    ),
  ];
}
