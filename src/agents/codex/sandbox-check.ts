import { UsageError } from '../../errors.ts';
import type { Launcher } from '../../process/launcher.ts';
import { truncateStart } from '../../text/truncate.ts';
import { runExecutable } from '../run-executable.ts';

const TIMEOUT_MS = 60_000;

/** Throws if Codex's sandbox cannot start. Codex would still run, and bill for turns in which every command fails. */
export async function requireCodexSandbox(launcher: Launcher, executable: string, directory: string): Promise<void> {
  const args = ['sandbox', '--', process.execPath, '--version'];
  const { failure } = await runExecutable(launcher, { file: executable, args, cwd: directory }, TIMEOUT_MS);
  if (failure === undefined) return;
  throw new UsageError(
    `Codex's own sandbox cannot start here. On Linux, install bubblewrap and allow it user namespaces (on Ubuntu: \`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0\`). Or do without Codex: \`--workers claude --gate opus+sonnet\`.\n${truncateStart(failure, 600)}`,
  );
}
