import type { Repository } from './repository.ts';

const OBJECT_ID = /^[0-9a-f]{40}$/;

/** The latest call with each set of options. One commit asks for the same comparison several times. */
const latestCalls = new WeakMap<Repository, Map<string, { range: string; output: Promise<Buffer> }>>();

/** Runs `git diff-tree -r`, unless the previous call with these `options` compared the same two object ids. */
export function runDiffTree(
  repository: Repository,
  options: readonly string[],
  from: string,
  to: string,
): Promise<Buffer> {
  const calls = latestCalls.get(repository) ?? new Map<string, { range: string; output: Promise<Buffer> }>();
  latestCalls.set(repository, calls);
  const [key, range] = [options.join(' '), `${from} ${to}`];
  const latest = calls.get(key);
  if (latest?.range === range) return latest.output;
  const output = repository.gitBytes(['diff-tree', '-r', ...options, from, to]);
  if (OBJECT_ID.test(from) && OBJECT_ID.test(to)) calls.set(key, { range, output });
  // A later fetch may bring a missing object.
  output.catch(() => calls.delete(key));
  return output;
}
