import { parseCommand } from '../../commands/parse.ts';
import { UsageError } from '../../errors.ts';
import {
  archiveHandoff,
  readHandoffBytes,
  readHandoffFile,
  SIGNATURE_PREFIX,
} from '../../project-state/handoff-file.ts';
import { getLockHolderPid } from '../../project-state/run-lock.ts';
import { HANDOFF_PATH, parseHandoff } from '../../run/handoff.ts';
import { foldJournal } from '../../run/reducers/fold.ts';
import { toOverrides } from '../../settings/precedence.ts';
import { EXIT_CODES, printLines } from '../invocation.ts';
import { detectClis } from '../job/detect-credentials.ts';
import { planJob } from '../job/plan.ts';
import { createProbe } from '../job/probe.ts';
import { mergeFlags, parseFlags, type RawSettings, withoutTransientFlags } from '../raw-settings.ts';
import { enqueueMessage, type InboxMessage } from '../store/inbox.ts';
import type { StoredRun } from '../store/stored-run.ts';
import type { CommandRequest } from './command-request.ts';
import { printDryRun } from './dry-run.ts';
import { launchJob } from './launch.ts';
import { startRun } from './start.ts';

/** Ignores environment variables with unchanged values, so they cannot revert a flag that overrode them earlier. */
function getChangedFlags(
  { commandLineFlags, environmentFlags }: CommandRequest,
  storedVariables: RawSettings,
): RawSettings {
  const changed = Object.entries(environmentFlags).filter(
    ([key, value]) => storedVariables[key as keyof RawSettings] !== value,
  );
  return mergeFlags(Object.fromEntries(changed), commandLineFlags);
}

/** A stop suggests only the entries that were missing, so these lists add to the stored ones. */
function joinAdditiveFlags(stored: RawSettings, changed: RawSettings): RawSettings {
  // `open` is not a host, and cannot be combined with one.
  const isList = (value: string | undefined): boolean => value !== undefined && value.toLowerCase() !== 'open';
  const keys = (['allowedTools', 'passEnv', 'network'] as const).filter(
    (key) => isList(stored[key]) && isList(changed[key]),
  );
  return Object.fromEntries(keys.map((key) => [key, `${stored[key]}\n${changed[key]}`]));
}

/** Whether auto mode replaced the run's handoff with one from a later conversation, possibly about another task. */
const hasConversationHandoff = ({ project }: CommandRequest): boolean =>
  readHandoffBytes(project.path)?.includes(SIGNATURE_PREFIX) ?? false;

/** Resumes an inactive `run`: merges new settings over the stored ones, enqueues `messages` and launches a job. */
export async function resumeRun(request: CommandRequest, run: StoredRun, messages: InboxMessage[]): Promise<number> {
  const { env } = request.invocation;
  const stored = run.readMetadata('settings') ?? { flags: {}, variables: {} };
  const changedFlags = getChangedFlags(request, stored.variables);
  const flags = {
    ...mergeFlags(stored.flags, changedFlags),
    ...joinAdditiveFlags(stored.flags, request.commandLineFlags),
  };
  const inputSettings = parseFlags(flags);
  const overrides = toOverrides(parseFlags(changedFlags));
  const { settings, task } = foldJournal(run.readEvents());
  if (inputSettings.dryRun)
    return printDryRun({ ...request, flags }, task.text.excerpt, { overrides: { ...settings, ...overrides } }, {});
  // Validates credentials for the run's stored models, not for the current defaults.
  const plan = planJob(inputSettings, await detectClis(env, inputSettings, createProbe(env)), {
    overrides: { workers: settings.workers, gate: settings.gate, ...overrides },
  });

  return launchJob(request, plan, async () => {
    if (hasConversationHandoff(request)) archiveHandoff(request.project.path);
    run.writeMetadata('settings', {
      flags: withoutTransientFlags(flags),
      variables: withoutTransientFlags({ ...stored.variables, ...request.environmentFlags }),
    });
    if (Object.keys(overrides).length > 0)
      enqueueMessage(run, { text: 'new settings', command: { kind: 'configure', overrides } });
    for (const message of messages) enqueueMessage(run, message);
    return run;
  });
}

/** Runs `marathon continue`. `text` holds optional arguments, such as "with $20 more". */
export async function runContinueCommand(
  request: CommandRequest,
  text: string,
  { fromHandoff = false },
): Promise<number> {
  const { invocation, project, detachRole } = request;
  if (detachRole === 'child') return resumeRun(request, project.requireRun(), []);
  const commandText = `continue ${text}`.trim();
  const command = parseCommand(commandText);
  if (command.kind === 'invalid') throw new UsageError(command.ask);

  const run = fromHandoff ? undefined : project.findLatestRun();
  const state = run && foldJournal(run.readEvents());
  if (run && state && (getLockHolderPid(project.stateDirectory) || state.status !== 'complete')) {
    if (hasConversationHandoff(request)) {
      throw new UsageError(
        `The run "${state.task.title}" is unfinished, but ${HANDOFF_PATH} is from a later conversation.\nTo go on with the run: marathon say continue\nTo start from the handoff: marathon continue --from-handoff`,
      );
    }
    const implicitContinue: InboxMessage[] =
      command.kind === 'continue' ? [] : [{ text: 'continue', command: parseCommand('continue') }];
    return resumeRun(request, run, [{ text: commandText, command }, ...implicitContinue]);
  }

  const handoff = readHandoffFile(project.path);
  const { sections, body } = parseHandoff(handoff?.text.split(SIGNATURE_PREFIX)[0] ?? '');
  if (!body && !run) {
    throw new UsageError(
      `There is nothing to continue in ${project.path}, and no ${HANDOFF_PATH}. Start with: marathon "your task"`,
    );
  }
  if (!body) {
    printLines(invocation, 'The run is complete. For more work on it: marathon say "<task>"');
    return EXIT_CODES.ok;
  }
  if (text) throw new UsageError('A run that starts from a handoff takes its settings as flags, such as --budget.');
  // A handoff's task was written by a model, and only user input may set a budget or a check.
  return startRun(request, sections.Task || 'Finish the work that the handoff describes.', { overrides: {} }, body);
}
