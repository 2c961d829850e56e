import { readFileSync } from 'node:fs';
import { Command, CommanderError, Option } from 'commander';
import { UsageError } from '../errors.ts';
import { sanitizeForTerminal } from '../text/sanitize.ts';
import { findEnclosingProject } from './commands/find-project.ts';
import { addSettingFlags, createCommandRequest } from './flags.ts';
import { formatHelp, formatSettingsHelp } from './help.ts';
import { KEY_INPUTS } from './init/authentication.ts';
import { EXIT_CODES, getPackagePath, type Invocation, printLines } from './invocation.ts';
import { ProjectStore } from './store/project-store.ts';
import { rejectMistypedCommand, rejectSplitFlagValue, rejectStrayWords } from './validate-arguments.ts';

function printVersion(invocation: Invocation): never {
  const { version } = JSON.parse(readFileSync(getPackagePath(invocation, 'package.json'), 'utf8'));
  printLines(invocation, version);
  throw new CommanderError(EXIT_CODES.ok, 'version', version);
}

const listCommandNames = (program: Command): string[] => program.commands.map((subcommand) => subcommand.name());

/** Each action imports its module lazily, so that a quick command does not load the engine. */
function createProgram(invocation: Invocation, setExitCode: (exitCode: number) => void): Command {
  const program = new Command('marathon')
    .exitOverride()
    .configureOutput({
      writeOut: (text) => invocation.stdout.write(text),
      writeErr: (text) => invocation.stderr.write(text),
    })
    .showHelpAfterError('See: marathon --help')
    .option('-v, --version')
    .on('option:version', () => printVersion(invocation));
  addSettingFlags(program);
  program.helpInformation = () => formatHelp(invocation);

  const openProject = (path?: string): ProjectStore => new ProjectStore(invocation, path ?? program.opts().workDir);
  const findProject = (path?: string): ProjectStore => findEnclosingProject(invocation, openProject(path));
  const createRequest = (project = findProject()): ReturnType<typeof createCommandRequest> =>
    createCommandRequest(invocation, project, program.opts());
  const createUserRequest = (project?: ProjectStore): ReturnType<typeof createCommandRequest> => {
    // An agent must not change its run's budget or checks, nor bypass them by starting another run.
    if (invocation.env.MARATHON_AGENT) throw new UsageError("Marathon's own agents cannot start or steer a run.");
    return createRequest(project);
  };
  const defineCommand = (signature: string, description: string): Command =>
    program.command(signature).description(description);
  const importReportCommands = (): Promise<typeof import('./commands/report.ts')> => import('./commands/report.ts');

  defineCommand('continue [words...]', 'Go on with a stopped run, or from .marathon/handoff.md. Words: with $20 more')
    .option('--from-handoff', 'start a new run from the handoff, even if a run is unfinished')
    .action(async (args: string[], options) =>
      setExitCode(
        await (await import('./commands/continue.ts')).runContinueCommand(createUserRequest(), args.join(' '), options),
      ),
    );
  defineCommand('say [words...]', 'Say all that a comment on a pull request can: "marathon say help" lists it').action(
    async (args: string[]) =>
      setExitCode(await (await import('./commands/say.ts')).runSayCommand(createUserRequest(), args.join(' '))),
  );
  defineCommand('stop', 'Wrap up and stop the run').action(async () =>
    setExitCode(await (await import('./commands/say.ts')).runStopCommand(createUserRequest())),
  );
  defineCommand('status', 'Show the hooks, the handoff and the run')
    .option('--json', 'as JSON')
    .action(async (options) =>
      setExitCode((await importReportCommands()).runStatusCommand(invocation, findProject(), options)),
    );
  defineCommand('progress', 'Report on the run').action(async () =>
    setExitCode((await importReportCommands()).runProgressCommand(invocation, findProject())),
  );
  defineCommand('watch', 'Show the live board of a detached run').action(async () =>
    setExitCode(await (await import('./commands/watch.ts')).runWatchCommand(createUserRequest())),
  );
  defineCommand('logs [leg...]', 'Show what the agents did and said: all of them, or one, such as 3 or kickoff')
    .option('--follow', 'keep printing until the run ends')
    .action(async (args: string[], options) =>
      setExitCode(await (await import('./commands/logs.ts')).runLogsCommand(createRequest(), args.join(' '), options)),
    );
  defineCommand('usage [dir]', 'Show tokens and dollars by role and by model').action(async (dir?: string) =>
    setExitCode((await importReportCommands()).runUsageCommand(invocation, findProject(dir))),
  );
  defineCommand('diff', "Show the run's change as a patch").action(async () =>
    setExitCode(await (await import('./commands/diff.ts')).runDiffCommand(createRequest())),
  );
  defineCommand('undo', "Return the directory to the run's start, and keep your later edits")
    .option('--round <number>', 'go to that scored round instead')
    .addOption(new Option('--redo', 'take back the last undo').conflicts('round'))
    .option('-y, --yes', 'do not ask')
    .action(async (options) =>
      setExitCode(await (await import('./commands/undo.ts')).runUndoCommand(createUserRequest(), options)),
    );
  defineCommand(
    'restore <new-directory> [run]',
    'Get the files back as they were at the start of the latest run, or of that one',
  ).action(async (outputDirectory: string, run?: string) =>
    setExitCode(await (await import('./commands/restore.ts')).runRestoreCommand(createRequest(), outputDirectory, run)),
  );
  defineCommand('install', "Add auto mode's hooks to Claude Code, and the skill to it and Codex").action(async () =>
    (await import('./install/install.ts')).runInstallCommand(invocation),
  );
  defineCommand('uninstall', 'Remove what install added').action(async () =>
    (await import('./install/install.ts')).runUninstallCommand(invocation),
  );
  defineCommand('init', 'Write the two GitHub workflows')
    .option('--force', 'overwrite workflows that are there')
    .option('--action <owner/repo@ref>', 'where the action is published')
    .addOption(
      new Option('--key <input>', 'how the workflow signs in').choices(KEY_INPUTS).default('anthropic-api-key'),
    )
    .action(async (options) =>
      setExitCode(await (await import('./init/init.ts')).runInitCommand(createRequest(openProject()), options)),
    );
  defineCommand('doctor', 'Check the CLIs, sign-ins, git and workflows, and name each fix').action(async () =>
    setExitCode(await (await import('./doctor/doctor.ts')).runDoctorCommand(createRequest(openProject()))),
  );
  defineCommand('help [topic]', 'Show help for a command, or for "settings"').action((topic?: string) => {
    const help = program.commands.find((subcommand) => subcommand.name() === topic) ?? program;
    printLines(invocation, topic === 'settings' ? formatSettingsHelp() : help.helpInformation().trimEnd());
  });

  return program.argument('[task...]').action(async (args: string[]) => {
    rejectMistypedCommand(args, listCommandNames(program));
    const userRequest = createUserRequest(openProject());
    if (Object.keys(userRequest.commandLineFlags).length > 0) rejectStrayWords(args);
    if (args.length === 0 && !userRequest.flags.file && invocation.stdin.isTTY) program.help({ error: true });
    setExitCode(await (await import('./commands/start.ts')).runStartCommand(userRequest, args.join(' ')));
  });
}

