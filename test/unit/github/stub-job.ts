import { createMemoryGitHub } from './memory-job.ts';

/** Creates a job whose API responses come from `bodies`, keyed by path suffix. Other paths return 404. */
export function createStubJob(bodies: Record<string, unknown>, settings = {}, context = {}) {
  const job = createMemoryGitHub().newJob(settings, async (url) => {
    const path = decodeURIComponent(new URL(url).pathname);
    const stub = Object.entries(bodies).find(([suffix]) => path.endsWith(suffix))?.[1];
    const body = typeof stub === 'function' ? stub(new URL(url).searchParams) : stub;
    if (body === undefined) return Response.json({ message: 'Not Found' }, { status: 404 });
    return typeof body === 'string' ? new Response(body) : Response.json(body);
  });
  const workflow = { file: 'marathon.yml', sha: 'a'.repeat(40), runId: 90, attempt: 1, runUrl: 'https://runs/90' };
  return { ...job, context: { ...job.context, workflow, job: { key: 'marathon', id: undefined }, ...context } };
}
