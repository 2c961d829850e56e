import type { Stop } from '../run/journal/schemas.ts';

function formatCause({ detail, by, failedSetup, hosts }: Stop): string {
  if (hosts) {
    const setting = `\`network: ${hosts.join(', ')}\``;
    return `The run cannot go on without a host that the network filter denied. To allow it in every run, add ${setting} to the workflow. ${detail}`.trim();
  }
  if (by !== undefined) return `Stopped by ${by}.`;
  if (!failedSetup) return detail;
  const outcome = failedSetup.exitCode === null ? 'ran out of time' : `failed with exit code ${failedSetup.exitCode}`;
  return `The setup command \`${failedSetup.command}\` ${outcome}. Fix the \`setup\` setting or the project, then continue.`;
}

/** Returns untrusted Markdown: the cause of `stop`, the fix if the user must act, and any command output. */
export function formatStopDetail(stop: Stop): string {
  return stop.output === undefined ? formatCause(stop) : `${formatCause(stop)}\n\n~~~~\n${stop.output}\n~~~~`;
}
