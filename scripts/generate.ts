// Writes action.yml and docs/settings.md from the settings schema.
import { writeFile } from 'node:fs/promises';
import { stringify } from 'yaml';
import { listSettings, type Setting } from '../src/settings/read-settings.ts';

const NOTICE = 'Generated from src/settings/schema.ts by `npm run bundle`.';

const OUTPUTS = {
  status: 'running, parked, complete, plateau, budget, stalled, blocked or stopped.',
  run: "The run's id.",
  'pull-request': "The pull request's number.",
  branch: 'The work branch.',
  legs: 'Legs used.',
  'cost-usd': 'Dollars spent.',
  score: "The gate's latest total, if there is one.",
};

// action.yml declares no defaults, so that an unset input falls back to its `MARATHON_*` variable.
const inputs = Object.fromEntries(
  listSettings('action').map(({ name, description, defaultDescription }) => [
    name,
    { description: defaultDescription ? `${description} Default: ${defaultDescription}.` : description },
  ]),
);

const action = {
  name: 'Marathon',
  description: 'Finishes coding tasks that are too long for one context window or one CI job.',
  branding: { icon: 'flag', color: 'green' },
  inputs: {
    ...inputs,
    'job-token': { description: "The job's own token. Leave it as it is.", default: '${{ github.token }}' },
    'job-id': { description: "The job's id. Leave it as it is.", default: '${{ job.check_run_id }}' },
    'job-workflow': {
      description: 'The file that defines the job. Leave it as it is.',
      default: '${{ job.workflow_repository }}/${{ job.workflow_file_path }}@${{ job.workflow_sha }}',
    },
  },
  outputs: Object.fromEntries(Object.entries(OUTPUTS).map(([name, description]) => [name, { description }])),
  // node24 is the newest runtime that GitHub's runner supports, so all code that the action loads must run on Node 24.
  runs: { using: 'node24', main: 'dist/main/index.js', post: 'dist/post/index.js' },
};

function formatSettingsTable(settings: Setting[]): string {
  const rows = settings.map(
    ({ name, shortFlag, description, defaultDescription }) =>
      `| \`${name}\`${shortFlag ? `, \`-${shortFlag}\`` : ''} | ${defaultDescription ?? ''} | ${description} |`,
  );
  return ['| setting | default | meaning |', '|---|---|---|', ...rows].join('\n');
}

const allSettings = listSettings();
const page = `<!-- ${NOTICE} -->

# Settings

A setting is an input of the action (\`max-legs: 20\`), a flag of the command (\`--max-legs 20\`) and a variable (\`MARATHON_MAX_LEGS=20\`). A flag is strongest, then a writer's own sentence in a task or [comment](commands.md), then the input, the variable and the default. Any text can [tighten](commands.md#tightening-and-loosening) a setting.

\`check\`, \`gate\`, \`pass-mark\`, \`protect\`, \`budget\` and \`max-legs\` are fixed when a task starts, and then change only by comment. Each job reads the others anew.

## Action and command

${formatSettingsTable(allSettings.filter(({ onlyHost }) => !onlyHost))}

## Action only

${formatSettingsTable(allSettings.filter(({ onlyHost, secret }) => onlyHost && !secret))}

## Secrets

The command takes none of these: it uses the sign-ins of \`claude\` and \`codex\`.

${formatSettingsTable(allSettings.filter(({ secret }) => secret))}

## Outputs

| output | meaning |
|---|---|
${Object.entries(OUTPUTS)
  .map(([name, description]) => `| \`${name}\` | ${description} |`)
  .join('\n')}
`;

await writeFile('action.yml', `# ${NOTICE}\n${stringify(action, { lineWidth: 0 })}`);
await writeFile('docs/settings.md', page);
