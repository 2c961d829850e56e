import { styleText } from 'node:util';
import { openRepository, type Repository } from '../../git/repository.ts';
import { sanitizeForTerminal } from '../../text/sanitize.ts';
import { applyUserEdits } from '../../workspace/in-place/edit-tracker.ts';
import { EXIT_CODES, type Invocation } from '../invocation.ts';
import { withWorkspace } from '../job/with-workspace.ts';
import { getRecordedCommit, readEditLog, resolveRunResult } from '../store/run-change.ts';
import { readRunStatus } from '../store/run-status.ts';
import { getScreen } from '../terminal/screen.ts';
import type { CommandRequest } from './command-request.ts';

const LINE_STYLES = { '+': 'green', '-': 'red', '@': 'cyan', d: 'bold' } as const;

function colorLine(line: string): string {
  const style = LINE_STYLES[line[0] as keyof typeof LINE_STYLES];
  return style ? styleText(style, line, { validateStream: false }) : line;
}

/** A pipe gets an exact patch for `git apply`. A terminal gets no binary data and none of the files' escape sequences. */
async function printPatch(invocation: Invocation, repository: Repository, from: string, to: string): Promise<void> {
  const { stdout, stderr } = invocation;
  const patch = await repository.gitBytes(['diff-tree', '-p', '-M', ...(stdout.isTTY ? [] : ['--binary']), from, to]);
  if (patch.length === 0) stderr.write('The run has changed no file.\n');
  if (!stdout.isTTY) return void stdout.write(patch);
  const text = sanitizeForTerminal(patch.toString());
  stdout.write(getScreen(invocation).color ? text.replace(/^.+/gm, colorLine) : text);
}

/** Prints the latest run's change, without the user's own edits. */
export async function runDiffCommand({ invocation, project }: CommandRequest): Promise<number> {
  const run = project.requireRun();
  const { state, pid } = readRunStatus(project, run);
  async function printChange(repository: Repository, result: string): Promise<void> {
    const editLog = readEditLog(run);
    const from = await applyUserEdits(repository, state.start.head, editLog);
    const to = await applyUserEdits(repository, result, editLog);
    await printPatch(invocation, repository, from.tree, to.tree);
  }
  if (pid === undefined) {
    await withWorkspace(invocation, project, async (workspace) =>
      printChange(workspace.repository, await resolveRunResult(workspace, run, state)),
    );
    return EXIT_CODES.ok;
  }
  invocation.stderr.write('The run is still going. This is its change up to the last checkpoint.\n');
  const repository = await openRepository({ gitDir: project.gitDir, environment: invocation.env });
  await printChange(repository, getRecordedCommit(state));
  return EXIT_CODES.ok;
}
