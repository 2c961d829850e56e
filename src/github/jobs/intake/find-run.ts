import { foldJournal } from '../../../run/reducers/fold.ts';
import type { State } from '../../../run/state.ts';
import type { Schemas } from '../../api/schemas.ts';
import { getStateRef, STATE_REF_PREFIX } from '../../state/layout.ts';
import type { Remote } from '../../state/remote.ts';
import { readRun, readRunAtCommit, type StoredRun } from '../../state/stored-run.ts';
import type { IntakeJob, Thread } from './request.ts';

interface PullRequestSummary {
  number: number;
  state: string;
  closed_at: string | null;
}

/** The first run on issue 7 has the id `7`. After its pull request is closed, the next has `7-2`. */
export const formatRunId = (origin: number, generation: number): string =>
  generation === 1 ? String(origin) : `${origin}-${generation}`;

export const parseGeneration = (run: string): number => Number(run.split('-')[1] ?? 1);

export interface RunLookup {
  /** The issue or pull request number that this thread's run ids are based on. */
  origin: number;
  /** Defined if the thread is a pull request. */
  pull?: Schemas['pull-request'] | undefined;
  /** The latest run. Its `pull` is `undefined` if the run's pull request was never opened. */
  run?: { state: State; pull: PullRequestSummary | undefined } | undefined;
}

async function readLatestRun(remote: Remote, origin: number): Promise<StoredRun | undefined> {
  const latest = [...(await remote.fetchAll(getStateRef(`${origin}-`)))]
    .map(([ref, tip]) => ({ run: ref.slice(STATE_REF_PREFIX.length), tip }))
    .sort((a, b) => parseGeneration(a.run) - parseGeneration(b.run))
    .at(-1);
  return latest ? readRunAtCommit(remote, latest.run, latest.tip) : readRun(remote, String(origin));
}

export function isFork({ head, base }: Schemas['pull-request']): boolean {
  return head.repo?.full_name !== base.repo.full_name;
}

/** Finds the run whose work branch is `branch`. The branch name ends in the run id, for any prefix. */
async function findRunByBranch(remote: Remote, branch: string): Promise<State | undefined> {
  const [, origin = '', generationSuffix = ''] = /(\d+)(-\d+)?$/.exec(branch) ?? [];
  // With a prefix such as `v2-`, the branch `v2-7` belongs to run `7`, not run `2-7`.
  for (const run of [origin + generationSuffix, generationSuffix.slice(1)].filter(Boolean)) {
    const stored = await readRun(remote, run);
    const state = stored && foldJournal(stored.events);
    if (state?.start.github?.branch === branch) return state;
  }
  return undefined;
}

async function findRunPullRequest(
  { client, context }: IntakeJob,
  state: State,
  threadPullRequest: PullRequestSummary | undefined,
): Promise<PullRequestSummary | undefined> {
  if (threadPullRequest && threadPullRequest.number === state.pullRequest) return threadPullRequest;
  const head = `${context.repo.owner}:${state.start.github?.branch}`;
  const { data } = await client.api.rest.pulls.list({ ...context.repo, head, state: 'all' });
  return data.find(({ number }) => number === (state.pullRequest ?? number));
}

/** Finds the run that a command on `thread` applies to. */
export async function findRun(job: IntakeJob, thread: Pick<Thread, 'number' | 'isPullRequest'>): Promise<RunLookup> {
  const { client, context } = job;
  const [remote, pull] = await Promise.all([
    job.openRemote(),
    thread.isPullRequest ? client.api.rest.pulls.get({ ...context.repo, pull_number: thread.number }) : undefined,
  ]).then(([openedRemote, response]) => [openedRemote, response?.data] as const);
  const branchState = pull && !isFork(pull) ? await findRunByBranch(remote, pull.head.ref) : undefined;
  const threadState =
    branchState && (branchState.pullRequest ?? thread.number) === thread.number ? branchState : undefined;
  const origin = threadState ? Number.parseInt(threadState.start.run, 10) : thread.number;
  if (threadState && pull?.state === 'open') return { origin, pull, run: { state: threadState, pull } };
  const stored = await readLatestRun(remote, origin);
  const state = stored && foldJournal(stored.events);
  return { origin, pull, run: state && { state, pull: await findRunPullRequest(job, state, pull) } };
}
