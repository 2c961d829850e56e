import { isUtf8 } from 'node:buffer';
import { join } from 'node:path';
import { writeInside } from '../system/nofollow-fs.ts';
import type { Repository } from './repository.ts';
import { type Change, EMPTY_TREE, type GitPath, listChanges, updateTree } from './trees.ts';

const BINARY_ATTRIBUTES_FILE = 'info/binary-attributes';

/** Splits a patch by file. A type change has two sections with the same header, which stay together. */
function splitPatch(patch: Buffer): Buffer[] {
  const sections = patch.toString('latin1').split(/(?<=\n)(?=diff --git )/);
  const sectionsByHeader = Map.groupBy(sections, (section) => section.slice(0, section.indexOf('\n')));
  return [...sectionsByHeader.values()].map((group) => Buffer.from(group.join(''), 'latin1'));
}

/** Returns the path of an attributes file that makes git treat every file as binary. */
function writeBinaryAttributes({ gitDir }: Repository): string {
  writeInside(gitDir, BINARY_ATTRIBUTES_FILE, '* -diff\n');
  return join(gitDir, BINARY_ATTRIBUTES_FILE);
}

/** Returns input for `git apply` for each of `changes`, whose paths must be distinct. Every patch is valid UTF-8. */
export async function createPatches(repository: Repository, changes: readonly Change[]): Promise<Map<GitPath, string>> {
  if (changes.length === 0) return new Map();
  const createTree = (side: 'before' | 'after'): Promise<string> =>
    updateTree(
      repository,
      EMPTY_TREE,
      changes.flatMap((change) => (change[side] ? [[change.path, change[side]] as const] : [])),
    );
  const [from, to] = await Promise.all([createTree('before'), createTree('after')]);
  const createDiff = async (config: Record<string, string>): Promise<Buffer[]> =>
    splitPatch(
      await repository.gitBytes(['diff-tree', '-r', '--no-renames', '--patch', '--binary', from, to], {
        config: { 'core.quotePath': 'true', ...config },
      }),
    );
  const [orderedChanges, patches] = await Promise.all([listChanges(repository, from, to), createDiff({})]);
  // A binary patch is ASCII, whatever the encoding of the file.
  const binaryPatches = patches.every((patch) => isUtf8(patch))
    ? []
    : await createDiff({ 'core.attributesFile': writeBinaryAttributes(repository) });
  return new Map(
    orderedChanges.map(({ path }, index) => {
      const patch = patches[index] as Buffer;
      return [path, String(isUtf8(patch) ? patch : binaryPatches[index])];
    }),
  );
}
