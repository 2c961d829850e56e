import { UsageError } from '../errors.ts';
import type { Launcher } from '../process/launcher.ts';
import type { AgentCli } from './agent-cli.ts';
import { formatInstallCommand } from './clis.ts';
import { runExecutable } from './run-executable.ts';

const TIMEOUT_MS = 10_000;

export const parseVersion = (text = ''): string | undefined => /\d+\.\d+(?:\.\d+)?/.exec(text)?.[0];

export const isOlderVersion = (version: string, reference: string): boolean =>
  version.localeCompare(reference, 'en', { numeric: true }) < 0;

/** Throws if `executable` is older than `cli.minVersion`. One that reports no version, such as a wrapper, is accepted. */
export async function requireSupportedVersion(
  cli: AgentCli,
  launcher: Launcher,
  executable: string,
  directory: string,
): Promise<void> {
  const { stdout, failure } = await runExecutable(
    launcher,
    { file: executable, args: ['--version'], cwd: directory },
    TIMEOUT_MS,
  );
  const version = failure ? undefined : parseVersion(stdout);
  if (!version || !isOlderVersion(version, cli.minVersion)) return;
  throw new UsageError(
    `${cli.title} ${version} is too old: Marathon needs ${cli.minVersion} or later. Run \`${formatInstallCommand(cli)}@latest\`, or point \`${cli.name}-path\` at a newer one.`,
  );
}
