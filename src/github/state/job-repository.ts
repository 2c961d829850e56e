import type { CommitStyle } from '../../git/commit-message.ts';
import { openRepository, type Repository } from '../../git/repository.ts';
import { getTrustedPath } from '../../sandbox/environment.ts';
import type { ActionJob } from '../actions/job.ts';
import { getRunnerPaths } from '../actions/runner-paths.ts';
import { ACTIONS_IDENTITY, getCommitterIdentity } from '../repository/identity.ts';
import { createGitRemote } from './git-remote.ts';
import type { Remote } from './remote.ts';

/** Opens Marathon's private git directory for this job. `style` is required to create work branch commits. */
export async function openJobRepository(job: ActionJob, style?: CommitStyle): Promise<Repository> {
  const { settings } = job;
  const { gitDir, workTree } = getRunnerPaths(job.environment);
  const environment = { ...job.environment, PATH: getTrustedPath(job.environment.PATH, workTree) };
  const commitOptions = style && { style, identity: await getCommitterIdentity(job), signingKey: settings.signingKey };
  return openRepository({ gitDir, environment, identity: ACTIONS_IDENTITY, ...commitOptions });
}

export async function openRemote(job: ActionJob, style?: CommitStyle): Promise<Remote> {
  return createGitRemote(await openJobRepository(job, style), job.context.url, job.client);
}
