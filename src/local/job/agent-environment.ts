import { readClaudeSettings } from '../../agents/claude/user-settings.ts';
import type { Environment } from '../../process/launcher.ts';
import { filterEnvironment } from '../../sandbox/environment.ts';
import { isSecretName } from '../../secrets/credentials.ts';

/**
 * Marathon's settings and API key, and the session variables of a conversation that started this run through the
 * skill. An agent that inherited the session variables would behave as a part of that conversation.
 */
const EXCLUDED_VARIABLE_PATTERN =
  /^(?:MARATHON_.*|CLAUDECODE|CLAUDE_(?:PID|PROJECT_DIR|ENV_FILE|EFFORT)|CLAUDE_CODE_(?:ENTRYPOINT|SSE_PORT|(?:SESSION|MESSAGING|CHILD|STARTER)_.*)|CODEX_(?:THREAD_ID|SANDBOX.*|CI))$/;

interface SplitEnvironment {
  /** The environment of checks, `setup` and agents' commands. */
  commandEnv: Environment;
  /** The variables that look like credentials. */
  withheldEnv: Environment;
  /** The names in `withheldEnv`, and those of the credentials in Claude Code's settings. */
  withheldNames: string[];
}

/** `passEnv` lists the variables that are passed although they look like credentials. */
export function splitEnvironment(env: Environment, passEnv: readonly string[] = []): SplitEnvironment {
  const passedNames = passEnv.flatMap((entry) => entry.toUpperCase().split(/\s+/));
  function listWithheldNames(variables: Environment): string[] {
    const filtered = filterEnvironment(variables, passEnv);
    // `filterEnvironment` drops a runner's variables, such as `STATE_*`, without examining them.
    const isUnexaminedSecret = (name: string): boolean =>
      !(name in filtered.env) && isSecretName(name) && !passedNames.includes(name.toUpperCase());
    return [...filtered.withheld, ...Object.keys(variables).filter(isUnexaminedSecret)];
  }
  const withheldNames = [...new Set([env, readClaudeSettings(env).env].flatMap(listWithheldNames))]
    .filter((name) => !EXCLUDED_VARIABLE_PATTERN.test(name))
    .sort();
  const selectVariables = (isWithheld: boolean): Environment =>
    Object.fromEntries(
      Object.entries(env).filter(
        ([name]) => !EXCLUDED_VARIABLE_PATTERN.test(name) && withheldNames.includes(name) === isWithheld,
      ),
    );
  // Git fails to start if a `GIT_CONFIG_VALUE_n` below `GIT_CONFIG_COUNT` is unset, so it is emptied instead.
  const isGitValue = (name: string): boolean => name.startsWith('GIT_CONFIG_VALUE_');
  const emptyGitValues = Object.fromEntries(withheldNames.filter(isGitValue).map((name) => [name, '']));
  return {
    commandEnv: { ...selectVariables(false), ...emptyGitValues },
    withheldEnv: { ...selectVariables(true), ...emptyGitValues },
    withheldNames: withheldNames.filter((name) => !isGitValue(name)),
  };
}