/** Prefixes a space to a task that begins with a bullet or a row of dashes, so that it is not parsed as a flag. */
const escapeLeadingDash = (arg: string): string => (/^-+\s/.test(arg) ? ` ${arg}` : arg);

/** Includes the stack trace for programming errors, for use in a bug report. */
function formatError(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const isProgrammingError = [TypeError, RangeError, ReferenceError].some((errorClass) => error instanceof errorClass);
  return isProgrammingError ? String(error.stack) : error.message;
}

/** Runs the command line, and returns its exit code. */
export async function runCommandLine(invocation: Invocation, args: string[]): Promise<number> {
  // A write error, such as EPIPE from `head` or a closed terminal, must not crash a run.
  for (const stream of [invocation.stdout, invocation.stderr]) stream.on('error', () => {});
  let exitCode: number = EXIT_CODES.ok;
  try {
    const program = createProgram(invocation, (code) => {
      exitCode = code;
    });
    rejectSplitFlagValue(args, listCommandNames(program));
    await program.parseAsync(args.map(escapeLeadingDash), { from: 'user' });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT_CODES.ok : EXIT_CODES.usage;
    invocation.stderr.write(`marathon: ${sanitizeForTerminal(formatError(error))}\n`);
    return error instanceof UsageError ? EXIT_CODES.usage : EXIT_CODES.failure;
  }
}
