import type { ActionJob } from '../../actions/job.ts';
import { openRemote } from '../../state/job-repository.ts';
import { runWake } from './wake.ts';

export async function startWake(job: ActionJob): Promise<void> {
  await runWake({ ...job, remote: await openRemote(job) });
}
