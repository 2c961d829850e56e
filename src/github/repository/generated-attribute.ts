// Reads `linguist-generated` through the API, because a job that only announces a stop has no checkout.
import { listParentDirectories } from '../../git/trees.ts';
import { createGlobMatcher } from '../../workspace/filter/paths.ts';
import type { Job } from '../actions/job.ts';
import { getDataOrUndefined } from '../api/errors.ts';

/** Each directory costs a request. */
const MAX_DIRECTORIES = 10;
const ATTRIBUTE_LINE = /^\s*("[^"]+"|[^\s#]\S*)\s(?:.*\s)?([-!]?)linguist-generated(=false)?(?:=true)?(?:\s|$)/;

interface AttributeRule {
  matches(path: string): boolean;
  value: boolean | undefined;
}

/** Parses the `.gitattributes` file of `directory`, which is empty or ends in a slash. */
function parseRules(directory: string, text: string): AttributeRule[] {
  return text.split('\n').flatMap((line) => {
    const [, pattern, prefix, falseSuffix] = ATTRIBUTE_LINE.exec(line) ?? [];
    if (!pattern) return [];
    const matchesPattern = createGlobMatcher([pattern.replaceAll('"', '')]);
    return {
      matches: (path) => path.startsWith(directory) && matchesPattern(path.slice(directory.length)),
      value: prefix === '!' ? undefined : !prefix && !falseSuffix,
    };
  });
}

/** Lists the directories that contain `paths`, outermost first, so that an inner file's rules take precedence. */
function listDirectories(paths: readonly string[]): string[] {
  const directories = paths.flatMap((path) => ['', ...listParentDirectories(path).map((parent) => `${parent}/`)]);
  return [...new Set(directories)].sort((a, b) => a.split('/').length - b.split('/').length);
}

/** Returns a function that gives the attribute's value at `ref` for each of `paths`; `undefined` if it is unspecified. */
export async function readGeneratedAttribute(
  { client, context }: Job,
  ref: string,
  paths: readonly string[],
): Promise<(path: string) => boolean | undefined> {
  async function readRules(directory: string): Promise<AttributeRule[]> {
    const file = { ...context.repo, path: `${directory}.gitattributes`, ref, mediaType: { format: 'raw' } };
    return parseRules(directory, String((await getDataOrUndefined(client.api.rest.repos.getContent(file), 404)) ?? ''));
  }
  const rules = (await Promise.all(listDirectories(paths).slice(0, MAX_DIRECTORIES).map(readRules))).flat();
  return (path) => rules.findLast(({ matches }) => matches(path))?.value;
}
