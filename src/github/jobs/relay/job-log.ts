import type { LogEntry } from '../../../engine/ports.ts';
import { formatLogLine } from '../../../views/log-lines.ts';
import type { RelayJob } from './ports.ts';

/**
 * The Actions log allows one open group, so concurrent steps share the first step's group. Each line names its
 * step.
 */
export function createStepLogger({ page, log, settings }: RelayJob): (entry: LogEntry) => void {
  let groupStepId: string | undefined;
  return (entry) => {
    const { step, kind } = entry;
    if (kind === 'detail' && settings.quiet) return;
    if (kind === 'end' && groupStepId === step.id) {
      page.endGroup();
      groupStepId = undefined;
    }
    if (kind === 'begin' && groupStepId === undefined && 'model' in step) {
      page.startGroup(formatLogLine(entry).replace(/\n/g, ' '));
      groupStepId = step.id;
    } else if (entry.text.trim()) log.info(formatLogLine(entry));
  };
}
