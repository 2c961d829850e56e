import { readContext } from '../../../src/github/actions/context.ts';
import { createClient } from '../../../src/github/api/client.ts';
import { ACTIONS_BOT, createPermissions } from '../../harness/github/access.ts';
import { FakeGitHub } from '../../harness/github/github.ts';

const COMMIT = 'a'.repeat(40);

/** Creates a clock that advances only on request or when a timer fires. Timers fire after 1 ms, except the 30 s request timeout. */
function createFakeClock() {
  let now = Date.UTC(2027, 0, 4);
  return {
    now: () => now,
    advanceClock(ms: number) {
      now += ms;
    },
    after(ms: number, callback: () => void) {
      const at = now + ms;
      const timer = setTimeout(
        () => {
          now = Math.max(now, at);
          callback();
        },
        ms === 30_000 ? 20_000 : 1,
      );
      return () => clearTimeout(timer);
    },
  };
}

/** Creates an in-memory GitHub with the branches `main` and `marathon/1`, and a factory for jobs that use its API. */
export function createMemoryGitHub() {
  const clock = createFakeClock();
  const refs = new Map(['main', 'marathon/1'].map((name) => [`refs/heads/${name}`, COMMIT]));
  const git = {
    listRefs: () => refs,
    setRef() {},
    readFile: () => undefined,
    listFiles: () => [],
    listCommitsBetween: () => [{ sha: COMMIT, message: 'Start' }],
    merge: () => COMMIT,
  };
  const github = new FakeGitHub({ clock, git, runner: () => ({ done: Promise.resolve(), cancel() {}, kill() {} }) });
  const jobToken = github.access.issue({ kind: 'job', login: ACTIONS_BOT, permissions: createPermissions('write') });
  const context = readContext(
    { GITHUB_REPOSITORY: github.fullName, GITHUB_API_URL: github.apiUrl, GITHUB_SERVER_URL: github.serverUrl },
    { repository: github.getRepository() },
  );
  function newJob(settings = {}, fetch = github.api.fetch) {
    const logged: string[] = [];
    const recordLog = (text: string) => void logged.push(text);
    const client = createClient({ context, settings, jobToken, fetch, clock, warn: recordLog, onSecret() {} });
    const log = { info: recordLog, warn: recordLog, fail: recordLog, setOutputs() {} };
    return {
      context,
      settings,
      client,
      clock,
      log,
      logged,
      redact: (text: string) => text.replaceAll('hunter2', '***'),
    };
  }
  return { github, clock, newJob, repo: context.repo };
}
