// GitHub API access for the "Verify a release" workflow, which runs these scripts without installed dependencies.
import type { Event } from '../../src/run/journal/events.ts';

const { GITHUB_API_URL, GITHUB_REPOSITORY, GITHUB_TOKEN } = process.env;

async function requestText(path: string, accept: string): Promise<string> {
  const response = await fetch(`${GITHUB_API_URL}/repos/${GITHUB_REPOSITORY}/${path}`, {
    headers: { accept, authorization: `Bearer ${GITHUB_TOKEN}` },
  });
  if (!response.ok) throw new Error(`GET ${path} returned status ${response.status}: ${await response.text()}`);
  return response.text();
}

export async function requestJson<Body>(path: string): Promise<Body> {
  return JSON.parse(await requestText(path, 'application/vnd.github+json'));
}

/** Returns the events in the state ref of `run`. */
export async function readJournal(run: string): Promise<Event[]> {
  const refs = await requestJson<Array<{ ref: string; object: { sha: string } }>>(
    `git/matching-refs/marathon/runs/${run}`,
  );
  const tip = refs.find(({ ref }) => ref === `refs/marathon/runs/${run}`)?.object.sha;
  if (!tip) throw new Error(`refs/marathon/runs/${run} does not exist.`);
  const segments = await requestJson<Array<{ path: string }>>(`contents/journal?ref=${tip}`);
  const texts = await Promise.all(
    segments.map(({ path }) => requestText(`contents/${path}?ref=${tip}`, 'application/vnd.github.raw')),
  );
  return texts.flatMap((text) => text.trim().split('\n')).map((line) => JSON.parse(line));
}
