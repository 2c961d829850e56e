import { CONVENTIONAL_SUBJECT, type CommitStyle, toConventionalSubject } from '../../git/commit-message.ts';
import type { Job } from '../actions/job.ts';
import { getDataOrUndefined } from '../api/errors.ts';
import { listBranchRules } from './rulesets.ts';

const SIGN_OFF_PATTERN = /^Signed-off-by: /im;
const COMMIT_LINTER_CONFIG_PATTERN =
  /^(?:commitlint\.config\.|\.commitlintrc|\.?cz\.(?:toml|json|ya?ml)$|\.czrc$|release-please-config)/;

/** Lists recent commit messages on `base`. Excludes bot, merge, revert and initial commits, which are atypical. */
async function listRecentMessages({ client, context }: Job, base: string): Promise<string[]> {
  const request = client.api.rest.repos.listCommits({ ...context.repo, sha: base, per_page: 30 });
  return ((await getDataOrUndefined(request, 404, 409)) ?? [])
    .filter(({ author }) => author?.type !== 'Bot')
    .map(({ commit }) => commit.message)
    .filter((message) => !/^(?:Merge |Revert |Initial commit)/i.test(message));
}

/** Infers the commit style from rulesets, a commit linter config, or the majority of recent commits. */
export async function detectCommitStyle(job: Job, base: string, branch?: string): Promise<CommitStyle> {
  const { client, context } = job;
  const [messages, rootEntries, ...rules] = await Promise.all([
    listRecentMessages(job, base),
    getDataOrUndefined(client.api.rest.repos.getContent({ ...context.repo, path: '', ref: base }), 404),
    ...[base, ...(branch ? [branch] : [])].map((name) => listBranchRules(job, name)),
  ]);
  const patterns = rules
    .flat()
    .filter(({ type, parameters }) => type === 'commit_message_pattern' && !parameters?.negate)
    .map(({ parameters }) => parameters?.pattern)
    .join('\n');
  const matchesMajority = (pattern: RegExp): boolean =>
    messages.filter((message) => pattern.test(message)).length > messages.length / 2;
  const hasLinter =
    Array.isArray(rootEntries) && rootEntries.some(({ name }) => COMMIT_LINTER_CONFIG_PATTERN.test(name));
  return {
    conventional: /\bfeat\b/.test(patterns) || hasLinter || matchesMajority(CONVENTIONAL_SUBJECT),
    signOff: /signed-off-by/i.test(patterns) || matchesMajority(SIGN_OFF_PATTERN),
  };
}

export const formatCommitSubject = (style: CommitStyle, subject: string): string =>
  style.conventional ? toConventionalSubject(subject) : subject;

/** Returns the commit style instructions for agents. They omit the sign-off, which Marathon adds. */
export const buildCommitInstructions = (style: CommitStyle): string =>
  style.conventional
    ? 'Commit subjects and the title of the work follow Conventional Commits, as in `fix(parser): …`.'
    : '';
