import { resolve } from 'node:path';
import { type Command, Option, type OptionValues } from 'commander';
import { UsageError } from '../errors.ts';
import { listSettings } from '../settings/read-settings.ts';
import type { CommandRequest } from './commands/command-request.ts';
import type { Invocation } from './invocation.ts';
import { mergeFlags, type RawSettings, readEnvironmentFlags } from './raw-settings.ts';
import type { ProjectStore } from './store/project-store.ts';

/** Repeating one of these flags appends a line. For any other flag the last value wins. */
const REPEATABLE_FLAGS = [
  'check',
  'setup',
  'protect',
  'allowedTools',
  'passEnv',
  'network',
  'modelMap',
  'instructions',
];
const appendLine = (line: string, previous?: string): string => (previous ? `${previous}\n${line}` : line);

/** The setting flags that each subcommand supports, besides `--work-dir`. `continue` supports all but `--file`. */
const SUPPORTED_FLAGS: Readonly<Record<string, string[]>> = {
  say: ['detach', 'quiet'],
  init: ['check', 'setup'],
  doctor: ['claudePath', 'codexPath'],
};

/** Rejects flags that `command` would silently ignore, such as `install --dry-run`. */
function rejectUnsupportedFlags(program: Command, command: string): void {
  const isSupported = (key: string): boolean =>
    command === 'continue' ? key !== 'file' : key === 'workDir' || (SUPPORTED_FLAGS[command]?.includes(key) ?? false);
  const unsupportedOption = program.options.find(
    (option) => option.attributeName() in program.opts() && !isSupported(option.attributeName()),
  );
  if (unsupportedOption) throw new UsageError(`${unsupportedOption.long} does not go with "marathon ${command}".`);
}

export function addSettingFlags(program: Command): void {
  for (const { key, name, shortFlag, isSwitch } of listSettings('command')) {
    const option = new Option(`${shortFlag ? `-${shortFlag}, ` : ''}--${name}${isSwitch ? '' : ' <value>'}`);
    program.addOption(REPEATABLE_FLAGS.includes(key) ? option.argParser(appendLine) : option);
  }
  program.option('--detach').option('--detached-child');
  program.hook('preSubcommand', (_, command) => rejectUnsupportedFlags(program, command.name()));
}

/** Resolves path settings against `cwd`, because agents and a later `continue` may start in other directories. */
function withAbsolutePaths(flags: RawSettings, cwd: string): RawSettings {
  const paths = (['claudePath', 'codexPath', 'mcpConfig'] as const).flatMap((key) => {
    const value = flags[key] ?? '';
    const isPath = key === 'mcpConfig' ? /^[^{]/.test(value) : /[\\/]/.test(value);
    return isPath ? [[key, resolve(cwd, value)]] : [];
  });
  return { ...flags, ...Object.fromEntries(paths) };
}

function getDetachRole(options: OptionValues): CommandRequest['detachRole'] {
  if (options.detachedChild) return 'child';
  return options.detach ? 'parent' : undefined;
}

export function createCommandRequest(
  invocation: Invocation,
  project: ProjectStore,
  options: OptionValues,
): CommandRequest {
  const { cwd, env } = invocation;
  const entries = listSettings('command').flatMap(({ key, name }) => {
    if (options[key] === undefined) return [];
    const value = String(options[key]).trim();
    // Outside single quotes the shell expands $5 to an empty string, and the default budget would then apply.
    if ((key === 'budget' || key === 'maxBudget') && /^$|^,|,$/.test(value)) {
      throw new UsageError(`--${name} has lost an amount. Put dollars in single quotes: --${name} '$5'`);
    }
    return value ? [[key, value]] : [];
  });
  const commandLineFlags = withAbsolutePaths(Object.fromEntries(entries), cwd);
  const environmentFlags = withAbsolutePaths(readEnvironmentFlags(env), cwd);
  const detachRole = getDetachRole(options);
  return {
    invocation,
    project,
    commandLineFlags,
    environmentFlags,
    flags: mergeFlags(environmentFlags, commandLineFlags),
    detachRole,
  };
}
