// Prompt sections on the verification checkout and on the merge with the base branch.

import { INSTALL_COMMAND_LABEL } from '../run/install-command.ts';
import type { CheckResult } from '../run/journal/schemas.ts';
import { getChecks, isGated } from '../run/selectors.ts';
import type { State } from '../run/state.ts';
import { buildFailedCheckSections, formatBullets, type PromptContext, wrapInTag } from './sections.ts';

export const KICKOFF_INSTALL_INSTRUCTIONS =
  'Checks and reviewers use a fresh clone with nothing installed. If they need dependencies, give installCommand, such as `npm ci`. It may change no tracked file. Marathon runs the checks again after it.';

export function buildInstallInstructions(state: State): string | false {
  const installStatus = state.installCommand ? `after \`${state.installCommand}\`` : 'with nothing installed';
  return (
    (isGated(state) || getChecks(state).length > 0) &&
    `Your work is verified in a fresh clone, ${installStatus}. If that lacks dependencies, put this line in the handoff: ${INSTALL_COMMAND_LABEL}: \`<command>\`. The command may change no tracked file.`
  );
}

export function buildInstallNotice({ installCommand, settings }: State): string | false {
  return (
    !!installCommand &&
    settings.setup.length === 0 &&
    `An agent chose this command to install dependencies here: \`${installCommand}\`. If it does more than that to make the work pass, that is a critical defect.`
  );
}

export function buildWorkerOnlySection(results: CheckResult[]): string | false | undefined {
  const paths = results.find(({ workerOnlyPaths }) => workerOnlyPaths)?.workerOnlyPaths;
  return wrapInTag(
    'only-on-your-side',
    paths &&
      `That failed in a fresh clone of the commit, with a fresh home directory. If it passes for you, it may need one of these, which the clone lacks. Commit a source file, changing .gitignore if need be, and declare a dependency in the project's manifest.\n${formatBullets(paths)}`,
  );
}

/** Describes the latest failure on the merge with the base branch, until the head changes. */
export async function buildBaseSections(context: PromptContext): Promise<Array<string | false | undefined>> {
  const { head, task, start } = context.state;
  const { confirmation } = task.verification;
  if (confirmation?.position.commit !== head || confirmation.position.conflict) return [];
  if (confirmation.outcome === 'merged')
    return ['The checks passed until Marathon merged the base branch, which has moved. Adapt the work to its changes.'];
  if (confirmation.outcome !== 'inconclusive') return [];
  return [
    `The checks pass here, but fail as below on the merge with origin/${start.github?.base}, which has moved and also fails by itself. If this work causes the failure, run \`git merge origin/${start.github?.base}\` and fix it. Otherwise change nothing, and say COMPLETE.`,
    ...(await buildFailedCheckSections(context, confirmation.failedChecks)),
  ];
}
