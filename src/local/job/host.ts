import type { Host, HostEvent } from '../../engine/ports.ts';
import { appendToLogFile } from '../../system/log-file.ts';
import { createStateFileWriter } from '../../views/state-files.ts';
import { openMarathonDirectory } from '../../workspace/marathon-directory.ts';
import { readPendingMessages } from '../store/inbox.ts';
import type { StoredRun } from '../store/stored-run.ts';
import type { TerminalDisplay } from '../terminal/display.ts';
import type { QuestionPrompter } from '../terminal/question-prompter.ts';

interface LocalHostOptions
  extends Pick<
    Host,
    'job' | 'abortSignal' | 'instructions' | 'redact' | 'isCommandAllowed' | 'setHostRules' | 'findSandboxConflict'
  > {
  workDir: string;
  /** Returns a stop request if the checkout's branch has changed. */
  pollBranch(): Promise<HostEvent[]>;
  run: StoredRun;
  display: TerminalDisplay;
  /** `undefined` when the terminal is not interactive. */
  questionPrompter: QuestionPrompter | undefined;
}

/** Creates the command-line host. Changes stay in the work directory, so a checkpoint only appends to the journal. */
export function createLocalHost({
  workDir,
  pollBranch,
  run,
  display,
  questionPrompter,
  ...hostMembers
}: LocalHostOptions): Host {
  const directory = openMarathonDirectory(workDir);
  const writeViews = createStateFileWriter({
    read: run.texts.read,
    write: async (name, content) => directory.write(name, content),
  });

  return {
    ...hostMembers,
    shouldWaitWhileParked: () => true,
    minSaveIntervalMs: 0,
    savesEveryCharge: true,
    pollMs: 200,
    texts: run.texts,
    async save({ events, branch }) {
      try {
        run.appendEvents(events);
      } catch (error) {
        return { outcome: 'failed', error: (error as Error).message };
      }
      return {
        outcome: 'saved',
        hostEvents: branch.commit === branch.expected ? [] : [{ type: 'published', commit: branch.commit }],
      };
    },
    pollEvents: async (state) => [...(await pollBranch()), ...readPendingMessages(run, state, hostMembers.redact)],
    show(state, activity) {
      display.show(state, activity);
      questionPrompter?.update(state);
    },
    async announce(state) {
      const written = writeViews(state, { now: Date.now() });
      await Promise.all([written, display.announce(state).then(() => questionPrompter?.start(state))]);
    },
    appendTranscript: (text) => appendToLogFile(run.transcriptPath, text),
    log: (entry) => display.log(entry),
    fetchBaseTip: async () => undefined,
    waitForCi: async () => ({ verdict: 'absent', failures: [] }),
  };
}
