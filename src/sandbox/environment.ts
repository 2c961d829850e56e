import { delimiter, isAbsolute } from 'node:path';
import type { Environment } from '../process/launcher.ts';
import { isLoginVariable } from '../secrets/cloud-logins.ts';
import { findSecretsInText, isDistinctive, isLoopbackUrl, isSecretName } from '../secrets/credentials.ts';
import { isWithinDirectory, resolveRealPath } from '../system/paths.ts';

export interface FilteredEnvironment {
  env: Record<string, string>;
  /** Names of the workflow's variables that look like credentials. */
  withheld: string[];
  /** Values of the withheld variables, and the runner's tokens. */
  secrets: string[];
}

/** Action inputs and state, runner services and command files. Never passed, even if listed in `pass-env`. */
const RUNNER_VARIABLE =
  /^(?:INPUT_|STATE_|ACTIONS_|MARATHON_(?!WORKER$))|^GITHUB_(?:ENV|PATH|OUTPUT|STATE|STEP_SUMMARY|EVENT_PATH)$/;

function findSecretsInVariable(name: string, value: string): string[] {
  const isHarmless = /^(?:true|false|on|off|yes|no|\d{0,6})$/i.test(value) || isLoopbackUrl(value);
  if (isHarmless || /^(?:OLD)?PWD$|^GIT_CONFIG_KEY_\d+$/.test(name)) return [];
  // Other inputs are not secret: the task is free text, and `pass-env` holds only names.
  if (name.startsWith('INPUT_')) return /-(?:KEY|TOKEN)$/.test(name) ? [value] : [];
  const isHeader = /^authorization:/i.test(value) || /_HEADERS$/.test(name);
  return [...(isHeader || isSecretName(name) ? [value] : []), ...findSecretsInText(value)];
}

/** Returns the subset of the job's environment that agents, checks and `setup` receive. */
export function filterEnvironment(jobEnv: Environment, passEnv: readonly string[] = []): FilteredEnvironment {
  const allowedNames = new Set(passEnv.flatMap((entry) => entry.toUpperCase().split(/\s+/)));
  const variables = Object.entries(jobEnv).map(([name, value = '']) => ({
    name,
    value,
    secrets: findSecretsInVariable(name, value),
  }));
  // A secret value is withheld under every variable name that has it.
  const secretValues = variables.flatMap(({ secrets }) => secrets).filter(isDistinctive);
  const result: FilteredEnvironment = { env: {}, withheld: [], secrets: [...new Set(secretValues)] };
  for (const { name, value, secrets } of variables) {
    if (RUNNER_VARIABLE.test(name)) continue;
    const looksSecret = secrets.length > 0 || secretValues.includes(value) || (value !== '' && isLoginVariable(name));
    if (looksSecret && !allowedNames.has(name.toUpperCase())) result.withheld.push(name);
    else result.env[name] = value;
  }
  // Git fails to start if a `GIT_CONFIG_VALUE_n` below `GIT_CONFIG_COUNT` is unset.
  for (const name of result.withheld) if (/^GIT_CONFIG_VALUE_\d+$/.test(name)) result.env[name] = '';
  result.withheld.sort();
  return result;
}

/** Returns `path` without relative entries and entries in `workTree`, where an agent could add a fake `git`. */
export function getTrustedPath(path: string | undefined, workTree: string): string {
  const realWorkTree = resolveRealPath(workTree) ?? workTree;
  const isTrusted = (directory: string): boolean =>
    isAbsolute(directory) &&
    !isWithinDirectory(workTree, directory) &&
    !isWithinDirectory(realWorkTree, resolveRealPath(directory) ?? directory);
  return (path ?? '').split(delimiter).filter(isTrusted).join(delimiter);
}
