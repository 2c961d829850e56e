/** Writes `$20` as `20 USD`, because shells expand `$20` and no quoting style prevents that in all of them. */
function formatShellCommand(text: string): string {
  if (['continue', 'stop', 'progress'].includes(text)) return `marathon ${text}`;
  return `marathon say "${text.replace(/\$([\d.,]*\d)/g, '$1 USD')}"`;
}

/** Returns the comment or shell command that sends `text` to a run. */
export const formatCommand = (isGitHub: boolean, text: string): string =>
  isGitHub ? `/marathon ${text}` : formatShellCommand(text);
