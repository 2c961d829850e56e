// Reports agents' tool calls in the user's directory to the workspace, which attributes the changes of its files.
import type { AgentEvent, AgentRequest, Agents } from '../../agents/agent.ts';
import type { InPlaceWorkspace } from '../../workspace/in-place/in-place-workspace.ts';

/** The scan runs while the model is answering. An agent that calls its next tool sooner postpones it. */
const SCAN_DELAY_MS = 200;
const EDIT_TOOL = /^(?:Edit|Write)$/;
const READ_ONLY_TOOL = /^(?:Read|Glob|Grep|Skill|WebFetch|WebSearch)$/;

function createToolCallTracker(
  workspace: InPlaceWorkspace,
  { provider }: AgentRequest,
): { handleEvent(event: AgentEvent): void; recordResponse(): void; close(): void } {
  const writerEnds: Array<() => void> = [];
  // An output does not name its call, so all calls end with the last output.
  let pendingCount = 0;
  // A CLI may start a tool before Marathon reads its announcement, but not before the model's response.
  let respondedAt = Date.now();
  let scanTimer: NodeJS.Timeout | undefined;

  function endWriters(): void {
    for (const endWriter of writerEnds.splice(0)) endWriter();
  }

  function scheduleScan(): void {
    if (pendingCount > 0 || writerEnds.length === 0) return;
    endWriters();
    // The leg's commit scans again.
    scanTimer = setTimeout(() => {
      workspace.scanEdits().catch(() => {});
    }, SCAN_DELAY_MS);
  }

  function startCall(text: string): void {
    const [tool = ''] = text.split(' ', 1);
    // A subagent's own calls are reported.
    if (tool === 'Agent') return;
    // Codex reports the output of commands only.
    if (provider === 'anthropic' || tool === 'Bash') pendingCount++;
    if (READ_ONLY_TOOL.test(tool)) return;
    clearTimeout(scanTimer);
    writerEnds.push(
      workspace.addWriter({ kind: EDIT_TOOL.test(tool) ? 'edit' : 'command', text, startedAt: respondedAt }),
    );
  }

  return {
    handleEvent(event) {
      if (event.kind === 'action') return startCall(event.text);
      if (event.kind === 'output') pendingCount = Math.max(0, pendingCount - 1);
      if (event.kind === 'output' || event.kind === 'turn') scheduleScan();
    },
    recordResponse() {
      respondedAt = Date.now();
    },
    close() {
      clearTimeout(scanTimer);
      endWriters();
    },
  };
}

/** Returns `agents` with the tool calls of those that work in `directory` reported to `workspace`. */
export function withEditTracking(agents: Agents, workspace: InPlaceWorkspace, directory: string): Agents {
  return {
    needsModelProbe: (provider) => agents.needsModelProbe?.(provider) ?? false,
    async start(request) {
      if (request.directory !== directory) return agents.start(request);
      const tracker = createToolCallTracker(workspace, request);
      const agent = await agents.start({
        ...request,
        meter: {
          admit: (admission) => request.meter.admit(admission),
          reportOutage: (outage) => request.meter.reportOutage(outage),
          reportActivity(waitReason) {
            tracker.recordResponse();
            request.meter.reportActivity(waitReason);
          },
        },
        onEvent(event) {
          tracker.handleEvent(event);
          request.onEvent(event);
        },
      });
      return { ...agent, stop: () => agent.stop().finally(tracker.close) };
    },
  };
}
