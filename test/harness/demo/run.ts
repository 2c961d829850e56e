// `npm run demo`: one complete run against a fake GitHub and a scripted model.
import { styleText } from 'node:util';
import { describeLastEvent, formatBold, formatBox, formatDim, getVisibleLines } from './output.ts';
import { ISSUE, isSandboxAvailable, JOB_MINUTES, REQUEST, runDemoScenario, startDemoHarness } from './scenario.ts';

const HEADLINE_METRIC_PATTERN = /\b(Cost|Time|Legs|Pace): /;

const sandbox = isSandboxAvailable();
console.log(`${formatBold('Marathon demo')}

The model is scripted, GitHub is a stand-in on this computer, and the clock runs fast: a job
lasts ${JOB_MINUTES} minutes by it. No account, key or network is used, and the dollars are not spent.
The rest is real: the action, Claude Code and its tools, git, and the project's tests.
${sandbox ? '' : '\nbubblewrap does not work here, so the demo sets `sandbox: off`.\n'}
${formatBold(`Issue #1: ${ISSUE.title}`)}
maintainer comments: ${REQUEST}`);

const harness = await startDemoHarness({ sandbox });
let printedEventCount = 0;
let previousBoardLines: string[] = [];

function printUpdates() {
  const events = harness.readJournal();
  for (; printedEventCount < events.length; printedEventCount++) {
    const line = describeLastEvent(events.slice(0, printedEventCount + 1));
    if (line) console.log(line);
  }
  const boardLines = getVisibleLines(harness.getBoard());
  const changedLines = boardLines.filter(
    (line) => !previousBoardLines.includes(line) && !HEADLINE_METRIC_PATTERN.test(line),
  );
  const showFullBoard = previousBoardLines.length === 0 || boardLines[0]?.includes('Complete');
  if (changedLines.length > 1)
    console.log(showFullBoard ? formatBox('The board', boardLines) : formatBox('The board changes', changedLines));
  previousBoardLines = boardLines;
}

const pollTimer = setInterval(printUpdates, 100);
process.once('SIGINT', () => {
  clearInterval(pollTimer);
  void harness.close().then(() => process.exit(130));
});

try {
  await runDemoScenario(harness, { pauseMs: 700 });
  printUpdates();
  const pull = harness.getPullRequest();
  if (pull.draft) throw new Error('The pull request is still a draft.');

  console.log(`\n${formatBold(`Pull request #${pull.number} is ready for review: ${pull.title}`)}`);
  console.log(formatBox('Its description', getVisibleLines(pull.body)));
  console.log(
    formatBox(
      'Its commits',
      harness.getCommitMessages().map((message) => message.split('\n')[0] ?? ''),
    ),
  );
  for (const line of harness.runGit('diff', `main...${pull.head.sha}`).split('\n')) {
    if (line.startsWith('+')) console.log(styleText('green', line));
    else if (line.startsWith('-')) console.log(styleText('red', line));
    else console.log(formatDim(line));
  }
  const { status, legs, score } = harness.outputs;
  const jobCount = harness.readJournal().filter(({ type }) => type === 'job-started').length;
  console.log(
    formatBold(
      `\nStatus: ${status}, with a score of ${score}, after ${legs} legs in ${jobCount} jobs. The model was scripted.`,
    ),
  );
} catch (error) {
  console.error(harness.formatReport(), error);
  process.exitCode = 1;
} finally {
  clearInterval(pollTimer);
  await harness.close();
}
