import { existsSync, readdirSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { UsageError } from '../errors.ts';
import type { Provider } from '../models/catalog.ts';
import { requireExecutable } from '../process/find-executable.ts';
import type { Environment } from '../process/launcher.ts';
import { createUnsandboxedLauncher } from '../process/unsandboxed-launcher.ts';
import type { Settings } from '../settings/schema.ts';
import { truncateStart } from '../text/truncate.ts';
import type { AgentCli } from './agent-cli.ts';
import type { ExecutableResolver } from './agent-pool-options.ts';
import { AGENT_CLIS } from './clis.ts';
import { runExecutable } from './run-executable.ts';

const MAX_INSTALL_ATTEMPTS = 2;

export interface InstallOptions {
  /** Must be outside the work tree, so that `.npmrc` and agents cannot affect it. Later jobs may reuse its CLIs. */
  installDirectory: string;
  /** The job's environment, including npm's config variables. */
  environment: Environment;
  settings: Pick<Settings, 'claudePath' | 'codexPath'>;
  /** Timeout of each install attempt. */
  timeoutMs?: number;
  retryDelayMs?: number;
}

/** Finds the executable in the platform-specific package, so that no install script or Node wrapper has to run. */
function findNativeExecutable(installDirectory: string, cli: AgentCli): string | undefined {
  const platformPackage = join(installDirectory, 'node_modules', `${cli.package}-${process.platform}-${process.arch}`);
  const filePattern = new RegExp(`(?:^|[\\\\/])${cli.name}(?:\\.exe)?$`);
  const root = [platformPackage, `${platformPackage}-musl`].find((path) => existsSync(path));
  const relativePath =
    root && readdirSync(root, { recursive: true, encoding: 'utf8' }).find((path) => filePattern.test(path));
  return relativePath && join(root, relativePath);
}

/** Installs `cli` into `target`. Returns an error message, or undefined on success. */
async function tryInstall(cli: AgentCli, target: string, options: InstallOptions): Promise<string | undefined> {
  const { environment, timeoutMs = 150_000 } = options;
  const cwd = await mkdtemp(`${target}-`);
  try {
    await writeFile(join(cwd, 'package.json'), '{}');
    const flags = ['--ignore-scripts', '--include=optional', '--no-audit', '--no-fund', '--no-package-lock'];
    const launch = { file: 'npm', args: ['install', ...flags, `${cli.package}@${cli.version}`], cwd };
    const { failure } = await runExecutable(createUnsandboxedLauncher({ env: environment }), launch, timeoutMs);
    if (failure) return failure;
    if (!findNativeExecutable(cwd, cli)) return `npm brought no program for ${process.platform}-${process.arch}.`;
    // The atomic rename exposes only a complete installation. It fails harmlessly if a concurrent job finished first.
    await rename(cwd, target).catch(() => {});
    return undefined;
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}

async function installCli(cli: AgentCli, options: InstallOptions): Promise<string> {
  const target = join(options.installDirectory, `${cli.name}-${cli.version}`);
  await mkdir(options.installDirectory, { recursive: true });
  let failure: string | undefined;
  for (let attempts = 0; ; attempts++) {
    const executable = findNativeExecutable(target, cli);
    if (executable) return executable;
    if (attempts === MAX_INSTALL_ATTEMPTS) break;
    if (attempts > 0) await delay(options.retryDelayMs ?? 5000);
    failure = await tryInstall(cli, target, options);
  }
  // Not a `UsageError`: the fault may be transient, so the job is retried on another runner.
  throw new Error(
    `npm could not install ${cli.package}@${cli.version} in ${MAX_INSTALL_ATTEMPTS} attempts. Check that the runner has npm and can reach its registry, or install the CLI in an earlier step and set \`${cli.name}-path\`.\n${truncateStart(failure ?? '', 600)}`,
  );
}

function resolveConfiguredExecutable(path: string, cli: AgentCli, environment: Environment): string {
  const executable = /[\\/]/.test(path) ? resolve(path) : requireExecutable(path, environment);
  if (!existsSync(executable)) throw new UsageError(`\`${cli.name}-path\` names ${path}, which does not exist.`);
  return executable;
}

/** Resolves CLIs on a runner: `claude-path` or `codex-path` if set, otherwise the pinned version, installed lazily. */
export function createExecutableResolver(options: InstallOptions): ExecutableResolver {
  const cache: Partial<Record<Provider, Promise<string>>> = {};
  async function findOrInstall(provider: Provider): Promise<string> {
    const cli = AGENT_CLIS[provider];
    const configuredPath = options.settings[`${cli.name}Path`];
    return configuredPath
      ? resolveConfiguredExecutable(configuredPath, cli, options.environment)
      : installCli(cli, options);
  }
  return (provider) =>
    (cache[provider] ??= findOrInstall(provider).catch((error: unknown) => {
      delete cache[provider];
      throw error;
    }));
}
