import { relative } from 'node:path';
import { readClaudeSettings } from '../../agents/claude/user-settings.ts';
import { UsageError } from '../../errors.ts';
import type { Environment } from '../../process/launcher.ts';
import { filterEnvironment, getTrustedPath } from '../../sandbox/environment.ts';
import { findLoginPaths } from '../../sandbox/login-paths.ts';
import { isWithinDirectory } from '../../system/paths.ts';
import { listTokenSources } from './detect-credentials.ts';
import type { SandboxRequest } from './isolation.ts';
import { createProbe } from './probe.ts';

interface HiddenLoginQuery {
  env: Environment;
  passEnv: string[] | undefined;
  workTree: string;
  home: string;
  /** Whether Marathon itself logs in to a cloud, and so runs any command that a login names. */
  usesCloudLogin: boolean;
}

/**
 * Lists the clouds' logins for the sandbox to hide. Throws `UsageError` for a login in `workTree` that git does not
 * ignore, since agents can read the run's snapshots. Without `usesCloudLogin`, a tracked file is an ordinary one.
 */
export async function listHiddenLogins(query: HiddenLoginQuery): Promise<string[]> {
  const { env, passEnv, workTree, home, usesCloudLogin } = query;
  const paths = [env, readClaudeSettings(env).env].flatMap((jobEnv) =>
    findLoginPaths({ jobEnv, env: filterEnvironment(jobEnv, passEnv).env, workTree, home, cwd: process.cwd() }),
  );
  const probe = createProbe({ ...env, PATH: getTrustedPath(env.PATH, workTree) });
  const runGit = async (...args: string[]): Promise<boolean> =>
    (await probe('git', ['-C', workTree, '-c', 'core.fsmonitor=false', ...args]))?.ok ?? false;
  const hiddenPaths: string[] = [];
  for (const path of new Set(paths)) {
    if (!isWithinDirectory(workTree, path) || (await runGit('check-ignore', '--', path))) hiddenPaths.push(path);
    else if (usesCloudLogin || !(await runGit('ls-files', '--error-unmatch', '--', path)))
      throw new UsageError(
        `${relative(workTree, path)} holds a cloud's login, which agents must not read. Move it out of ${workTree}, or, in a git repository, untrack it and add it to .gitignore.`,
      );
  }
  return hiddenPaths;
}

export const listRequestLogins = ({ env, plan, root, home }: SandboxRequest): Promise<string[]> =>
  listHiddenLogins({
    env,
    passEnv: plan.inputSettings.passEnv,
    workTree: root,
    home,
    usesCloudLogin: listTokenSources(plan.clis).length > 0,
  });
