import{a}from"./raw-settings.js";import{n}from"./invocation.js";const t=`Finishes a coding task that is too long for one context window.
  marathon "task"           Start in this directory; or -f plan.md, or stdin
  marathon continue         Go on with a stopped run, or from a handoff
  marathon progress         Report on the run; also: watch, logs, status, usage
  marathon say "words"      Answer, add a note, ask, or change the budget
  marathon stop             Wrap up and stop, like Ctrl-C
  marathon diff, undo       Show or undo the run's change; also: restore <dir>
  marathon install          Add auto mode and the skill; uninstall removes them
  marathon init             Write the GitHub workflows for this repository
  marathon doctor           Check the CLIs, sign-ins, git and workflows

  --check "npm test"        Must pass before the run is complete
  --budget '$20, 8h'        Per task; a follow-up gets a new one ($50, 12h)
  --gate off                No kickoff and no reviewers: a plain relay
  -m, --model <name>        The workers' model
  --sandbox off             Let agents and checks see your files
  -a, --allowed-tools <t>   More tools: WebFetch or, unsandboxed, 'Bash(npm:*)'
  -l, --max-legs <n>        Fresh agents per task (default 50)
  -d, --work-dir <dir>      Work there instead of here
  --detach, --dry-run       Go on in the background; only show the settings
  -t, -b, -p, -q            A leg's turns and dollars; permission mode; quiet
Every flag and its MARATHON_* variable: marathon help settings
`;const formatDocsLine=a=>`Docs: ${n(a,`docs`)}`;const formatHelp=a=>`${t}${formatDocsLine(a)}\n`;function formatSettingsHelp(){return a(`command`).map(({name:a,shortFlag:n,variable:t,description:r,defaultDescription:i})=>{const e=`${r}${i?` Default: ${i}.`:``}`.replaceAll("`",``).match(/\S.{0,73}(?=\s|$)|\S+/g)??[];return[`${n?`-${n}, `:``}--${a}, ${t}`,...e].join(`
    `)}).join(`
`)}export{formatHelp as n,formatSettingsHelp as r,formatDocsLine as t};