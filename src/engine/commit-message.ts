// Builds the message of the commit that holds what a leg left uncommitted.
import { posix } from 'node:path';
import { parseHandoff } from '../run/handoff.ts';
import { escapeReferences } from '../text/escape-markdown.ts';
import { truncateAtWord } from '../text/truncate.ts';
import { splitTitleAndSummary } from '../views/handoff-summary.ts';

/** Leaves room for a Conventional Commits type within the 100 characters that commit linters allow. */
const MAX_SUBJECT_LENGTH = 90;
const MAX_BODY_LENGTH = 2000;
const MAX_NAMED_FILES = 3;

interface CommitSources {
  /** The handoff that the leg wrote, if any. */
  handoff: string | undefined;
  /** The handoff that the leg received. Text that the leg copied from it describes an earlier commit. */
  previousHandoff: string | undefined;
  /** Returns the commit's diffstat. */
  describeChanges(): Promise<string>;
  isMerge: boolean;
}

/** Returns a subject that names the files in `statLines`, the per-file lines of a diffstat. */
function formatFileSubject(statLines: string[]): string {
  const verb = statLines.every((line) => /\(new\b/.test(line)) ? 'Add' : 'Update';
  const names = statLines.map((line) => posix.basename(line.replace(/(?: \([^()|]*\))? +\| .*/, '').trim()));
  const otherCount = names.length - MAX_NAMED_FILES;
  const listedNames = otherCount > 0 ? [...names.slice(0, MAX_NAMED_FILES), 'other files'] : names;
  const subject = `${verb} ${new Intl.ListFormat('en-GB').format(listedNames)}`;
  return names.length > 0 && subject.length <= MAX_SUBJECT_LENGTH ? subject : `${verb} several files`;
}

/** Returns the text that the worker wrote for this commit: its Commit section, or else a new completion statement. */
function selectWorkerText({ handoff = '', previousHandoff = '' }: CommitSources): string {
  const { status, statement, sections } = parseHandoff(handoff);
  if (sections.Commit && sections.Commit !== parseHandoff(previousHandoff).sections.Commit)
    return sections.Commit.replace(/^ *(?:`{3,}|~{3,}).*\n?|^(?:subject|body): */gim, '').trim();
  const [title = ''] = statement.split('\n');
  return status === 'complete' && !previousHandoff.split('\n').includes(title) ? statement : '';
}

function selectNewProgress({ handoff = '', previousHandoff = '' }: CommitSources): string {
  const previousLines = new Set(previousHandoff.split('\n'));
  const progressLines = parseHandoff(handoff).sections.Progress?.split('\n') ?? [];
  return progressLines.filter((line) => !previousLines.has(line)).join('\n');
}

/** A subject is never truncated: an overlong one moves to the body, and the subject names the files instead. */
export async function buildCommitMessage(sources: CommitSources): Promise<string> {
  const workerText = selectWorkerText(sources);
  const { title } = splitTitleAndSummary(workerText);
  let subject = title.length <= MAX_SUBJECT_LENGTH ? title : '';
  let body = (subject ? workerText.replace(/^.*/, '') : workerText).trim() || selectNewProgress(sources);
  if (sources.isMerge) subject ||= 'Merge the base branch and resolve its conflicts';
  if (!subject || !body) {
    const statLines = (await sources.describeChanges()).split('\n').filter((line) => / \| +(?:\d|Bin)/.test(line));
    subject ||= formatFileSubject(statLines);
    body ||= ['The agent left no description of these changes:', ...statLines].join('\n');
  }
  // A subject such as "Fixes #12" would close that issue when it is merged.
  return `${escapeReferences(subject)}\n\n${truncateAtWord(body, MAX_BODY_LENGTH)}`;
}
