// Runs a command in macOS's sandbox, with the profile that Claude Code's own sandbox generates.
import { wrapCommandWithSandboxMacOS } from '@anthropic-ai/sandbox-runtime/dist/sandbox/macos-sandbox-utils.js';
import type { LaunchOptions } from '../../process/launcher.ts';
import { quoteShellArguments } from '../../text/shell-quote.ts';
import type { FileRules } from './file-rules.ts';

const DEVICE_PATHS = [
  '/dev/null',
  '/dev/zero',
  '/dev/stdout',
  '/dev/stderr',
  '/dev/fd',
  '/dev/tty',
  '/dev/dtracehelper',
];

/** The command reaches only `localhost`, and the Unix sockets in the `TMPDIR` of `launch.env`. */
export function withSeatbelt(launch: LaunchOptions, { write, read, deny }: FileRules): LaunchOptions {
  const { TMPDIR, JAVA_TOOL_OPTIONS = '' } = launch.env ?? {};
  // The library sets both variables itself. The profile's `localhost` does not match Java's IPv6 form of 127.0.0.1.
  const variables = [`TMPDIR=${TMPDIR}`, `JAVA_TOOL_OPTIONS=${JAVA_TOOL_OPTIONS} -Djava.net.preferIPv4Stack=true`];
  const command = wrapCommandWithSandboxMacOS({
    command: `exec ${quoteShellArguments(['/usr/bin/env', ...variables, launch.file, ...launch.args])}`,
    binShell: '/bin/sh',
    readConfig: { denyOnly: [], literalDenyOnly: deny },
    writeConfig: {
      allowOnly: DEVICE_PATHS,
      literalAllowOnly: write,
      denyWithinAllow: [],
      literalDenyWithinAllow: [...read, ...deny],
    },
    needsNetworkRestriction: true,
    allowLocalBinding: true,
    allowUnixSockets: TMPDIR ? [TMPDIR] : [],
    // Go verifies certificates through a system service, and file watchers use another.
    enableWeakerNetworkIsolation: true,
    allowMachLookup: ['com.apple.FSEvents'],
    allowPty: true,
  });
  // The library starts `env` outside the sandbox, and `PATH` may have a writable directory such as `.venv/bin`.
  return { ...launch, file: '/bin/sh', args: ['-c', `exec ${command.replace(/^env /, '/usr/bin/env ')}`] };
}
