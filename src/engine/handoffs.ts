import { type Handoff, parseHandoff } from '../run/handoff.ts';
import { parseHandoffEntries } from '../run/handoff-entries.ts';
import { parseInstallCommand } from '../run/install-command.ts';
import type { HandoffRecord } from '../run/journal/schemas.ts';
import { LIMITS } from '../run/limits.ts';
import type { Brief } from '../run/state.ts';
import { truncateEnd, truncateMiddle } from '../text/truncate.ts';
import type { StepContext } from './step-context.ts';

export const HANDOFF_FILE = 'handoff.md';

const MAX_SECTION_LENGTH = 6000;

function selectDescriptionSections(sections: Handoff['sections']): Partial<HandoffRecord> {
  const texts = {
    overallSummary: sections['Overall Summary'],
    breaking: sections['What Breaks'],
    readingOrder: sections['Reading Order'],
    template: sections.Template?.replace(/^(`{3,}|~{3,}).*\n([\s\S]*)\n\1$/, '$2'),
  };
  return Object.fromEntries(
    Object.entries(texts).flatMap(([name, text]) => (text ? [[name, truncateEnd(text, MAX_SECTION_LENGTH)]] : [])),
  );
}

/** Redacts and stores a handoff. Its status and statement are kept only if `origin` is `final`. */
export function recordHandoff(
  context: Pick<StepContext, 'storeText'> & { host: Pick<StepContext['host'], 'redact'> },
  rawText: string,
  origin: 'final' | 'interim' | 'recovery',
): HandoffRecord {
  const text = context.host.redact(rawText);
  const { status, statement, sections } = parseHandoff(text);
  const isFinal = origin === 'final';
  const maxStatementLength = status === 'working' ? LIMITS.excerpt : 4000;
  const maxProgressLength = status === 'working' ? LIMITS.excerpt : 2000;
  return {
    text: context.storeText('handoffs', 'md', truncateMiddle(text, LIMITS.handoff)),
    status: isFinal ? status : 'working',
    recovery: origin === 'recovery',
    statement: isFinal ? truncateEnd(statement, maxStatementLength) : '',
    progress: truncateEnd(sections.Progress ?? '', maxProgressLength),
    installCommand: parseInstallCommand(text),
    ...parseHandoffEntries(text),
    ...(isFinal && status === 'complete' && selectDescriptionSections(sections)),
    nextSteps: truncateEnd(sections['Next Steps'] ?? '', LIMITS.excerpt),
  };
}

/** Reads the last handoff of `brief` without its status, which the next leg must not inherit. */
export async function readLastHandoff(context: StepContext, brief: Brief | undefined): Promise<string | undefined> {
  return brief?.handoff && `${parseHandoff(await context.read(brief.handoff.text)).body}\n`;
}
