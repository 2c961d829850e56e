import { join } from 'node:path';
import type { Repository } from '../../git/repository.ts';
import type { GitOptions, GitResult } from '../../git/runner.ts';
import { unshallowCommits } from '../../git/shallow.ts';
import { createMutex } from '../../system/mutex.ts';
import { removeRecursively } from '../../system/remove.ts';
import type { GitHubCredential } from '../api/middleware.ts';
import { commitFiles, createBundle, parseBundle, readFiles } from './git-objects.ts';
import type { Remote } from './remote.ts';

const FETCH_ARGUMENTS = ['fetch', '--quiet', '--no-write-fetch-head', '--no-auto-maintenance'];
const AUTH_FAILURE_PATTERN = /could not read Username|Authentication failed|error: 401/;
const MISSING_REF_PATTERN = /couldn't find remote ref|not our ref|unadvertised object/;
const MAX_AUTH_ATTEMPTS = 3;

/** Creates a `Remote` for `url`. The token is passed in each git call's environment and never written to disk. */
export function createGitRemote(repository: Repository, url: string, credential: GitHubCredential): Remote {
  /** Serializes changes to the `shallow` file, which git locks for the whole of a fetch. */
  const withShallowFile = createMutex();
  const historyController = new AbortController();
  /** The commits whose ancestors `completeHistory` has yet to fetch. */
  let boundaryCommits: string[] = [];
  let historyFetch: Promise<void> | undefined;

  async function runRemoteCommand(
    leadingArguments: string[],
    trailingArguments: string[],
    options?: GitOptions,
  ): Promise<GitResult> {
    for (let attempt = 1; ; attempt += 1) {
      const token = await credential.getToken();
      const result = await repository.tryGit([...leadingArguments, `${url}.git`, ...trailingArguments], {
        ...options,
        auth: { url: `${url}.git`, token },
      });
      const isAuthFailure = result.exitCode !== 0 && AUTH_FAILURE_PATTERN.test(result.stderr);
      if (!isAuthFailure || attempt === MAX_AUTH_ATTEMPTS || !credential.reportRejection(token)) return result;
    }
  }

  // A unique ref per fetch, so that concurrent fetches never contend for a ref lock.
  const createTemporaryRef = (): string => `refs/fetched/${crypto.randomUUID()}`;

  async function runFetch(flags: string[], refspecs: string[], options?: GitOptions): Promise<boolean> {
    const { exitCode, stderr } = await runRemoteCommand([...FETCH_ARGUMENTS, ...flags], refspecs, options);
    if (exitCode === 0 || MISSING_REF_PATTERN.test(stderr)) return exitCode === 0;
    throw new Error(`git fetch failed: ${stderr.trim()}`);
  }

  const fetchTips = (refspecs: string[]): Promise<boolean> =>
    withShallowFile(() => runFetch(['--depth=1', '--no-tags'], refspecs));

  function fetchRefspec(refspec: string, depth: 'tip' | 'history'): Promise<boolean> {
    if (depth === 'tip') return fetchTips([refspec]);
    // Agents and checks see the tags in a branch's history, as `git describe` requires.
    return runFetch(refspec.startsWith('refs/heads/') ? [] : ['--no-tags'], [refspec]);
  }

  /**
   * Fetches through a temporary git directory that shares the objects. Unlike `--unshallow`, this holds no lock that a
   * checkpoint needs, leaves the state ref shallow, and is an ordinary clone for the server.
   */
  async function fetchHistory(): Promise<void> {
    const env = { GIT_DIR: repository.createTempPath(), GIT_OBJECT_DIRECTORY: join(repository.gitDir, 'objects') };
    try {
      await repository.git(['init', '--quiet', '--bare', '--template='], { env });
      const refspecs = boundaryCommits.map((commit) => `${commit}:${createTemporaryRef()}`);
      // A pack appears at once. Loose objects would let `fetchCommit` find a commit whose files have yet to arrive.
      const config = { 'fetch.unpackLimit': '1' };
      if (!(await runFetch([], refspecs, { env, config, signal: historyController.signal })))
        throw new Error(`git fetch failed: GitHub no longer has one of the commits ${boundaryCommits.join(', ')}.`);
      const format = '--format=update %(refname) %(objectname)';
      const input = await repository.gitBytes(['for-each-ref', format, 'refs/tags/'], { env });
      if (input.length > 0) await repository.git(['update-ref', '--stdin'], { input });
      await withShallowFile(async () => unshallowCommits(repository, boundaryCommits));
      boundaryCommits = [];
    } finally {
      await removeRecursively(env.GIT_DIR);
    }
  }

  async function completeHistory(): Promise<void> {
    if (boundaryCommits.length === 0) return;
    historyFetch ??= fetchHistory().finally(() => {
      historyFetch = undefined;
    });
    await historyFetch;
  }

  /** Whether git can list the commits of a bundle with the history that it has now. */
  async function hasHistoryForBundle(commits: readonly string[], baseCommit: string): Promise<boolean> {
    if (boundaryCommits.length === 0) return true;
    const { exitCode, stdout } = await repository.tryGit(['rev-list', ...commits, `^${baseCommit}`]);
    return exitCode === 0 && !boundaryCommits.some((commit) => stdout.includes(commit));
  }

  async function fetchCommit(commit: string): Promise<boolean> {
    const existsLocally = (await repository.tryGit(['cat-file', '-e', commit])).exitCode === 0;
    return existsLocally || fetchRefspec(`${commit}:${createTemporaryRef()}`, 'history');
  }

  return {
    fetchCommit,
    async fetchShallow(commit, ref) {
      const localRef = createTemporaryRef();
      if (!(await fetchTips([`${commit}:${createTemporaryRef()}`, `${ref}:${localRef}`]))) return undefined;
      const tip = await repository.git(['rev-parse', localRef]);
      boundaryCommits = [commit, tip];
      return tip;
    },
    completeHistory,
    abortHistoryFetch: () => historyController.abort(),
    async fetch(ref, depth) {
      const localRef = createTemporaryRef();
      return (await fetchRefspec(`${ref}:${localRef}`, depth)) ? repository.git(['rev-parse', localRef]) : undefined;
    },
    async fetchAll(prefix) {
      const localDirectory = createTemporaryRef();
      const localRef = `${localDirectory}/x`;
      // A shallow fetch that matches no ref fails with empty stderr.
      const hasMatches = await fetchRefspec(`${prefix}*:${localRef}*`, 'tip').catch((error: Error) => {
        if (!error.message.endsWith('failed: ')) throw error;
      });
      const lines =
        hasMatches && (await repository.git(['for-each-ref', '--format=%(refname) %(objectname)', localDirectory]));
      const pairs = lines ? lines.split('\n').map((line) => line.split(' ')) : [];
      return new Map(pairs.map(([ref = '', tip = '']) => [prefix + ref.slice(localRef.length), tip]));
    },
    async push(updates) {
      const leases = updates.map(({ ref, expected }) => `--force-with-lease=${ref}:${expected ?? ''}`);
      const refspecs = updates.map(({ ref, commit }) => `${commit ?? ''}:${ref}`);
      const { exitCode, stderr } = await runRemoteCommand(['push', '--atomic', '--no-verify', ...leases], refspecs);
      return exitCode === 0 ? undefined : stderr.trim();
    },
    readFiles: (commit, paths) => readFiles(repository, commit, paths),
    commitFiles: (parent, changes, message) => commitFiles(repository, parent, changes, message),
    createEmptyCommit: (parent, message) => repository.commit({ tree: `${parent}^{tree}`, parents: [parent], message }),
    async isAncestor(ancestor, commit) {
      const runQuery = (): Promise<GitResult> => repository.tryGit(['merge-base', '--is-ancestor', ancestor, commit]);
      // More history cannot change a positive answer, so a checkpoint that fast-forwards the branch does not wait.
      if (boundaryCommits.length > 0 && (await runQuery()).exitCode === 0) return true;
      await completeHistory();
      const { exitCode, stderr } = await runQuery();
      if (exitCode > 1) throw new Error(`git merge-base failed: ${stderr.trim()}`);
      return exitCode === 0;
    },
    async createBundle(commits, baseCommit) {
      if (!(await hasHistoryForBundle(commits, baseCommit))) await completeHistory();
      return createBundle(repository, commits, baseCommit);
    },
    async unbundle(content) {
      const { prerequisites, pack } = parseBundle(content);
      const indexArguments = ['index-pack', '--stdin', '--fix-thin'];
      // The pack may refer to any ancestor of a prerequisite. `--strict` fails if such an object has yet to arrive.
      if (boundaryCommits.length > 0 && prerequisites.every((commit) => boundaryCommits.includes(commit))) {
        if ((await repository.tryGit([...indexArguments, '--strict'], { input: pack })).exitCode === 0) return true;
      }
      await completeHistory();
      for (const commit of prerequisites) if (!(await fetchCommit(commit))) return false;
      await repository.git(indexArguments, { input: pack });
      return true;
    },
  };
}
