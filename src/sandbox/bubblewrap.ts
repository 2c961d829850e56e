// Finds or installs bubblewrap, and verifies that it starts.

import { UsageError } from '../errors.ts';
import { captureOutput } from '../process/capture-output.ts';
import { findExecutable } from '../process/find-executable.ts';
import { truncateStart } from '../text/truncate.ts';

const APT_OPTIONS = '-qq -o DPkg::Lock::Timeout=60 -o Acquire::Retries=3 -o Acquire::http::Timeout=20';
const INSTALL_COMMAND = `apt-get install -y ${APT_OPTIONS} --no-install-recommends bubblewrap`;
/** `apt-get update` fails if any one repository does, so its exit code is ignored. */
const UPDATE_AND_INSTALL_COMMAND = `apt-get update ${APT_OPTIONS}; ${INSTALL_COMMAND}`;
/** The first attempt skips the slow update, since the image's package lists are usually current. */
const INSTALL_ATTEMPTS = [INSTALL_COMMAND, UPDATE_AND_INSTALL_COMMAND, `sleep 5; ${UPDATE_AND_INSTALL_COMMAND}`];
const ALLOW_NAMESPACES_COMMAND = 'sysctl -w kernel.apparmor_restrict_unprivileged_userns=0';
const SETUP_TIMEOUT_MS = 180_000;

export interface RunnerInfo {
  /** `PATH` without directories that an agent can write. */
  path: string;
  /** True on a GitHub-hosted runner, which is discarded after the job, so Marathon may change its system settings. */
  isHosted: boolean;
}

function createStartError(reason: string, fix: string): UsageError {
  return new UsageError(
    `The sandbox cannot start: ${reason.trim().replace(/\.$/, '')}. ${fix} Or set \`sandbox: off\`, which lets agents and checks read the job's secrets.`,
  );
}

/** Runs `command` as root. Resolves to the error output, or `undefined` on success. */
async function runAsRoot({ path }: RunnerInfo, command: string): Promise<string | undefined> {
  const argv = [...(process.getuid?.() === 0 ? [] : ['sudo', '-n']), 'sh', '-c', command];
  try {
    await captureOutput(argv, {
      env: { PATH: path, DEBIAN_FRONTEND: 'noninteractive' },
      timeout: SETUP_TIMEOUT_MS,
    });
    return undefined;
  } catch (error) {
    const { stderr, message } = error as Error & { stderr?: string };
    return truncateStart(stderr || message, 400);
  }
}

export async function findBubblewrap(runner: RunnerInfo): Promise<string> {
  if (process.platform !== 'linux') throw createStartError('it needs Linux', 'Use `runs-on: ubuntu-latest`.');
  const findExecutablePath = (): string | undefined => findExecutable('bwrap', { PATH: runner.path });
  const installedPath = findExecutablePath();
  if (installedPath) return installedPath;
  const fix = 'Install it on the runner, or in an earlier step: `sudo apt-get install -y bubblewrap`.';
  if (!runner.isHosted) throw createStartError('bubblewrap is not installed', fix);
  let failure: string | undefined;
  for (const command of INSTALL_ATTEMPTS) {
    failure = await runAsRoot(runner, command);
    const executable = findExecutablePath();
    if (executable) return executable;
  }
  // Not a `UsageError`: a mirror or this runner is at fault, so another job retries.
  throw new Error(`bubblewrap could not be installed (${failure?.trim()}). ${fix}`);
}

/** `probe` runs a command in the sandbox, and resolves to an error message if it fails. */
export async function ensureSandboxStarts(runner: RunnerInfo, probe: () => Promise<string | undefined>): Promise<void> {
  let errorMessage = await probe();
  // Ubuntu's AppArmor policy denies unprivileged users the user namespaces that the sandbox requires.
  if (errorMessage && runner.isHosted && !(await runAsRoot(runner, ALLOW_NAMESPACES_COMMAND)))
    errorMessage = await probe();
  if (!errorMessage) return;
  throw createStartError(
    errorMessage,
    `It needs user namespaces: on Ubuntu 24.04 and later, run \`sudo ${ALLOW_NAMESPACES_COMMAND}\` on the runner. A job in a container, or on \`ubuntu-slim\`, has none: use \`runs-on: ubuntu-latest\` with no \`container\`. The network filter also needs network namespaces, and \`nsenter\` from util-linux; \`network: open\` turns the filter off.`,
  );
}
