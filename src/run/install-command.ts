/** The label of the handoff line in which a worker names the install command. */
export const INSTALL_COMMAND_LABEL = 'Install command';

const MAX_COMMAND_LENGTH = 1000;
const LABELLED_LINE = /^[ \t>#*_+-]*install command(?:[*_]*[ \t]*:[*_]*|[*_ \t]*$)/im;

/**
 * Returns the install command that `handoff` names: a code span or a code block after the label, or else the rest of
 * the label's line. Returns `null` for "none", and `undefined` if the handoff names nothing.
 */
export function parseInstallCommand(handoff: string): string | null | undefined {
  const text = handoff.replace(/\r\n?/g, '\n');
  const label = LABELLED_LINE.exec(text);
  if (!label) return undefined;
  const start = label.index + label[0].length;
  const remainder = text.slice(start, start + MAX_COMMAND_LENGTH);
  const [, command] =
    /^\s*```\w*\n(.*?)```/s.exec(remainder) ??
    /^\s*`+([^`\n]+)`/.exec(remainder) ??
    /^[ \t]*(\S.*)/.exec(remainder) ??
    [];
  if (command === undefined) return undefined;
  return /^(?:none|n\/a)\b/i.test(command.trim()) ? null : command.trim();
}
