import{existsSync as e}from"node:fs";import{o,s}from"./main.js";import{t}from"./find-executable.js";import{t as i}from"./shell-quote.js";import{r}from"./invocation.js";import{n,r as a}from"./auto-mode.js";import{r as c,t as l}from"./skill.js";const buildSkillText=e=>`---
name: marathon
description: Start, follow or steer a long unattended coding run. Use when the user says to use marathon, or asks for a marathon run's progress.
---

Marathon does the task with fresh agents of its own until it is done or its budget is spent. Do not do the task yourself.
Run these in the project's directory. They need the network and the user's state directory, so ask to run them outside any sandbox.

## Start

\`\`\`sh
${e} --detach --budget '8 hours' --check 'npm test' <<'TASK'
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
| answers the questions | \`${e} say --detach '1a, 2: use Postgres'\`, or \`${e} say --detach agree\` |
| asks for progress | \`${e} progress\`, and show its output |
| adds a wish, or changes the budget | \`${e} say --detach '<their words>'\` |
| wants it stopped | \`${e} stop\` |
| wants a stopped run to go on | \`${e} continue --detach\` |

Do not poll or wait for the run, and do not edit the directory's files while it lives.
`;function getMarathonCommand({env:e,scriptPath:o}){const s=t(`marathon`,e);return s&&!s.includes(`node_modules`)?`marathon`:i([process.execPath,o])}function runInstallCommand(i){const{env:n}=i;const c=e(s(n))||t(`codex`,n)!==void 0;const u=e(o(n))||t(`claude`,n)!==void 0;const d=buildSkillText(getMarathonCommand(i));r(i,...u||!c?[a(i),...l(o(n),d)]:[`Claude Code is not installed, so auto mode stays off`],...c?l(s(n),d):[],`In a new conversation, try: use marathon to <task>, budget 2 hours`)}function runUninstallCommand(e){const{env:t}=e;const i=[...n(e),...[o(t),s(t)].flatMap(c)];r(e,...i.length>0?i:[`Nothing was installed.`])}export{runInstallCommand,runUninstallCommand};