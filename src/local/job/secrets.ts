import { readClaudeSettings } from '../../agents/claude/user-settings.ts';
import type { Environment } from '../../process/launcher.ts';
import { filterEnvironment } from '../../sandbox/environment.ts';
import { readFileSecrets, resolveLoginVariables } from '../../sandbox/login-paths.ts';
import { createRedactor } from '../../secrets/redact.ts';
import { type DetectedCli, listTokenSources } from './detect-credentials.ts';

/** Creates a redactor for the credentials in `env`, in Claude Code's settings and in the login files that they name. */
export function createEnvironmentRedactor(env: Environment): (text: string) => string {
  return createRedactor(
    [env, readClaudeSettings(env).env].flatMap((variables) => [
      ...filterEnvironment(variables).secrets,
      ...readFileSecrets([...resolveLoginVariables(variables, process.cwd()).values()]),
    ]),
  );
}

/** Also redacts each token that the accounts of `clis` have been issued by the time of the call. */
export function createJobRedactor(env: Environment, clis: readonly DetectedCli[]): (text: string) => string {
  const redactEnvironment = createEnvironmentRedactor(env);
  const tokenSources = listTokenSources(clis);
  return (text) => redactEnvironment(tokenSources.reduce((result, source) => source.redact(result), text));
}
