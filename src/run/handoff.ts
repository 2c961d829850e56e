// Parses line by line without a Markdown library, because auto mode's hooks load this module on every turn.

export const HANDOFF_PATH = '.marathon/handoff.md';

export const HANDOFF_SECTIONS = ['Task', 'Progress', 'Current State', 'Next Steps', 'Key Context'] as const;
/** Sections that are requested only on GitHub, for commits, thread replies and the description. */
const REPORT_SECTIONS = ['Commit', 'Replies', 'What Breaks', 'Reading Order', 'Template'] as const;
const ALL_SECTIONS = [...HANDOFF_SECTIONS, ...REPORT_SECTIONS, 'Test Changes', 'Overall Summary'] as const;
type Section = (typeof ALL_SECTIONS)[number];

export interface Handoff {
  status: 'complete' | 'blocked' | 'working';
  /** The text below the status line: a summary if complete, the required help if blocked. */
  statement: string;
  sections: Partial<Record<Section, string>>;
  /** The handoff without its status, which the next leg must not inherit. */
  body: string;
}

const FENCE = /^ {0,3}(`{3,}|~{3,})/;
const HEADING = /^ {0,3}(#{1,6})(?:[ \t]+|(?=[a-z]))(.*)$/i;
const STATUS = /^status\s*(?:[:：–—-]\s*(.*))?$/i;

const stripMarkup = (line: string): string => line.replace(/[*_`#]|\ufe0f|\p{Extended_Pictographic}/gu, '').trim();

function findSection(heading: string): Section | undefined {
  const name = stripMarkup(heading).replace(/:$/, '').toLowerCase();
  return ALL_SECTIONS.find((section) => section.toLowerCase() === name);
}

function parseStatus(statusText: string): Handoff['status'] {
  // The whole text must match: "complete except for the tests" is not `complete`.
  if (/^completed?[.!]?$/i.test(statusText)) return 'complete';
  return /^blocked\b/i.test(statusText) ? 'blocked' : 'working';
}

interface Line {
  text: string;
  isProse: boolean;
  heading?: { level: number; title: string } | undefined;
  /** What follows "Status", if the line is a status line; empty if the value is on a later line. */
  status?: string | undefined;
}

export function classifyLines(handoffText: string): Line[] {
  let fence: string | undefined;
  return handoffText
    .replace(/^\ufeff/, '')
    .split(/\r\n?|\n/)
    .map((text) => {
      const marker = FENCE.exec(text)?.[1];
      const isProse = fence === undefined && marker === undefined && !/^( {4}|\t)/.test(text);
      if (marker && (fence === undefined || marker.startsWith(fence))) fence = fence ? undefined : marker;
      if (!isProse) return { text, isProse };
      const [, hashes, title = ''] = HEADING.exec(text) ?? [];
      const statusMatch = STATUS.exec(stripMarkup(text));
      const heading = hashes ? { level: hashes.length, title } : undefined;
      return { text, isProse, heading, status: statusMatch ? (statusMatch[1] ?? '') : undefined };
    });
}

/** Returns the document's title: its first heading, if that is the only one of level 1 or says "handoff". */
function findTitle(lines: Line[]): Line | undefined {
  const [first, ...others] = lines.filter(({ heading, status }) => heading && status === undefined);
  if (!first?.heading || findSection(first.heading.title)) return undefined;
  const isOnlyTopHeading = first.heading.level === 1 && others.every(({ heading }) => heading?.level !== 1);
  return isOnlyTopHeading || /^hand-?off\b/i.test(stripMarkup(first.heading.title)) ? first : undefined;
}

/** Returns the status lines of the handoff as a whole: its first line, and top-level headings above the sections. */
function findStatusLines(lines: Line[]): Set<Line> {
  const title = findTitle(lines);
  const statusLines = new Set<Line>();
  let isAtStart = true;
  let topLevel = 2;
  let awaitsValue = false;
  for (const line of lines.filter((candidate) => candidate !== title && candidate.text.trim() !== '')) {
    const { heading, status, isProse } = line;
    if (heading && findSection(heading.title)) break;
    const isValue: boolean = awaitsValue && isProse && !heading && status === undefined;
    const isStatus = status !== undefined && (isAtStart || (heading !== undefined && heading.level <= topLevel));
    awaitsValue = isStatus && status === '';
    if (isValue || isStatus) statusLines.add(line);
    else isAtStart = false;
    // A heading of a lower level than this one belongs to its section.
    if (heading && !isStatus) topLevel = Math.min(topLevel, heading.level);
  }
  return statusLines;
}

/** Parses a handoff. A status in a section, in code or in a quotation is not the handoff's. */
export function parseHandoff(text: string): Handoff {
  const lines = classifyLines(text);
  const statusLines = findStatusLines(lines);
  const statusTexts = [...statusLines].map((line) => line.status ?? stripMarkup(line.text)).filter(Boolean);
  const [statusText = ''] = statusTexts;
  const isContradicted =
    parseStatus(statusText) === 'complete' && statusTexts.some((other) => parseStatus(other) !== 'complete');
  const status = isContradicted ? 'working' : parseStatus(statusText);

  const statement = status === 'blocked' ? [statusText.replace(/^blocked[\s:,.–—-]*/i, '')] : [];
  const sections = new Map<Section, string[]>();
  let currentLines: string[] | undefined;
  for (const line of lines) {
    const section = line.heading && findSection(line.heading.title);
    if (section) {
      currentLines = sections.get(section) ?? [];
      sections.set(section, currentLines);
    } else if (statusLines.has(line)) currentLines = statement;
    else currentLines?.push(line.text);
  }

  const bodyLines = lines.filter((line) => !statusLines.has(line)).map((line) => line.text);
  return {
    status,
    statement: statement.join('\n').trim(),
    sections: Object.fromEntries([...sections].map(([name, sectionLines]) => [name, sectionLines.join('\n').trim()])),
    body: bodyLines
      .join('\n')
      .replace(/^\s*\n/, '')
      .trimEnd(),
  };
}

/** Returns `body` without the sections that only people read. */
export function withoutReportSections(body: string): string {
  let isInReport = false;
  const keptLines = classifyLines(body).filter(({ heading }) => {
    const section = heading && findSection(heading.title);
    if (section) isInReport = REPORT_SECTIONS.some((name) => name === section);
    return !isInReport;
  });
  return keptLines
    .map(({ text }) => text)
    .join('\n')
    .trimEnd();
}

/** The handoff format instructions given to every agent. */
export const HANDOFF_FORMAT = `Sections: ${HANDOFF_SECTIONS.map((section) => `"## ${section}"`).join(', ')}. Rewrite it whole and keep it under 800 words: the reader has no memory of your work, so give paths, commands, decisions and dead ends. Only when all of the task is done and verified, make its first line "## Status: COMPLETE".`;
