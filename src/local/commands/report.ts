import { readHandoffBytes } from '../../project-state/handoff-file.ts';
import { HANDOFF_PATH, parseHandoff } from '../../run/handoff.ts';
import { buildSummary } from '../../views/summary.ts';
import { renderStatusLine, renderTerminalProgress, renderTerminalUsage } from '../../views/terminal.ts';
import { AUTO_MODE_DESCRIPTIONS, getAutoModeState } from '../install/auto-mode.ts';
import { EXIT_CODES, type Invocation, printLines } from '../invocation.ts';
import type { ProjectStore } from '../store/project-store.ts';
import { type RunStatusSnapshot, readRunStatus } from '../store/run-status.ts';
import { getScreen } from '../terminal/screen.ts';

export const INTERRUPTED_MESSAGE = 'Interrupted: no process has this run. "marathon continue" goes on with it.';

const isInterrupted = ({ state, pid }: RunStatusSnapshot): boolean => pid === undefined && !state.stop;

export function runProgressCommand(invocation: Invocation, project: ProjectStore): number {
  const runStatus = readRunStatus(project, project.requireRun());
  const report = renderTerminalProgress(runStatus.state, runStatus.renderContext, getScreen(invocation));
  printLines(invocation, ...(isInterrupted(runStatus) ? [INTERRUPTED_MESSAGE, 'As it last stood:', ''] : []), report);
  return EXIT_CODES.ok;
}

export function runUsageCommand(invocation: Invocation, project: ProjectStore): number {
  printLines(
    invocation,
    renderTerminalUsage(readRunStatus(project, project.requireRun()).state, getScreen(invocation)),
  );
  return EXIT_CODES.ok;
}

export function runStatusCommand(invocation: Invocation, project: ProjectStore, { json }: { json?: boolean }): number {
  const hooks = getAutoModeState(invocation);
  const text = new TextDecoder().decode(readHandoffBytes(project.path));
  const handoff = text.trim() ? { path: HANDOFF_PATH, status: parseHandoff(text).status } : null;
  const run = project.findLatestRun();
  const runStatus = run && readRunStatus(project, run);
  if (json) {
    const processFields = runStatus && {
      live: runStatus.pid !== undefined,
      pid: runStatus.pid ?? null,
      ...(isInterrupted(runStatus) && { status: 'interrupted' }),
    };
    const runSummary = runStatus ? { ...buildSummary(runStatus.state), ...processFields } : null;
    printLines(invocation, JSON.stringify({ hooks, handoff, run: runSummary }, null, 2));
    return EXIT_CODES.ok;
  }
  const runLine =
    runStatus &&
    (isInterrupted(runStatus) ? INTERRUPTED_MESSAGE : renderStatusLine(runStatus.state, runStatus.renderContext));
  const handoffStatus = handoff?.status === 'working' ? 'unfinished' : handoff?.status;
  const handoffLine = handoff ? `${handoff.path} (${handoffStatus})` : 'none';
  const pidSuffix = runStatus?.pid ? ` (process ${runStatus.pid})` : '';
  printLines(
    invocation,
    `Hooks    ${AUTO_MODE_DESCRIPTIONS[hooks]}`,
    `Handoff  ${handoffLine}`,
    `Run      ${runLine ?? 'none'}${pidSuffix}`,
  );
  return EXIT_CODES.ok;
}
