/** The skill for Claude Code and Codex. Only its description costs tokens until it is used. */
export const buildSkillText = (command: string): string => `---
name: marathon
description: Start, follow or steer a long unattended coding run. Use when the user says to use marathon, or asks for a marathon run's progress.
---

Marathon does the task with fresh agents of its own until it is done or its budget is spent. Do not do the task yourself.
Run these in the project's directory. They need the network and the user's state directory, so ask to run them outside any sandbox.

## Start

\`\`\`sh
${command} --detach --budget '8 hours' --check 'npm test' <<'TASK'
The user's task in their own words, then what this conversation settled about it.
TASK
\`\`\`

- Give \`--budget\` (\`$20\`, \`8 hours\`, or both; in single quotes) only if the user named one, and \`--check\` if the project has a test command.
- Agents may only edit files, run the checks and use what the user's settings allow. Add \`--allowed-tools\` only with the user's consent.
- It prints the kickoff and returns. The run goes on after this conversation is closed.
- Show the user any questions with their options and defaults, word for word. Never answer for them.

## Follow and steer

| the user | run |
|---|---|
| answers the questions | \`${command} say --detach '1a, 2: use Postgres'\`, or \`${command} say --detach agree\` |
| asks for progress | \`${command} progress\`, and show its output |
| adds a wish, or changes the budget | \`${command} say --detach '<their words>'\` |
| wants it stopped | \`${command} stop\` |
| wants a stopped run to go on | \`${command} continue --detach\` |

Do not poll or wait for the run, and do not edit the directory's files while it lives.
`;
