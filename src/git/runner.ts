import { spawn } from 'node:child_process';
import type { Readable } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import type { Environment, Launcher, LaunchOptions } from '../process/launcher.ts';

export interface GitOptions {
  input?: string | Uint8Array | Readable;
  /** A token for this call only. Passed through the environment, and sent only to URLs under `url`. */
  auth?: { url: string; token: string };
  /** Git config for this call only. */
  config?: Readonly<Record<string, string>>;
  /** Additional environment variables, such as `GIT_INDEX_FILE`. */
  env?: Environment;
  cwd?: string;
  /** Aborting kills git and rejects the promise. */
  signal?: AbortSignal;
  /** Receives stdout in chunks; the result's `stdout` is then empty. */
  onOutput?: (chunk: Buffer) => void;
  /** Runs git in the sandbox. Not for use with a stream, `signal` or `auth`. */
  confined?: Confinement | undefined;
}

export interface Confinement extends Pick<LaunchOptions, 'writable' | 'readable'> {
  launcher: Launcher;
}

export interface GitResult {
  exitCode: number;
  stdout: Buffer;
  stderr: string;
}

export interface GitRunner {
  /** Returns stdout as text without the trailing newline. Rejects on a nonzero exit code. */
  git(args: readonly string[], options?: GitOptions): Promise<string>;
  /** Returns stdout as bytes. Rejects on a nonzero exit code. */
  gitBytes(args: readonly string[], options?: GitOptions): Promise<Buffer>;
  /** Returns the exit code instead of rejecting on a nonzero one. */
  tryGit(args: readonly string[], options?: GitOptions): Promise<GitResult>;
}

export function createGitRunner(executable: string, cwd: string, environment: Environment): GitRunner {
  const runUnsandboxed = (args: readonly string[], options: GitOptions): Promise<GitResult> =>
    new Promise((resolve, reject) => {
      const { input, signal, onOutput } = options;
      const child = spawn(executable, args, {
        cwd: options.cwd ?? cwd,
        env: { ...environment, ...options.env, ...buildConfigVariables(options) },
        stdio: [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'],
        // Ctrl-C in the terminal requests a wrap-up, and must not interrupt a commit.
        detached: process.platform !== 'win32',
        windowsHide: true,
        signal,
      });
      const stdout: Buffer[] = [];
      const stderr: Buffer[] = [];
      child.stdout?.on('data', onOutput ?? ((chunk: Buffer) => stdout.push(chunk)));
      child.stderr?.on('data', (chunk: Buffer) => stderr.push(chunk));
      child.on('error', reject);
      child.on('close', (code) =>
        resolve({ exitCode: code ?? 128, stdout: Buffer.concat(stdout), stderr: Buffer.concat(stderr).toString() }),
      );
      // Ignore EPIPE: the exit code reports why git stopped reading.
      child.stdin?.on('error', () => {});
      if (typeof input === 'string' || input instanceof Uint8Array) child.stdin?.end(input);
      else if (child.stdin) input?.pipe(child.stdin);
    });

  async function runSandboxed(
    args: readonly string[],
    options: GitOptions,
    { launcher, ...paths }: Confinement,
  ): Promise<GitResult> {
    // Clear the loader variables, which in the sandbox may refer to directories that agents can write.
    const env = {
      LD_LIBRARY_PATH: '',
      LD_PRELOAD: '',
      ...environment,
      ...options.env,
      ...buildConfigVariables(options),
    };
    const child = launcher.launch({ file: executable, args, cwd: options.cwd ?? cwd, env, home: 'none', ...paths });
    child.stdin.on('error', () => {}).end(options.input);
    const [exitCode, stdout, stderr] = await Promise.all([child.exited, buffer(child.stdout), text(child.stderr)]);
    return { exitCode, stdout, stderr };
  }

  const tryGit: GitRunner['tryGit'] = (args, options = {}) =>
    options.confined ? runSandboxed(args, options, options.confined) : runUnsandboxed(args, options);

  const gitBytes: GitRunner['gitBytes'] = async (args, options) => {
    const { exitCode, stdout, stderr } = await tryGit(args, options);
    if (exitCode !== 0) throw new Error(`git ${args[0]} failed: ${stderr.trim() || `exit code ${exitCode}`}`);
    return stdout;
  };

  return {
    tryGit,
    gitBytes,
    git: async (args, options) => (await gitBytes(args, options)).toString().replace(/\n$/, ''),
  };
}

function buildConfigVariables({ config, auth }: GitOptions): Environment {
  const entries = Object.entries(config ?? {});
  if (auth) {
    const credentials = Buffer.from(`x-access-token:${auth.token}`).toString('base64');
    entries.push([`http.${auth.url}.extraHeader`, `Authorization: Basic ${credentials}`]);
  }
  return Object.fromEntries([
    ['GIT_CONFIG_COUNT', String(entries.length)],
    ...entries.flatMap(([key, value], index) => [
      [`GIT_CONFIG_KEY_${index}`, key],
      [`GIT_CONFIG_VALUE_${index}`, value],
    ]),
  ]);
}
