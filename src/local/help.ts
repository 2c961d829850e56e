import { listSettings } from '../settings/read-settings.ts';

/** Must fit in 24 lines of 80 columns. */
export const HELP_TEXT = `Finishes a coding task that is too long for one context window.

  marathon "task"           Start in this folder; or -f plan.md, or pipe it in
  marathon continue         Go on with a stopped run, or from a handoff
  marathon progress         Report on the run; also: watch, logs, status, usage
  marathon say "words"      Answer, add a note, ask, or change the budget
  marathon stop             Wrap up and stop, like Ctrl-C
  marathon diff, undo       Show or undo the run's change; also: restore <dir>
  marathon install          Add auto mode and the skill; uninstall removes them
  marathon init             Write the GitHub workflows for this repository
  marathon doctor           Check the CLIs, sign-ins, git and workflows

  --check "npm test"        Must pass before the run is complete
  --budget '$20, 8h'        For the whole run (default $50, 12h)
  --gate off                No kickoff and no reviewers: a plain relay
  -m, --model <name>        The workers' model
  -a, --allowed-tools <t>   Allow more than edits and checks: 'Bash(npm:*)'
  -l, --max-legs <n>        Fresh agents in the whole run (default 50)
  -d, --work-dir <folder>   Work there instead of here
  --detach                  Go on in the background
  --dry-run                 Show the settings; run and write nothing
  -t, -b, -p, -q            A leg's turns and dollars; permission mode; quiet
Every flag and its MARATHON_* variable: marathon help settings
`;

export function formatSettingsHelp(): string {
  const entries = listSettings('command').map(({ name, shortFlag, variable, description, defaultDescription }) => {
    const text = `${description}${defaultDescription ? ` Default: ${defaultDescription}.` : ''}`.replaceAll('`', '');
    const lines = text.match(/\S.{0,73}(?=\s|$)|\S+/g) ?? [];
    return [`${shortFlag ? `-${shortFlag}, ` : ''}--${name}, ${variable}`, ...lines].join('\n    ');
  });
  return entries.join('\n');
}
