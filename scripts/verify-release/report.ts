// node report.ts RUN
// Writes the table of verified behaviours to the step summary. Exits with code 1 if any failed.
import { appendFileSync } from 'node:fs';
import type { Event, EventOf } from '../../src/run/journal/events.ts';
import { readJournal, requestJson } from './api.ts';

const events = await readJournal(process.argv[2] ?? '');

function filterEvents<Type extends Event['type']>(type: Type): Array<EventOf<Type>> {
  return events.filter((event): event is EventOf<Type> => event.type === type);
}

const [pullRequestEvent] = filterEvents('pull-request-opened');
const pullRequest = await requestJson<{ draft: boolean; head: { sha: string } }>(`pulls/${pullRequestEvent?.number}`);
const { workflow_runs: scheduledRuns } = await requestJson<{ workflow_runs: Array<{ created_at: string }> }>(
  'actions/workflows/marathon-wake.yml/runs?event=schedule&per_page=100',
);

const parkedAt = filterEvents('parked')[0]?.at ?? Infinity;
const resumingJobAt = filterEvents('job-started').find(({ at }) => at > parkedAt)?.at ?? -Infinity;
const scheduleTimes = scheduledRuns.map(({ created_at }) => Date.parse(created_at));
const hadScheduledWake = scheduleTimes.some((at) => at > parkedAt && at < resumingJobAt);
const legTimes = filterEvents('leg-ended').map(({ at }) => at);
const hasCheckPassed = (text: string): boolean =>
  filterEvents('checked')
    .at(-1)
    ?.results.find(({ command }) => command.includes(text))?.exitCode === 0;

const results: Record<string, boolean> = {
  'The sandbox starts on the hosted image and hides the runner': hasCheckPassed('/opt/hca'),
  "The network filter is the sandbox's only route, and lets npm reach its registry": hasCheckPassed('filter denied'),
  'The branch and the state ref are pushed in one atomic push':
    filterEvents('published').at(-1)?.commit === pullRequest.head.sha,
  'A rate limit parks the run': parkedAt < Infinity,
  'A schedule that the bot enabled wakes the run': hadScheduledWake && filterEvents('command-received').length === 0,
  "A second job continues the first job's work":
    legTimes.some((at) => at <= parkedAt) && legTimes.some((at) => at > parkedAt),
  'The run completes': filterEvents('stopped').at(-1)?.stop.status === 'complete',
  'The pull request is ready for review': !pullRequest.draft,
};

const rows = Object.entries(results).map(([name, passed]) => `| ${name} | ${passed ? 'passed' : '**failed**'} |`);
const table = ['| behaviour | result |', '|---|---|', ...rows, ''].join('\n');
console.log(table);
appendFileSync(process.env.GITHUB_STEP_SUMMARY ?? '', table);
process.exitCode = Object.values(results).every(Boolean) ? 0 : 1;
