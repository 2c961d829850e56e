// Reads and writes files and bundles in a bare repository, with at most two git processes per operation.
import type { Repository } from '../../git/repository.ts';
import type { FileChanges } from './remote.ts';

export async function readFiles(
  repository: Repository,
  commit: string,
  paths: readonly string[],
): Promise<Map<string, Buffer>> {
  const listing = await repository.git(['--literal-pathspecs', 'ls-tree', '-r', '-z', commit, '--', ...paths]);
  const entries = [...listing.matchAll(/\d+ blob (\w+)\t([^\0]+)\0/g)];
  const input = entries.map(([, id]) => `${id}\n`).join('');
  const output = await repository.gitBytes(['cat-file', '--batch=%(objectsize)'], { input });
  const files = new Map<string, Buffer>();
  let offset = 0;
  for (const [, , path = ''] of entries) {
    const start = output.indexOf('\n', offset) + 1;
    const end = start + Number(output.toString('latin1', offset, start));
    files.set(path, output.subarray(start, end));
    offset = end + 1;
  }
  return files;
}

function encodeDataCommand(content: string | Uint8Array): Uint8Array[] {
  const bytes = typeof content === 'string' ? Buffer.from(content) : content;
  return [Buffer.from(`data ${bytes.length}\n`), bytes, Buffer.from('\n')];
}

export function commitFiles(
  repository: Repository,
  parent: string | undefined,
  changes: FileChanges,
  message: string,
): Promise<string> {
  const { name, email } = repository.identity;
  const input = Buffer.concat([
    Buffer.from(`commit refs/written\nmark :1\ncommitter ${name} <${email}> now\n`),
    ...encodeDataCommand(`${message}\n`),
    Buffer.from(parent ? `from ${parent}\n` : ''),
    ...[...changes].flatMap(([path, content]) =>
      content === undefined
        ? [Buffer.from(`D ${JSON.stringify(path)}\n`)]
        : [Buffer.from(`M 644 inline ${JSON.stringify(path)}\n`), ...encodeDataCommand(content)],
    ),
    Buffer.from('\nget-mark :1\ndone\n'),
  ]);
  return repository.git(['fast-import', '--quiet', '--force', '--done', '--date-format=now'], { input });
}

/**
 * Bundles `commits`, excluding ancestors of `baseCommit`. Writes the header itself: `git bundle create` accepts
 * only refs.
 */
export async function createBundle(
  repository: Repository,
  commits: readonly string[],
  baseCommit: string,
): Promise<Buffer> {
  const input = `${commits.join('\n')}\n^${baseCommit}\n`;
  const pack = await repository.gitBytes(['pack-objects', '--quiet', '--revs', '--thin', '--stdout'], { input });
  const refs = commits.map((commit, index) => `${commit} refs/heads/marathon-unpushed-${index + 1}\n`);
  return Buffer.concat([Buffer.from(`# v2 git bundle\n-${baseCommit}\n${refs.join('')}\n`), pack]);
}

export function parseBundle(content: Buffer): { prerequisites: string[]; pack: Buffer } {
  const end = content.indexOf('\n\n');
  const prerequisites = content.toString('latin1', 0, end).match(/(?<=^-)[0-9a-f]+/gm) ?? [];
  return { prerequisites, pack: content.subarray(end + 2) };
}
