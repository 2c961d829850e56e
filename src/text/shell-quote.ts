/** Quotes and joins `args` for a POSIX shell. The result is valid in PowerShell too if no argument has a single quote. */
export const quoteShellArguments = (args: readonly string[]): string =>
  args.map((arg) => (/^[\w@%+=:,./-]+$/.test(arg) ? arg : `'${arg.replaceAll("'", `'\\''`)}'`)).join(' ');
