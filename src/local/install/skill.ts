import { createHash } from 'node:crypto';
import { existsSync, lstatSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { replaceFile } from '../../system/replace-file.ts';
import { readBytesIfExists } from '../../system/text-file.ts';
import { removeDirectoryIfEmpty } from './remove-if-empty.ts';

const getSkillPath = (configDirectory: string): string => join(configDirectory, 'skills', 'marathon', 'SKILL.md');
const getBackupDirectory = (configDirectory: string): string => join(configDirectory, 'marathon-backups');
const readInstalledSkill = (configDirectory: string): string | undefined =>
  readBytesIfExists(getSkillPath(configDirectory))?.toString();
const pathExists = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

/** Appends a checksum, which distinguishes a skill that any Marathon version wrote from one that a user wrote or edited. */
const appendChecksum = (text: string): string =>
  `${text}\n<!-- marathon install ${createHash('sha256').update(text).digest('hex').slice(0, 12)} -->\n`;

export function hasSkill(configDirectory: string): boolean {
  const installedText = readInstalledSkill(configDirectory);
  return (
    installedText !== undefined &&
    installedText === appendChecksum(installedText.slice(0, installedText.lastIndexOf('\n<!--')))
  );
}

export function addSkill(configDirectory: string, text: string): string[] {
  const file = getSkillPath(configDirectory);
  const installedMessage = `The skill is in ${dirname(file)}`;
  if (readInstalledSkill(configDirectory) === appendChecksum(text)) return [installedMessage];
  const backupMessages: string[] = [];
  if (pathExists(dirname(file))) {
    const backup = join(
      getBackupDirectory(configDirectory),
      `marathon-${new Date().toISOString().replaceAll(':', '-')}`,
    );
    mkdirSync(dirname(backup), { recursive: true });
    renameSync(dirname(file), backup);
    backupMessages.push(`The older skill moved to ${backup}`);
  }
  replaceFile(file, appendChecksum(text));
  return [...backupMessages, installedMessage];
}

export function removeSkill(configDirectory: string): string[] {
  const skillDirectory = dirname(getSkillPath(configDirectory));
  if (!hasSkill(configDirectory))
    return pathExists(skillDirectory) ? [`${skillDirectory} stays: it is not as Marathon wrote it`] : [];
  rmSync(getSkillPath(configDirectory));
  removeDirectoryIfEmpty(skillDirectory);
  if (pathExists(skillDirectory)) return [`The skill is gone from ${skillDirectory}; your other files there stay`];

  const backupDirectory = getBackupDirectory(configDirectory);
  const latestBackup = (existsSync(backupDirectory) ? readdirSync(backupDirectory) : [])
    .filter((name) => name.startsWith('marathon-'))
    .sort()
    .at(-1);
  if (latestBackup) renameSync(join(backupDirectory, latestBackup), skillDirectory);
  for (const directory of [backupDirectory, dirname(skillDirectory)]) removeDirectoryIfEmpty(directory);
  return [
    latestBackup ? `The older skill is back in ${skillDirectory}` : `The skill is gone from ${dirname(skillDirectory)}`,
  ];
}
