import type { SettingsRequest } from '../../commands/command.ts';
import { canStartTask, parseCommandOrThrow } from '../../commands/parse.ts';
import { UsageError } from '../../errors.ts';
import { archiveHandoff } from '../../project-state/handoff-file.ts';
import { startJournal } from '../../run/journal/append.ts';
import { LIMITS } from '../../run/limits.ts';
import { toOverrides } from '../../settings/precedence.ts';
import { toSingleLine } from '../../text/sanitize.ts';
import { quoteShellArguments } from '../../text/shell-quote.ts';
import { truncateEnd, truncateMiddle } from '../../text/truncate.ts';
import { openMarathonDirectory } from '../../workspace/marathon-directory.ts';
import { detectToolchain } from '../init/toolchain.ts';
import { printLines } from '../invocation.ts';
import { detectClis } from '../job/detect-credentials.ts';
import { formatUnrecordedNotices } from '../job/ignored-file-notices.ts';
import { planJob } from '../job/plan.ts';
import { createProbe } from '../job/probe.ts';
import { createEnvironmentRedactor } from '../job/secrets.ts';
import { parseFlags, type RawSettings, withoutTransientFlags } from '../raw-settings.ts';
import { LOCAL_USER } from '../store/inbox.ts';
import { recordStartFiles } from '../store/start-files.ts';
import type { CommandRequest } from './command-request.ts';
import { printDryRun } from './dry-run.ts';
import { launchJob } from './launch.ts';
import { readTask } from './read-task.ts';

export async function runStartCommand(request: CommandRequest, text: string): Promise<number> {
  const inputSettings = parseFlags(request.flags);
  const { task, typedText, fileText } = await readTask(request.invocation, text, inputSettings.file);
  if (!task) throw new UsageError('Give a task: marathon "your task", or marathon -f plan.md. See marathon --help.');
  const command = parseCommandOrThrow(typedText, fileText);
  if (!canStartTask(command)) {
    throw new UsageError(
      `That is no task. To say it to this directory's run: marathon say ${quoteShellArguments([task])}`,
    );
  }
  return startRun(request, task, 'overrides' in command ? command : { overrides: {} });
}

/** Removes an earlier run's generated files from `.marathon/`, so they are not mistaken for the new run's. */
function removeGeneratedFiles(workDir: string): void {
  const directory = openMarathonDirectory(workDir);
  const generatedFilePattern =
    /^(?:(?:run|summary|leg-\d+-result)\.json|(?:STATE|CHARTER|DECISIONS|PROMPTS)\.md|workers\.csv|audits\/.*)$/;
  for (const name of directory.list()) if (generatedFilePattern.test(name)) directory.remove(name);
}

/** Returns the flags with the project's own test command as `check`, unless a flag, a variable or the task sets one. */
function withDefaultCheck({ project, flags }: CommandRequest, { overrides, guesses }: SettingsRequest): RawSettings {
  if (flags.check !== undefined || overrides.check || guesses?.check?.length) return flags;
  try {
    const { check } = detectToolchain(project.path);
    return check.length > 0 ? { ...flags, check: check.join('\n') } : flags;
  } catch (error) {
    // An invalid manifest may be what the task is to fix.
    if (error instanceof UsageError) return flags;
    throw error;
  }
}

/** Starts a new run for `task`. If `handoff` is given, the first leg continues from it. */
export async function startRun(
  request: CommandRequest,
  task: string,
  settingsRequest: SettingsRequest,
  handoff?: string,
): Promise<number> {
  const { invocation, project } = request;
  const { env } = invocation;
  const flags = withDefaultCheck(request, settingsRequest);
  const inputSettings = parseFlags(flags);
  const explicitFlags = toOverrides(parseFlags(request.commandLineFlags));
  if (inputSettings.dryRun) return printDryRun({ ...request, flags }, task, settingsRequest, explicitFlags);
  const plan = planJob(
    inputSettings,
    await detectClis(env, inputSettings, createProbe(env)),
    settingsRequest,
    explicitFlags,
  );
  const redact = createEnvironmentRedactor(env);

  return launchJob(request, plan, async (workspace) => {
    const commit = await workspace.recordBaseline();
    const run = project.getRun((project.findLatestRun()?.number ?? 0) + 1);
    const unrecordedNotices = formatUnrecordedNotices(recordStartFiles(run, await workspace.listDirectory()));
    if (unrecordedNotices.length > 0) printLines(invocation, ...unrecordedNotices);
    const redactedTask = redact(task);
    run.writeMetadata('settings', {
      flags: withoutTransientFlags(flags),
      variables: withoutTransientFlags(request.environmentFlags),
    });
    removeGeneratedFiles(project.path);
    const start = {
      run: String(run.number),
      title: truncateEnd(toSingleLine(redactedTask.split('\n', 1).join('').replace(/^#+ /, '')), 72),
      task: run.storeText('task.md', redactedTask),
      handoff: handoff ? run.storeText('first-handoff.md', truncateMiddle(redact(handoff), LIMITS.handoff)) : undefined,
      attachments: [],
      notices: [],
      by: LOCAL_USER,
      settings: plan.settings,
      overrides: plan.overrides,
      head: commit,
    };
    run.create(startJournal(start, { at: Date.now(), redact }).events);
    if (archiveHandoff(project.path) && !handoff)
      printLines(invocation, 'The earlier handoff is now in .marathon/archive/.');
    return run;
  });
}
