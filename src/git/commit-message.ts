import { truncateAtWord } from '../text/truncate.ts';

export interface Identity {
  name: string;
  email: string;
}

/** The repository's commit message conventions. */
export interface CommitStyle {
  /** Subjects follow Conventional Commits. */
  conventional?: boolean;
  /** Messages end in `Signed-off-by`. */
  signOff?: boolean;
}

const MAX_SUBJECT_LENGTH = 100;
export const CONVENTIONAL_SUBJECT =
  /^(build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(\([^)\n]*\))?!?: \S/;
const TYPE_BY_VERB: ReadonlyArray<[RegExp, string]> = [
  [/^(fix|repair|correct|resolve)/i, 'fix'],
  [/^(add|implement|support|introduce|create|build)/i, 'feat'],
  [/^(refactor|rename|move|extract|simplify|port|migrate)/i, 'refactor'],
  [/^(document|docs?\b)/i, 'docs'],
  [/^test/i, 'test'],
];

/** `Add a parser.` becomes `feat: add a parser`. A subject that already has a type stays as it is. */
export function toConventionalSubject(subject: string): string {
  if (CONVENTIONAL_SUBJECT.test(subject)) return subject;
  const type = TYPE_BY_VERB.find(([pattern]) => pattern.test(subject))?.[1] ?? 'chore';
  const description = subject.replace(/^\p{Lu}+/u, (start) => start.toLowerCase());
  const truncated = truncateAtWord(description, MAX_SUBJECT_LENGTH - `${type}: `.length);
  return `${type}: ${truncated.replace(/[.\s]+$/, '') || 'update files'}`;
}

const CLOSING_KEYWORD =
  /\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?)\b([\s:]*)(?=(?:[\w.-]+\/[\w.-]+)?#\d|gh-\d|https?:\/\/\S+\/(?:issues|pull)\/\d)/gi;
const WORD_JOINER = '\u2060';

/** Neutralizes the keywords in `message` that make GitHub close issues, notify users or skip CI. */
function escapeGitHubKeywords(message: string): string {
  return message
    .replace(CLOSING_KEYWORD, (_, keyword: string, gap: string) => `${keyword}${gap || ' '}issue `)
    .replace(/(?<!\w)@(?=[a-z\d])/gi, `@${WORD_JOINER}`)
    .replace(/\[((?:skip|no) ci|ci skip|skip actions|actions skip)\]/gi, '($1)')
    .replace(/^skip-checks:/gim, 'skip checks:');
}

/** Idempotent, so that a commit can be recreated any number of times. */
export function formatCommitMessage(message: string, identity: Identity, style: CommitStyle): string {
  const plain = message.replace(/\r\n?/g, '\n').replace(/[^\P{Cc}\n\t]/gu, '');
  const [subject, ...body] = (plain.trim() || 'Update files').split('\n') as [string, ...string[]];
  const lines = escapeGitHubKeywords(
    [style.conventional ? toConventionalSubject(subject) : subject, ...body].join('\n'),
  ).split('\n');
  const signOff = `Signed-off-by: ${identity.name} <${identity.email}>`;
  if (style.signOff && !lines.includes(signOff)) {
    const endsInTrailer = /^[\w-]+-by: /i.test(body.at(-1) ?? '');
    lines.push(...(endsInTrailer ? [] : ['']), signOff);
  }
  return `${lines.join('\n')}\n`;
}
