import { UsageError } from '../../../errors.ts';
import { getDefaultBranch } from '../../actions/job.ts';
import { getStateRef } from '../../state/layout.ts';
import { getBranchRef } from '../../state/remote.ts';
import type { WorkBranch } from './branch-rules.ts';
import { formatRunId, parseGeneration, type RunLookup } from './find-run.ts';
import type { IntakeJob } from './request.ts';

const MAX_BRANCH_NAME_ATTEMPTS = 20;
const INVALID_REF_PATTERN = /[\s~^:?*[\\]|\.\.|@\{|\/\/|^[-/.]|\/\.|\.lock\//;

export interface RunTarget {
  run: string;
  branch: WorkBranch;
  /** The start commit. Already fetched if the branch is new. */
  tip: string;
}

export const getBaseBranch = async (job: IntakeJob): Promise<string> =>
  job.settings.base?.replace(/^refs\/heads\//, '') ?? getDefaultBranch(job);

export async function fetchBaseTip(job: IntakeJob, base: string): Promise<string> {
  const tip = INVALID_REF_PATTERN.test(base)
    ? undefined
    : await (await job.openRemote()).fetch(getBranchRef(base), 'tip');
  if (tip) return tip;
  throw new UsageError(
    job.settings.base
      ? `\`base\` is "${base}", and there is no such branch. Correct it in the workflow.`
      : `The branch ${base} has no commit yet. Push one first.`,
  );
}

/** Whether `name` is used by a branch or by any pull request, including one whose branch and run were deleted. */
async function isBranchNameUsed({ client, context }: IntakeJob, name: string): Promise<boolean> {
  const { git, pulls } = client.api.rest;
  const [refs, pullRequests] = await Promise.all([
    git.listMatchingRefs({ ...context.repo, ref: `heads/${name}` }),
    pulls.list({ ...context.repo, head: `${context.repo.owner}:${name}`, state: 'all', per_page: 1 }),
  ]);
  return refs.data.some(({ ref }) => ref === getBranchRef(name)) || pullRequests.data.length > 0;
}

/**
 * Selects the id and branch of a new run: the open pull request's head branch, or a new branch from the base.
 * Returns `undefined` if another job has concurrently started a run.
 */
export async function selectRunTarget(
  job: IntakeJob,
  { origin, pull, run: lastRun }: RunLookup,
): Promise<RunTarget | undefined> {
  const firstGeneration = lastRun ? parseGeneration(lastRun.state.start.run) + 1 : 1;
  if (pull?.state === 'open') {
    const { head, base } = pull;
    if (head.ref === (await getDefaultBranch(job))) {
      throw new UsageError(
        `This pull request comes from ${head.ref}, and Marathon never pushes to the default branch. Give the task on an issue, or on a pull request from another branch.`,
      );
    }
    return {
      run: formatRunId(origin, firstGeneration),
      branch: { name: head.ref, base: base.ref, exists: true },
      tip: head.sha,
    };
  }
  const prefix = job.settings.branchPrefix ?? 'marathon/';
  if (INVALID_REF_PATTERN.test(prefix) || /\d$/.test(prefix)) {
    throw new UsageError(
      `\`branch-prefix\` cannot be "${prefix}". Write the start of a branch name that does not end in a digit, such as \`agents/\`.`,
    );
  }
  const base = await getBaseBranch(job);
  const tip = await fetchBaseTip(job, base);
  for (let generation = firstGeneration; generation < firstGeneration + MAX_BRANCH_NAME_ATTEMPTS; generation += 1) {
    const run = formatRunId(origin, generation);
    if (!(await isBranchNameUsed(job, prefix + run)))
      return { run, branch: { name: prefix + run, base, exists: false }, tip };
    if (await (await job.openRemote()).fetch(getStateRef(run), 'tip')) return undefined;
  }
  throw new UsageError(`Too many branches are named ${prefix}${origin}-…. Set another \`branch-prefix\`.`);
}
