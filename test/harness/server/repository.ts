import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, copyFileSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { GitStore } from '../github/ports.ts';
import { writeFiles } from '../write-files.ts';

/** File contents by path. `null` deletes a file, and one that starts with `#!` is executable. */

export const gitEnvironment = {
  PATH: process.env.PATH,
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_AUTHOR_NAME: 'maintainer',
  GIT_AUTHOR_EMAIL: 'maintainer@example.com',
  GIT_COMMITTER_NAME: 'maintainer',
  GIT_COMMITTER_EMAIL: 'maintainer@example.com',
};

export const runGitSync = (cwd: string, ...args: string[]) =>
  execFileSync('git', args, { cwd, env: gitEnvironment, encoding: 'utf8', stdio: 'pipe', maxBuffer: 2 ** 30 });

const CONFIG = `[core]
bare = true
fsync = none
[http]
receivepack = true
[uploadpack]
allowFilter = true
allowAnySHA1InWant = true
[receive]
autogc = false
denyDeleteCurrent = true
[gc]
auto = 0
`;

/** The real bare repository behind the fake GitHub. */
export class BareRepository implements GitStore {
  path: string;
  #outputCache = new Map<string, string | undefined>();

  constructor(path: string) {
    this.path = path;
    writeFiles(path, { HEAD: 'ref: refs/heads/main\n', config: CONFIG });
    for (const directory of ['objects', 'refs', 'hooks']) mkdirSync(join(path, directory));
    copyFileSync(join(import.meta.dirname, 'pre-receive.sh'), join(path, 'hooks/pre-receive'));
    chmodSync(join(path, 'hooks/pre-receive'), 0o755);
  }

  /** Refs are never packed here, so they can be read without starting a process. */
  listRefs() {
    const refs = new Map<string, string>();
    const visit = (name: string) => {
      try {
        for (const entry of readdirSync(join(this.path, name), { withFileTypes: true })) {
          const ref = `${name}/${entry.name}`;
          if (entry.isDirectory()) visit(ref);
          else if (!ref.endsWith('.lock')) refs.set(ref, readFileSync(join(this.path, ref), 'utf8').trim());
        }
      } catch (error) {
        // A push is deleting this ref right now.
        if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
      }
    };
    visit('refs');
    return refs;
  }

  setRef(ref: string, commit: string | undefined) {
    runGitSync(this.path, 'update-ref', ...(commit ? [ref, commit] : ['-d', ref]));
  }

  readFile(commit: string, path: string) {
    return this.#runCached('cat-file', 'blob', `${commit}:${path}`);
  }

  listFiles(commit: string, directory: string) {
    return (this.#runCached('ls-tree', '-rz', '--name-only', commit, directory ? `${directory}/` : '.') ?? '')
      .split('\0')
      .filter(Boolean);
  }

  listCommitsBetween(base: string, head: string) {
    const log = this.#runCached('log', '-z', '--reverse', '--format=%H%B', base ? `${base}..${head}` : head) ?? '';
    return log
      .split('\0')
      .filter(Boolean)
      .map((entry) => ({ sha: entry.slice(0, 40), message: entry.slice(40).trim() }));
  }

  getDiff(base: string, head: string) {
    return this.#runCached('-c', 'core.quotePath=false', 'diff', '-M', `${base}...${head}`) ?? '';
  }

  merge(base: string, head: string) {
    const tree = this.#runCached('merge-tree', '--write-tree', base, head)?.trim();
    return tree && this.#runCached('commit-tree', '-p', base, '-p', head, '-m', 'Merge pull request', tree)?.trim();
  }

  /** Runs git and caches stdout, so `args` must name commits by id. Returns `undefined` if git fails. */
  #runCached(...args: string[]) {
    const key = args.join('\0');
    if (!this.#outputCache.has(key)) {
      const { status, stdout } = spawnSync('git', args, {
        cwd: this.path,
        env: gitEnvironment,
        encoding: 'utf8',
        maxBuffer: 2 ** 30,
      });
      this.#outputCache.set(key, status === 0 ? stdout : undefined);
    }
    return this.#outputCache.get(key);
  }
}
