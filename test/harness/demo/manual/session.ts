// One run of the action on a local repository, with the model and the maintainer played through files.
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Harness, readExampleWorkflow, startHarness } from '../../harness.ts';
import { runGitSync } from '../../server/repository.ts';
import type { Inputs } from '../../workflows.ts';
import { PROJECT_FILES } from '../project.ts';
import { createFileModel, POLL_INTERVAL_MS } from './file-model.ts';
import { formatThread, postPendingFiles } from './maintainer-files.ts';

export interface ManualSessionOptions {
  /** A git repository, whose HEAD becomes the default branch. Defaults to the demo's project. */
  repository: string | undefined;
  task: string;
  inputs: Inputs;
  /** Added to the runner's environment. */
  env: Record<string, string>;
  /** The directory for the session's files. It must be empty or missing. */
  directory: string;
  print(line: string): void;
}

const WORKFLOWS_DIRECTORY = '.github/workflows';

/** Replaces the default branch with the HEAD of `repository`, and its workflows with Marathon's. */
function importRepository(harness: Harness, repository: string) {
  const isShallow = runGitSync(repository, 'rev-parse', '--is-shallow-repository').trim() === 'true';
  harness.maintainer.rewriteBranch('main', ({ git, directory }) => {
    const workflowCommit = git('rev-parse', 'HEAD');
    git('fetch', '-q', ...(isShallow ? ['--depth=1'] : []), repository, 'HEAD');
    // A shallow history cannot be pushed, so only its files are imported.
    if (isShallow) git('read-tree', '-u', '--reset', 'FETCH_HEAD');
    else git('reset', '-q', '--hard', 'FETCH_HEAD');
    rmSync(join(directory, WORKFLOWS_DIRECTORY), { recursive: true, force: true });
    git('checkout', workflowCommit, '--', WORKFLOWS_DIRECTORY);
    git('commit', '-qam', 'Install Marathon');
  });
}

/** Clones the fake GitHub's repository into `directory`, with the maintainer's token for pushes. */
function createMaintainerClone(harness: Harness, directory: string) {
  const { apiUrl, fullName } = harness.github;
  const credentials = `x-access-token:${harness.issueToken('maintainer')}`;
  // The server runs in this process, so a synchronous clone must read its directory instead.
  runGitSync(harness.directory, 'clone', '-q', harness.repository.path, directory);
  runGitSync(directory, 'remote', 'set-url', 'origin', `${apiUrl.replace('//', `//${credentials}@`)}/${fullName}`);
  runGitSync(directory, 'config', 'user.name', 'maintainer');
  runGitSync(directory, 'config', 'user.email', 'maintainer@example.com');
}

/** Starts the run. It continues, and accepts follow-ups, until `close` is called. */
export async function startManualSession({ repository, task, inputs, env, directory, print }: ManualSessionOptions) {
  if (existsSync(directory) && readdirSync(directory).length > 0)
    throw new Error(`--directory must be empty or missing, and ${directory} has files.`);
  for (const name of ['model', 'post']) mkdirSync(join(directory, name), { recursive: true });
  const closeController = new AbortController();
  const harness = await startHarness({
    files: repository ? {} : PROJECT_FILES,
    model: createFileModel(join(directory, 'model'), print, closeController.signal),
    workflows: { 'marathon-wake.yml': readExampleWorkflow('marathon-wake.yml') },
    with: { 'idle-minutes': 300, ...inputs },
    // The harness sets npm_config_offline, but the setup of a real repository downloads its dependencies.
    env: { npm_config_offline: String(repository === undefined), ...env },
  });
  try {
    if (repository) importRepository(harness, repository);
    createMaintainerClone(harness, join(directory, 'clone'));
  } catch (error) {
    await harness.close();
    throw error;
  }
  harness.requestTask(`/marathon ${task}`, { title: task.split('\n', 1)[0] });

  const writtenTexts = new Map<string, string>();
  function writeIfChanged(name: string, text: string) {
    if (writtenTexts.get(name) !== text) writeFileSync(join(directory, name), text);
    writtenTexts.set(name, text);
  }
  let wasIdle = false;
  let scannedBaseTip = harness.github.getBranchHead('main');
  const pollTimer = setInterval(() => {
    postPendingFiles(harness, join(directory, 'post'), print);
    writeIfChanged('thread.md', formatThread(harness));
    writeIfChanged('description.md', harness.getPullRequest()?.body ?? '');
    writeIfChanged('jobs.log', harness.jobs.map(({ id, log }) => `── job ${id}\n${log}`).join('\n'));
    // The wake workflow's schedule fires once after each push to the base, so that auto-fix finds a conflict.
    const baseTip = harness.github.getBranchHead('main');
    if (harness.github.actions.isIdle && baseTip !== scannedBaseTip) {
      scannedBaseTip = baseTip;
      harness.github.actions.triggerSchedules();
    }
    const { isIdle } = harness.github.actions;
    if (isIdle && !wasIdle) print(`No job is running. Status: ${harness.outputs.status || 'none; see jobs.log'}.`);
    wasIdle = isIdle;
  }, 2 * POLL_INTERVAL_MS);

  return {
    harness,
    async close() {
      clearInterval(pollTimer);
      closeController.abort();
      await harness.close();
    },
  };
}
