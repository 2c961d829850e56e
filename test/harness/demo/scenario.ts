import { spawnSync } from 'node:child_process';
import { type Harness, startHarness } from '../harness.ts';
import { withResponseDefaults } from '../model/index.ts';
import { PROJECT_FILES } from './project.ts';
import { demoScript } from './script.ts';

export const ISSUE = {
  title: 'Fields with commas or quotes are mangled',
  body: '`npm test` shows it: four of five tests fail.',
};
export const REQUEST = '/marathon Make the reader and the writer follow RFC 4180. Budget $20.';
export const JOB_MINUTES = 20;

/** How far the clock advances for each model response. */
const RESPONSE_DURATION_MS = 90_000;

export const isSandboxAvailable = () =>
  spawnSync('bwrap', ['--unshare-user', '--unshare-pid', '--ro-bind', '/', '/', '--proc', '/proc', 'true']).status ===
  0;

/** Starts a harness with the demo's repository. The caller must close it. */
export function startDemoHarness({ sandbox = isSandboxAvailable() } = {}) {
  return startHarness({
    files: PROJECT_FILES,
    with: { setup: 'npm ci', check: 'npm test', 'job-minutes': JOB_MINUTES, sandbox: sandbox ? undefined : 'off' },
  });
}

/**
 * Runs the demo from the maintainer's comment to the ready pull request. Afterwards `harness.getComments()` returns the
 * thread, and `harness.github.threads.revisions` holds every revision of every comment. `pauseMs` delays each model
 * response in real time, so that the output is readable.
 */
export async function runDemoScenario(harness: Harness, { pauseMs = 0 } = {}) {
  const scriptWithUsage = withResponseDefaults(
    { delayMs: pauseMs, tokens: { input: 400, output: 2500, cacheRead: 40_000, cacheWrite: 6000 } },
    demoScript,
  );
  harness.model.script = (conversation) => {
    harness.advanceClock(RESPONSE_DURATION_MS);
    return scriptWithUsage(conversation);
  };
  harness.requestTask(REQUEST, ISSUE);
  await harness.waitUntil(() => harness.getComments().some(({ body }) => body.includes('Take the rest of the file')));
  harness.maintainer.postComment(harness.getPullRequest().number, '/marathon 1A');
  await harness.waitUntilIdle({ timeoutMs: 600_000 });
}
