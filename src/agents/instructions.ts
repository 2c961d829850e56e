// Reads the work tree files from which the CLIs load project instructions.
import { existsSync, realpathSync, statSync } from 'node:fs';
import { join, posix, relative, resolve, sep } from 'node:path';
import { getFileVersion, listInside, readInside } from '../system/nofollow-fs.ts';
import type { AgentLaunchConfig } from './driver.ts';
import { findFirstExisting } from './project-config.ts';

const CLAUDE_INSTRUCTION_FILES = ['CLAUDE.md', '.claude/CLAUDE.md'];
const MAX_FILE_BYTES = 100_000;

/** Reads `file`. Follows a symlink only if its target is inside `directory`. */
function readProjectFile(directory: string, file: string): string {
  if (!existsSync(join(directory, file))) return '';
  const root = realpathSync(directory);
  const segments = relative(root, realpathSync(join(root, file))).split(sep);
  if (segments[0] === '..' || segments[0] === '') return '';
  return readInside(root, segments.join('/'), MAX_FILE_BYTES)?.content.toString() ?? '';
}

/** Formats the contents of `files` as a suffix for a system prompt. */
function formatInstructionFiles(directory: string, files: string[]): string {
  const fileByContent = new Map(files.map((file) => [readProjectFile(directory, file).trim(), file]));
  return [...fileByContent].map(([text, file]) => text && `\n\n# The repository's ${file}\n\n${text}`).join('');
}

/** Returns AGENTS.md if there is no CLAUDE.md. Claude Code skips this fallback when project settings are disabled. */
export function readAgentsFile(directory: string): string {
  return findFirstExisting(directory, ...CLAUDE_INSTRUCTION_FILES)
    ? ''
    : formatInstructionFiles(directory, ['AGENTS.md']);
}

/**
 * On a runner, returns the base branch's instructions for every role except `worker`. They replace the work tree's
 * instructions, which a worker could edit to influence its own review.
 */
export function readBaseInstructions({ role, projectConfig: { base } }: AgentLaunchConfig): string | undefined {
  if (!base || role === 'worker') return undefined;
  return formatInstructionFiles(base.directory, listBaseInstructionFiles(base.directory));
}

/** Returns the paths that `file` imports with `@path`, relative to `directory`. They need not exist. */
function listImports(directory: string, file: string): string[] {
  const matches = readProjectFile(directory, file).matchAll(/(?:^|\s)@([\w./-]*\w)/g);
  return [...matches].map(([, path = '']) => posix.join(file, '..', path));
}

/** Lists the instruction files and rules in `directory`, and every path that they import. */
export function listBaseInstructionFiles(directory: string): string[] {
  const ruleFiles = listFilesRecursively(directory, '.claude/rules', 2).filter((file) => file.endsWith('.md'));
  const files = new Set([...CLAUDE_INSTRUCTION_FILES, 'AGENTS.md', ...ruleFiles]);
  // The iteration includes the files that it adds.
  for (const file of files) for (const importedFile of listImports(directory, file)) files.add(importedFile);
  return [...files];
}

function listFilesRecursively(directory: string, subdirectory: string, depth: number): string[] {
  return listInside(directory, subdirectory).flatMap((entry) => {
    const path = `${subdirectory}/${entry.name}`;
    return entry.isDirectory() && depth > 0 ? listFilesRecursively(directory, path, depth - 1) : [path];
  });
}

function readFileVersion(path: string): string {
  return getFileVersion(existsSync(path) ? statSync(path, { bigint: true, throwIfNoEntry: false }) : undefined);
}

/** Returns a fingerprint of the files in `directory` that a CLI or its driver reads only at startup. */
export function computeInstructionsFingerprint(directory: string): string {
  const instructionFiles = [...CLAUDE_INSTRUCTION_FILES, 'CLAUDE.local.md', 'AGENTS.md', 'AGENTS.override.md'];
  const imported = instructionFiles.flatMap((file) => listImports(directory, file));
  const configFiles = ['.claude', '.codex', '.agents'].flatMap((subdirectory) =>
    listFilesRecursively(directory, subdirectory, 2),
  );
  const files = [...instructionFiles, ...imported, '.mcp.json', ...configFiles];
  return files.map((file) => `${file} ${readFileVersion(resolve(directory, file))}`).join('\n');
}
