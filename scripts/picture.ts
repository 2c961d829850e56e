// Generates docs/board.png from the demo's kickoff comment, mid-run board and final board, at mobile width.
import { BOARD_KEY, parseMarker } from '../src/views/markers.ts';
import { runDemoScenario, startDemoHarness } from '../test/harness/demo/scenario.ts';
import { captureScreenshot } from './github-page.ts';

const harness = await startDemoHarness();
try {
  await runDemoScenario(harness);
  const bodies = harness.github.threads.revisions.map(({ body }) => body);
  const filterByKey = (key: string): string[] => bodies.filter((body) => parseMarker(body)?.key === key);
  const boards = filterByKey(BOARD_KEY);
  const midRun = boards.findLast((board) => board.includes('**Running') && board.includes(' to go'));
  const comments = [filterByKey('kickoff-1')[0], midRun, boards.at(-1)].filter((body) => body !== undefined);
  if (comments.length < 3)
    throw new Error(`Expected 3 comments from the demo, got ${comments.length}.\n${harness.formatReport()}`);
  await captureScreenshot(comments, 'docs/board.png', { width: 390, height: 760, scale: 1.5 });
} finally {
  await harness.close();
}
