import type { Readable, Writable } from 'node:stream';

export type Environment = Readonly<Record<string, string | undefined>>;

/** A separate `HOME`, `/tmp` and loopback interface in the sandbox. Its files persist between launches. */
export interface Home {
  name: string;
  /** The home whose files this one starts with, and in which nothing is launched afterwards. Defaults to the caches. */
  parent?: Home | undefined;
}

/** `unlisted`: no rule matches. `private` and `local`: the host has such an address, which its rule does not cover. */
export interface DeniedHost {
  /** The rule that would match, such as `example.com` or `example.com:8443`. */
  host: string;
  reason: 'unlisted' | 'private' | 'local';
}

export interface NetworkObserver {
  /** If set, the process may reach every public host, and this function gets each one that no rule matches. */
  learnHost?: ((host: string) => void) | undefined;
  onDenied?(deniedHost: DeniedHost): void;
}

/** Rules as `parseHostRule` returns them. `explicit` ones come from a person, and also cover private addresses. */
export interface HostRules {
  explicit?: readonly string[];
  public?: readonly string[];
}

export interface FilteredNetwork {
  /** The loopback ports of the job's services, which all processes share. */
  readonly servicePorts: readonly number[];
  /** Replaces the rules that were last set for `source`. */
  setRules(source: string, rules: HostRules): void;
}

export interface LaunchOptions {
  file: string;
  args: readonly string[];
  /** The working directory. Writable in the sandbox. */
  cwd: string;
  /** Added to the launcher's own environment; `undefined` removes a variable. */
  env?: Environment;
  /** Additional paths that the sandbox mounts as writable or read-only. */
  writable?: readonly string[];
  readable?: readonly string[];
  /** Defaults to one home for each `cwd`. With `none`, the process has an empty, temporary home and no network. */
  home?: Home | 'none';
  /** The process starts a sandbox of its own. */
  allowsNestedSandbox?: boolean;
  networkObserver?: NetworkObserver | undefined;
}

export interface LaunchedProcess {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** Resolves to the exit code after the whole process tree has exited; 127 if spawning failed. Never rejects. */
  exited: Promise<number>;
  /** Terminates the process tree with SIGTERM, then with SIGKILL after a grace period. */
  terminate(): Promise<void>;
}

/** The host's process launcher. Every command that an agent wrote or can influence is started through it. */
export interface Launcher {
  readonly sandboxed: boolean;
  /** Undefined if processes share the host's network. */
  readonly network?: FilteredNetwork | undefined;
  launch(launch: LaunchOptions): LaunchedProcess;
  /** Deletes a home that has no running process and is no other home's parent. */
  removeHome?(home: Home): Promise<void>;
}

export interface CommandResult {
  /** `null` if the command timed out. */
  exitCode: number | null;
  /** The tail of the interleaved stdout and stderr. */
  output: string;
  /** The last non-empty line of standard output. */
  lastLine: string;
  ms: number;
}

export interface CommandOptions {
  /** Aborting terminates the process tree and rejects the promise. */
  signal: AbortSignal;
  timeoutMs: number;
  /** Applied to the output before it is truncated. */
  redact?(text: string): string;
  networkObserver?: NetworkObserver | undefined;
}
