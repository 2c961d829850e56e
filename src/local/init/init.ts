import { join } from 'node:path';
import wrapAnsi from 'wrap-ansi';
import { UsageError } from '../../errors.ts';
import { replaceFile } from '../../system/replace-file.ts';
import { readBytesIfExists } from '../../system/text-file.ts';
import type { CommandRequest } from '../commands/command-request.ts';
import { EXIT_CODES, printLines } from '../invocation.ts';
import { parseFlags } from '../raw-settings.ts';
import { isInteractive, promptConfirmation } from '../terminal/prompt.ts';
import { getScreen } from '../terminal/screen.ts';
import { type KeyInput, listAuthenticationSteps } from './authentication.ts';
import { listCiWorkflows } from './ci-jobs.ts';
import { selectToolchain } from './ci-toolchain.ts';
import { needsDocker } from './needs-docker.ts';
import { findRepositoryRoot } from './repository-root.ts';
import {
  DEFAULT_ACTION_REF,
  renderMainWorkflow,
  renderWakeWorkflow,
  WORKFLOWS_DIRECTORY,
  type WorkflowPlan,
} from './workflows.ts';

interface InitOptions {
  force?: boolean;
  action?: string;
  key: KeyInput;
}

const DOCKER_WARNING = `Warning: the tests seem to need Docker, which agents and checks cannot use.
Start the containers under "services" and name their ports in "network",
or leave those tests out of "check".`;

function listRemainingSteps({ action, key, check }: WorkflowPlan): string[] {
  return [
    ...(action === DEFAULT_ACTION_REF
      ? ["In both files, put the action's owner in place of OWNER (or run init with --action)."]
      : []),
    ...(check.length === 0 ? ['No test command was found. Add yours to marathon.yml as "check".'] : []),
    ...listAuthenticationSteps(key),
    'Under Settings > Actions > General, tick "Allow GitHub Actions to create and approve pull requests".',
    'Commit the two files to the default branch, and push.',
    'On an issue, comment: /marathon <task>',
  ];
}

function formatStep(step: string, index: number, columns: number): string {
  const marker = `  ${index + 1}. `;
  return marker + wrapAnsi(step, columns - marker.length).replaceAll('\n', `\n${' '.repeat(marker.length)}`);
}

export async function runInitCommand(
  { invocation, project, flags }: CommandRequest,
  options: InitOptions,
): Promise<number> {
  const { force, key, action = DEFAULT_ACTION_REF } = options;
  if (!/^[\w.-]+\/[\w./-]+@[\w./-]+$/.test(action)) {
    throw new UsageError(
      `--action cannot be "${action}". Write owner/repository@version, such as ${DEFAULT_ACTION_REF}.`,
    );
  }
  const root = findRepositoryRoot(project.path);
  if (!root) throw new UsageError(`${project.path} is not in a git repository. Run this in a clone of yours.`);
  const toolchain = selectToolchain(root);
  const { setup = toolchain.setup, check = toolchain.check } = parseFlags(flags);
  const plan = { ...toolchain, setup, check, action, key };
  const files = {
    'marathon.yml': renderMainWorkflow(plan),
    'marathon-wake.yml': renderWakeWorkflow(
      plan,
      listCiWorkflows(root).map(({ name, path }) => name ?? path),
    ),
  };

  let hasSkippedFile = false;
  for (const [name, text] of Object.entries(files)) {
    const relativePath = `${WORKFLOWS_DIRECTORY}/${name}`;
    const existingContent = readBytesIfExists(join(root, relativePath));
    if (existingContent && new TextDecoder().decode(existingContent).replaceAll('\r\n', '\n') === text) {
      printLines(invocation, `${relativePath} is up to date`);
    } else if (
      !existingContent ||
      force ||
      (isInteractive(invocation) && (await promptConfirmation(invocation, `Overwrite ${relativePath}?`)))
    ) {
      replaceFile(join(root, relativePath), text);
      printLines(invocation, `Wrote ${relativePath}`);
    } else {
      hasSkippedFile = true;
      printLines(invocation, `Kept your ${relativePath}; --force overwrites it`);
    }
  }
  const commandLines = hasSkippedFile
    ? []
    : (['setup', 'check'] as const).flatMap((name) => plan[name].map((command) => `  ${name}: ${command}`));
  printLines(
    invocation,
    ...commandLines,
    ...(hasSkippedFile ? [] : (plan.sources ?? []).map((source) => `  from: ${source}`)),
    ...(needsDocker(root, plan) ? ['', DOCKER_WARNING] : []),
    '',
    'Left to do:',
    ...listRemainingSteps(plan).map((step, index) => formatStep(step, index, getScreen(invocation).columns)),
  );
  return EXIT_CODES.ok;
}
