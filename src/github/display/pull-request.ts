// Updates the run's pull request. A pull request that a user opened is never modified.
import { type CommitStyle, toConventionalSubject } from '../../git/commit-message.ts';
import { hasNoChanges } from '../../run/selectors.ts';
import type { State } from '../../run/state.ts';
import { replaceDescriptionSection } from '../../views/description-section.ts';
import { formatPullRequestTitle, listGeneratedTitles, renderPullRequestBody } from '../../views/pull-request.ts';
import type { ChangedFile, RenderContext } from '../../views/render-context.ts';
import type { Job } from '../actions/job.ts';
import { fetchAllPages } from '../api/pagination.ts';
import type { Schemas } from '../api/schemas.ts';
import { detectCommitStyle, formatCommitSubject } from '../repository/commit-convention.ts';
import { readGeneratedAttribute } from '../repository/generated-attribute.ts';
import { findLastIssueEvent } from '../repository/issue-events.ts';
import { readPullRequestTemplate } from '../repository/pull-request-template.ts';

type PullRequest = Pick<Schemas['pull-request'], 'node_id' | 'draft' | 'body' | 'number' | 'base' | 'title'>;

/** The description lists far fewer, and each page costs a request. */
const MAX_FILE_PAGES = 10;

async function getManagedPullRequest(
  { client, context }: Job,
  { start, pullRequest }: State,
): Promise<PullRequest | undefined> {
  if (pullRequest === undefined || start.github?.ownPullRequest) return undefined;
  const { data } = await client.api.rest.pulls.get({ ...context.repo, pull_number: pullRequest });
  return data.state === 'open' ? data : undefined;
}

async function setDraft({ client }: Job, pull: PullRequest, draft: boolean): Promise<void> {
  if (Boolean(pull.draft) === draft) return;
  const mutation = draft ? 'convertPullRequestToDraft' : 'markPullRequestReadyForReview';
  const query = `mutation($id: ID!) { ${mutation}(input: { pullRequestId: $id }) { clientMutationId } }`;
  await client.api.graphql(query, { id: pull.node_id });
}

async function listChangedFiles(job: Job, { number, base }: PullRequest): Promise<ChangedFile[]> {
  const { client, context } = job;
  const files = await fetchAllPages(async (page) =>
    page.page > MAX_FILE_PAGES
      ? { data: [] }
      : client.api.rest.pulls.listFiles({ ...context.repo, pull_number: number, ...page }),
  );
  const paths = files.map(({ filename }) => filename);
  const getGeneratedAttribute = await readGeneratedAttribute(job, base.ref, paths).catch(() => undefined);
  return files.map(({ filename, status, additions, deletions }) => ({
    path: filename,
    status,
    added: additions,
    removed: deletions,
    isGenerated: getGeneratedAttribute?.(filename),
  }));
}

async function isRenamedByUser(job: Job, { number }: PullRequest): Promise<boolean> {
  const lastRename = await findLastIssueEvent(job, number, 'renamed');
  // With a personal access token Marathon shares a user's account, so it renames a pull request only once.
  return (
    lastRename !== undefined &&
    !(lastRename.actor?.type === 'Bot' && (await job.client.isMarathonAuthor(lastRename.actor)))
  );
}

/** Returns the title for `pull`: its current one if a user has changed it. */
async function selectTitle(job: Job, state: State, pull: PullRequest, style: CommitStyle): Promise<string> {
  const { redact } = job;
  const isGenerated = listGeneratedTitles(state)
    .flatMap((title) => [title, toConventionalSubject(title)])
    .some((title) => redact(title) === pull.title);
  const newTitle = redact(formatCommitSubject(style, formatPullRequestTitle(state)));
  if (!isGenerated || newTitle === pull.title) return pull.title;
  // A user may choose a title that Marathon could have generated, such as the issue's, or one with a `feat:` prefix.
  return (await isRenamedByUser(job, pull).catch(() => true)) ? pull.title : newTitle;
}

/** Writes only the fields of `changes` that differ from `pull`. */
async function editPullRequest(
  { client, context }: Job,
  pull: PullRequest,
  changes: { title: string; body?: string },
): Promise<void> {
  const fields = {
    ...(changes.title !== pull.title && { title: changes.title }),
    ...(changes.body !== undefined && changes.body !== pull.body && { body: changes.body }),
  };
  if (Object.keys(fields).length > 0)
    await client.api.rest.pulls.update({ ...context.repo, pull_number: pull.number, ...fields });
}

export async function updateTitle(job: Job, state: State): Promise<void> {
  const pull = await getManagedPullRequest(job, state);
  if (!pull) return;
  const style = await detectCommitStyle(job, pull.base.ref, state.start.github?.branch);
  await editPullRequest(job, pull, { title: await selectTitle(job, state, pull, style) });
}

async function updateDescription(
  job: Job,
  state: State,
  initialPull: PullRequest,
  renderContext: RenderContext,
): Promise<void> {
  const { run, github } = state.start;
  const [style, template, changedFiles] = await Promise.all([
    detectCommitStyle(job, initialPull.base.ref, github?.branch),
    readPullRequestTemplate(job, initialPull.base.ref),
    // GitHub refuses to list the files of a very large diff.
    listChangedFiles(job, initialPull).catch(() => []),
  ]);
  // The API has no conditional write, so the description is read again directly before it is written.
  const pull = await getManagedPullRequest(job, state);
  if (!pull) return;
  const lastLines = [`Closes #${github?.issue}`, template?.trim().split('\n').at(-1) ?? ''];
  const body = replaceDescriptionSection(pull.body ?? '', { run, lastLines }, (currentDescription, maxLength) =>
    job.redact(
      renderPullRequestBody(state, { ...renderContext, template, changedFiles, currentDescription }, maxLength),
    ),
  );
  await editPullRequest(job, pull, { title: await selectTitle(job, state, pull, style), body });
}

/**
 * Updates the title and description at a stop, and marks the pull request ready if the run is complete with changes.
 * Returns false if `isOutdated` reports that the stop is no longer current.
 */
export async function updatePullRequest(
  job: Job,
  state: State,
  renderContext: RenderContext,
  isOutdated: () => Promise<boolean>,
): Promise<boolean> {
  const pull = await getManagedPullRequest(job, state);
  if (!pull) return true;
  await updateDescription(job, state, pull, renderContext);
  if (await isOutdated()) return false;
  if (state.status === 'complete' && !hasNoChanges(state)) await setDraft(job, pull, false);
  return true;
}

/** Converts the pull request back to a draft when work on it resumes. */
export async function convertToDraft(job: Job, state: State): Promise<void> {
  const pull = await getManagedPullRequest(job, state);
  if (pull) await setDraft(job, pull, true);
}
