import { getNodeValue, type JSONPath, type ParseError, parseTree, printParseErrorCode } from 'jsonc-parser';
import { HOOK_EVENTS } from '../../auto/hook-events.ts';
import { UsageError } from '../../errors.ts';
import { appendJsonEntry, findJsonNode, removeJsonEntry } from './json-edit.ts';

/** A hook in Claude Code's exec form: no shell starts, and no path needs quoting. */
interface HookCommand {
  readonly command: string;
  readonly args: readonly string[];
}

interface InstalledHook {
  readonly event: string;
  readonly path: JSONPath;
  readonly hook: HookCommand;
}

const CONTAINER_PATHS: readonly string[][] = [['hooks'], ...HOOK_EVENTS.map((event) => ['hooks', event])];
const HOOK_SCRIPT_PATTERN = /[\\/]marathon[\\/]hook\.mjs$/;

/** Throws a `UsageError` if `text` is not strict JSON, or if a hook container is duplicated or has the wrong type. */
export function assertEditable(text: string, file: string): void {
  const throwUsageError = (reason: string): never => {
    throw new UsageError(`${file} was left as it is: ${reason}. Fix it, then run this again.`);
  };
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { disallowComments: true });
  const [error] = errors;
  if (error) {
    const line = text.slice(0, error.offset).split('\n').length;
    const cause = printParseErrorCode(error.error).replace(/\B[A-Z]/g, ' $&');
    throwUsageError(`line ${line} is not valid JSON (${cause.toLowerCase()})`);
  }
  if (root?.type !== 'object') throwUsageError('it does not hold a JSON object');
  for (const path of CONTAINER_PATHS) {
    const node = findJsonNode(text, path);
    const expectedType = path.length === 1 ? 'object' : 'array';
    if (node && node.type !== expectedType) throwUsageError(`"${path.join('.')}" is not an ${expectedType}`);
    // With duplicate keys, Claude Code reads the last one and an edit would change the first.
    const sameKeyProperties = node?.parent?.parent?.children?.filter(
      (entry) => entry.children?.[0]?.value === path.at(-1),
    );
    if (sameKeyProperties && sameKeyProperties.length > 1) throwUsageError(`"${path.join('.')}" appears twice`);
  }
}

export function findInstalledHooks(text: string): InstalledHook[] {
  return HOOK_EVENTS.flatMap((event) =>
    (findJsonNode(text, ['hooks', event])?.children ?? []).flatMap((_, groupIndex) =>
      (findJsonNode(text, ['hooks', event, groupIndex, 'hooks'])?.children ?? [])
        .map((node, index) => ({ event, path: ['hooks', event, groupIndex, 'hooks', index], hook: getNodeValue(node) }))
        .filter(({ hook }) => HOOK_SCRIPT_PATTERN.test(String(hook?.args?.[0]))),
    ),
  );
}

/** Returns the paths of the objects and arrays that `addHooks` would create, which `removeHooks` may later delete. */
export const findMissingContainers = (text: string): string[] =>
  CONTAINER_PATHS.filter((path) => !findJsonNode(text, path)).map((path) => path.join('.'));

export function addHooks(text: string, hook: HookCommand): string {
  const installed = findInstalledHooks(text);
  const isCurrent = (event: string): boolean =>
    installed.some(
      (existing) =>
        existing.event === event && existing.hook.command === hook.command && existing.hook.args[0] === hook.args[0],
    );
  if (HOOK_EVENTS.every(isCurrent)) return text;

  let result = removeHooks(text, []);
  for (const path of CONTAINER_PATHS) {
    if (!findJsonNode(result, path))
      result = appendJsonEntry(result, path.slice(0, -1), path.length === 1 ? {} : [], path.at(-1));
  }
  const group = { hooks: [{ type: 'command', ...hook, timeout: 10 }] };
  return HOOK_EVENTS.reduce((edited, event) => appendJsonEntry(edited, ['hooks', event], group), result);
}

export function removeHooks(text: string, created: readonly string[]): string {
  const isEmpty = (edited: string, path: JSONPath): boolean => findJsonNode(edited, path)?.children?.length === 0;
  let result = text;
  for (const { path } of findInstalledHooks(text).reverse()) {
    result = removeJsonEntry(result, path);
    if (isEmpty(result, path.slice(0, -1))) result = removeJsonEntry(result, path.slice(0, -2));
  }
  for (const path of CONTAINER_PATHS.toReversed()) {
    if (created.includes(path.join('.')) && isEmpty(result, path)) result = removeJsonEntry(result, path);
  }
  return result;
}
