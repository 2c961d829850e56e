import { existsSync, lstatSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { getClaudeConfigDirectory } from '../../agents/config-directories.ts';
import { HOOK_EVENTS } from '../../auto/hook-events.ts';
import { UsageError } from '../../errors.ts';
import { replaceFile } from '../../system/replace-file.ts';
import { decodeText, readBytesIfExists, readTextIfExists } from '../../system/text-file.ts';
import type { Invocation } from '../invocation.ts';
import { addHooks, assertEditable, findInstalledHooks, findMissingContainers, removeHooks } from './hook-settings.ts';
import { removeDirectoryIfEmpty } from './remove-if-empty.ts';

/** The description of each auto mode state. The text after the semicolon is the fix. */
export const AUTO_MODE_DESCRIPTIONS = {
  on: 'on',
  off: 'off; run "marathon install"',
  outdated: 'from another version of Marathon; run "marathon install"',
  broken: 'broken, with a hook or its Node missing; run "marathon install"',
  disabled: 'disabled; take "disableAllHooks" out of Claude Code\'s settings.json',
  unreadable: 'unknown, since settings.json cannot be read; "marathon install" says why',
} as const;

interface AutoModePaths {
  readonly settings: string;
  /** The installed copy of the hook bundle, which remains after the `npx` cache or the package is removed. */
  readonly hook: string;
  readonly bundledHook: string;
  /** Lists the file and JSON containers that `install` created, one per line. `uninstall` removes only those. */
  readonly manifest: string;
}

const SETTINGS_FILE_NAME = 'settings.json';
const BYTE_ORDER_MARK = '\uFEFF';

function getAutoModePaths({ env, scriptPath }: Invocation): AutoModePaths {
  const configDirectory = getClaudeConfigDirectory(env);
  return {
    settings: join(configDirectory, SETTINGS_FILE_NAME),
    hook: join(configDirectory, 'marathon', 'hook.mjs'),
    bundledHook: join(dirname(scriptPath), '..', 'hook', 'index.js'),
    manifest: join(configDirectory, 'marathon', 'created.txt'),
  };
}

function openSettingsFile(file: string): { text: string; exists: boolean; save(text: string): void } {
  const bytes = readBytesIfExists(file);
  if (!bytes && lstatSync(file, { throwIfNoEntry: false })) {
    throw new UsageError(`${file} is a link to a file that does not exist. Fix the link, then run this again.`);
  }
  const storedText = bytes ? decodeText(bytes, file) : '';
  const text = storedText.trim() ? storedText : '{}\n';
  assertEditable(text, file);
  const prefix = bytes?.toString().startsWith(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK : '';
  const save = (edited: string): void => (edited === text ? undefined : replaceFile(file, prefix + edited));
  return { text, exists: bytes !== undefined, save };
}

/** Prefers Homebrew's symlink to Node, because the real path contains a version number that an upgrade changes. */
const getStableNodePath = (): string =>
  ['/opt/homebrew/bin/node', '/usr/local/bin/node', '/home/linuxbrew/.linuxbrew/bin/node'].find(
    (link) => existsSync(link) && realpathSync(link) === process.execPath,
  ) ?? process.execPath;

const readManifest = (file: string): string[] => readTextIfExists(file)?.split('\n') ?? [];

export function enableAutoMode(invocation: Invocation): string {
  const paths = getAutoModePaths(invocation);
  const settings = openSettingsFile(paths.settings);
  const created = [...findMissingContainers(settings.text), ...(settings.exists ? [] : [SETTINGS_FILE_NAME])];
  replaceFile(paths.hook, readFileSync(paths.bundledHook));
  replaceFile(paths.manifest, [...new Set([...readManifest(paths.manifest), ...created])].join('\n'));
  settings.save(addHooks(settings.text, { command: getStableNodePath(), args: [paths.hook] }));
  return `Auto mode is on: its hooks are in ${paths.settings}`;
}

export function disableAutoMode(invocation: Invocation): string[] {
  const paths = getAutoModePaths(invocation);
  const settings = openSettingsFile(paths.settings);
  const created = readManifest(paths.manifest);
  const edited = removeHooks(settings.text, created);
  if (created.includes(SETTINGS_FILE_NAME) && edited.trim() === '{}') rmSync(paths.settings, { force: true });
  else settings.save(edited);
  for (const file of [paths.hook, paths.manifest]) rmSync(file, { force: true });
  removeDirectoryIfEmpty(dirname(paths.hook));
  return edited === settings.text ? [] : [`Auto mode is off: its hooks are gone from ${paths.settings}`];
}

export function getAutoModeState(invocation: Invocation): keyof typeof AUTO_MODE_DESCRIPTIONS {
  const paths = getAutoModePaths(invocation);
  let text: string;
  try {
    text = openSettingsFile(paths.settings).text;
  } catch {
    return 'unreadable';
  }
  const hooks = findInstalledHooks(text);
  if (hooks.length === 0) return 'off';
  const canRun = (event: string): boolean =>
    hooks.some(({ hook, ...entry }) => entry.event === event && [hook.command, ...hook.args].every(existsSync));
  if (!HOOK_EVENTS.every(canRun)) return 'broken';
  if (JSON.parse(text).disableAllHooks === true) return 'disabled';
  return readBytesIfExists(paths.hook)?.equals(readFileSync(paths.bundledHook)) ? 'on' : 'outdated';
}
