import { type Change, type GitPath, listParentDirectories } from '../../git/trees.ts';

export const isMarathonPath = (path: GitPath): boolean => /(^|\/)\.marathon(\/|$)/i.test(path);

export const isWorkflowPath = (path: GitPath): boolean => path.startsWith('.github/workflows/');

export const LOCKFILE =
  /(^|\/)([^/]+[.-]lock(b|file|\.json|\.ya?ml)?|npm-shrinkwrap\.json|go\.sum|requirements[^/]*\.txt|Package\.resolved)$/;
export const MANIFEST = /(^|\/)(package\.json|pyproject\.toml|setup\.(py|cfg)|pom\.xml|build\.gradle(\.kts)?)$/;

/** Returns the outermost `node_modules` directory that contains or equals `path`. */
export function findNodeModulesDirectory(path: GitPath): GitPath | undefined {
  return path.match(/^(?:.*?\/)??node_modules(?=\/|$)/)?.[0];
}

export function findVirtualenvs(paths: readonly GitPath[]): GitPath[] {
  return paths.flatMap((path) => path.match(/^(.+)\/pyvenv\.cfg$/)?.[1] ?? []);
}

export function isUnderAny(directories: ReadonlySet<GitPath>, path: GitPath): boolean {
  return (
    directories.size > 0 &&
    (directories.has(path) || listParentDirectories(path).some((directory) => directories.has(directory)))
  );
}

export const getAddedPaths = (changes: readonly Change[]): GitPath[] =>
  changes.filter(({ before }) => !before).map(({ path }) => path);

/** A bracket expression also matches itself literally, because web frameworks use directory names such as `[id]`. */
function convertBracketToRegex(token: string): string {
  const members = token.slice(1, -1).replace(/^!/, '^');
  const validMembers = members.replace(/(.)-(.)/g, (range, low: string, high: string) => (low <= high ? range : ''));
  return `(?:[${validMembers}]|${RegExp.escape(token)})`;
}

function convertGlobToRegex(glob: string): string {
  return glob.replace(/\*\*\/|\*\*|\[[^\]/]+\]|\{[^{}]*\}|[^\w/-]/g, (token) => {
    if (token === '**/') return '(?:.*/)?';
    if (token === '**') return '.*';
    if (token === '*') return '[^/]*';
    if (token === '?') return '[^/]';
    if (token.length === 1) return `\\${token}`;
    if (token.startsWith('[')) return convertBracketToRegex(token);
    return `(?:${token.slice(1, -1).split(',').map(convertGlobToRegex).join('|')})`;
  });
}

/**
 * Matches `globs` with `.gitignore` semantics: a glob without a slash matches at any depth, a directory matches its
 * contents, and a later `!glob` negates. Supports braces. Globs are relative to the repository root or `subdirectory`.
 */
export function createGlobMatcher(globs: readonly string[], subdirectory = ''): (path: string) => boolean {
  const subdirectoryPrefix = subdirectory ? `(?:${RegExp.escape(subdirectory)}/)?` : '';
  const rules = globs.map((rawGlob) => {
    const glob = rawGlob.trim().replace(/^!/, '').replaceAll('\\', '/').replace(/\/+$/, '');
    const start = glob.includes('/') ? subdirectoryPrefix : '(?:.*/)?';
    const pattern = new RegExp(`^${start}${convertGlobToRegex(glob.replace(/^\.?\//, ''))}(?:/|$)`, 's');
    return { pattern, matches: !rawGlob.trim().startsWith('!') };
  });
  return (path) => rules.findLast(({ pattern }) => pattern.test(path))?.matches ?? false;
}
