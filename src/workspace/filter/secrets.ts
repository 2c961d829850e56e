import type { Repository } from '../../git/repository.ts';
import { type Change, type TreeEntry, toBytes, toGitPath } from '../../git/trees.ts';
import { listSecretEncodings } from '../../secrets/redact.ts';
import { getBlobIds, searchBlobs } from './blobs.ts';

/**
 * Matches only tokens that a service issues. Log redaction also covers private keys and JWTs, but tests contain those
 * intentionally, and a false positive here withholds an agent's work.
 */
const ISSUED_TOKEN =
  /\b(?:gh[oprsu]_[A-Za-z\d]{36}|ghs_\d+_eyJ[\w.-]{40}|github_pat_\w{60}|sk-(?:ant|proj|svcacct|admin)-[\w-]{40}|[rs]k_live_[A-Za-z\d]{24}|npm_[A-Za-z\d]{36}|pypi-AgE[\w-]{50}|glpat-[\w-]{20}|xox[abps]-\d{8,14}-[A-Za-z\d-]{20}|AKIA[A-Z2-7]{16})/g;
const PLACEHOLDER = /example|(.)\1{7}/i;

/** Without its NUL bytes, ASCII text in UTF-16 or UTF-32 is plain ASCII, in either byte order. */
const removeNulBytes = (text: string): string => text.replaceAll('\0', '');

function listUtf16Forms(text: string): string[] {
  const encode = (): Buffer => Buffer.from(text, 'utf16le');
  return [encode(), encode().swap16()].map((bytes) => removeNulBytes(bytes.toString('latin1')));
}

/** Returns a function that finds `secrets` and issued tokens in latin1-decoded bytes of UTF-8 or UTF-16 text. */
export function createSecretFinder(secrets: readonly string[]): (text: string) => string[] {
  // Multi-line forms can be skipped: each line of a multi-line secret is also a separate form.
  const encodings = listSecretEncodings(secrets).filter((encoding) => !encoding.includes('\n'));
  const forms = [...new Set(encodings.flatMap((encoding) => [toGitPath(encoding), ...listUtf16Forms(encoding)]))];
  return (rawText) => {
    const text = removeNulBytes(rawText);
    return [
      ...forms.filter((form) => text.includes(form)),
      // Without its NUL terminator, a string in a binary file joins the token that follows it.
      ...[...new Set([rawText, text])]
        .flatMap((variant) => variant.match(ISSUED_TOKEN) ?? [])
        .filter((token) => !PLACEHOLDER.test(token)),
    ];
  };
}

function findSecretCandidates(text: string): string[] {
  return (text.match(/[\w+/-]{20,200}/g) ?? []).filter((candidate) => /\d/.test(candidate) && /[a-z]/i.test(candidate));
}

/** Above this count, as in a lockfile with thousands of hashes, the candidates do not identify the secret. */
const MAX_SECRET_CANDIDATES = 20;

/** Returns the strings added in `versions` of a file that could be the secret that GitHub detected. */
export async function findAddedSecretCandidates(
  repository: Repository,
  versions: readonly Change[],
): Promise<string[]> {
  const blobs = await searchBlobs(
    repository,
    getBlobIds(versions.flatMap((change) => [change.before, change.after])),
    findSecretCandidates,
  );
  const getCandidates = (entry: TreeEntry | undefined): string[] => [...(blobs.get(entry?.id ?? '')?.matches ?? [])];
  const existing = new Set(versions.flatMap(({ before }) => getCandidates(before)));
  const added = new Set(
    versions.flatMap(({ after }) => getCandidates(after)).filter((candidate) => !existing.has(candidate)),
  );
  return added.size <= MAX_SECRET_CANDIDATES ? [...added] : [];
}

/** Whether `commit` contains `text`. Such a value is not a new leak: a test password, or a token in a moved file. */
export async function isInCommit(repository: Repository, commit: string, text: string): Promise<boolean> {
  const hasMatch = async (syntax: string, pattern: string): Promise<boolean> => {
    const grep = ['grep', '--quiet', '--text', syntax, '-f', '-', commit];
    return (await repository.tryGit(grep, { input: toBytes(pattern) })).exitCode === 0;
  };
  const utf16Pattern = Array.from(toBytes(text), (byte) => `\\x{${byte.toString(16)}}`).join('\\x00');
  return (await hasMatch('--fixed-strings', text)) || hasMatch('--perl-regexp', utf16Pattern);
}
