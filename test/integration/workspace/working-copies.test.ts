import { existsSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import {
  COMMAND_LIMITS,
  COMMIT_OPTIONS,
  createInPlaceFixture,
  createManagedFixture,
  readOptionalFile,
} from '../../harness/workspace-fixture.ts';

const MONOREPO_FILES = {
  '.gitignore': 'node_modules\n.env\n',
  'package.json': '{"private":true,"workspaces":["packages/*"]}',
  'packages/lib/package.json': '{"name":"lib","version":"1.0.0"}',
  'packages/lib/index.js': 'module.exports = "main";',
};

test('isolates a working copy, including its workspace symlinks, from the main directory', async () => {
  const { startJob, startCommit, runShell } = await createManagedFixture(MONOREPO_FILES);
  const { workspace, directory, runAsAgent, path } = await startJob();
  const setup = [
    'npm install --offline --no-package-lock --no-audit --no-fund',
    'mkdir node_modules/dep; echo good > node_modules/dep/file; ln -s "$PWD/packages/lib" node_modules/absolute; echo A=1 > .env',
  ];
  expect(await directory.runSetup(setup, COMMAND_LIMITS)).toBeUndefined();
  await directory.writeFile('handoff.md', 'Private');
  runAsAgent('echo draft > draft.txt');

  const copyPath = await workspace.withTemporaryCopy(startCommit, async (copy) => {
    expect(await copy.runSetup(setup, COMMAND_LIMITS)).toBeUndefined();
    expect(runShell(copy.path, 'ls -A .marathon; cat .env; ls; git log --format=%s; git status -s')).toBe(
      '.gitignore\nA=1\nnode_modules\npackage.json\npackages\nStart',
    );
    runShell(copy.path, `echo 'module.exports = "copy";' > packages/lib/index.js; echo bad >> node_modules/dep/file`);
    expect((await copy.run(`node -p 'require("lib") + require("absolute")'`, COMMAND_LIMITS)).lastLine).toBe(
      'copycopy',
    );
    return copy.path;
  });

  expect(existsSync(copyPath)).toBe(false);
  expect(runAsAgent(`node -p 'require("lib")'`)).toBe('main');
  expect(readOptionalFile(path, 'node_modules/dep/file')).toBe('good\n');
});

const SITE_PACKAGES_COMMAND = `python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))'`;

test.each([
  ['in the project', '.venv'],
  ['outside the project', '../venv'],
])('resolves an editable Python install in a virtualenv %s to the working copy', async (_, venv) => {
  const fixture = createInPlaceFixture({ 'pyproject.toml': '', 'src/app.py': 'WHERE = "main"' });
  const binDirectory = fixture.runAsUser(`python3 -m venv --without-pip ${venv}; cd ${venv}/bin; pwd`);
  fixture.environment.PATH = `${binDirectory}:${fixture.environment.PATH}`;
  fixture.runAsUser(`echo "$PWD/src" > "$(${SITE_PACKAGES_COMMAND})/__editable__.app.pth"
    printf '#!/bin/sh\\nexec "${binDirectory}/python3" -c "import app; print(app.WHERE)"' > "${binDirectory}/app"; chmod +x "${binDirectory}/app"`);
  const { workspace, directory, startCommit, listFiles } = await fixture.startRun();

  const worker = await workspace.enter('worker-1', { commit: startCommit });
  fixture.runShell(worker.path, `echo 'WHERE = "the copy"' > src/app.py`);

  expect((await worker.run('app', COMMAND_LIMITS)).lastLine).toBe('the copy');
  expect((await directory.run('app', COMMAND_LIMITS)).lastLine).toBe('main');
  expect(await listFiles((await worker.commit(COMMIT_OPTIONS)).position.commit)).toEqual([
    'pyproject.toml',
    'src/app.py',
  ]);
  await workspace.close();
  expect(existsSync(worker.path)).toBe(false);
});

test('merges commits made concurrently in separate working copies', async () => {
  const { startJob, startCommit, runShell, listSubjects } = await createManagedFixture();
  const { workspace } = await startJob();
  const tips = await Promise.all(
    [1, 2, 3].map(async (workerNumber) => {
      const worker = await workspace.enter(`worker-${workerNumber}`, { commit: startCommit });
      runShell(
        worker.path,
        `echo ${workerNumber} > ${workerNumber}.txt; git add .; git commit -qm 'Part ${workerNumber}'`,
      );
      return (await worker.commit(COMMIT_OPTIONS)).position.commit;
    }),
  );
  let head = startCommit;
  for (const to of tips) head = (await workspace.replay({ from: startCommit, to }, head)).commit;
  expect(await listSubjects(startCommit, head)).toEqual(['Part 1', 'Part 2', 'Part 3']);
});

test('does not follow a symlink that replaced a directory when creating a working copy', async () => {
  const { startJob, startCommit, runShell, rootDirectory } = await createManagedFixture();
  const { workspace, directory, runAsAgent } = await startJob();
  runAsAgent('mkdir -p tools/env; touch tools/env/pyvenv.cfg');
  await directory.commit(COMMIT_OPTIONS);
  runShell(rootDirectory, 'mkdir -p outside/env; echo private > outside/env/key');
  runAsAgent(`rm -r tools; ln -s "${rootDirectory}/outside" tools`);
  await workspace.withTemporaryCopy(startCommit, async (copy) => {
    expect(readOptionalFile(copy.path, 'a.txt')).toBe('one\n');
    expect(readOptionalFile(copy.path, 'tools/env/key')).toBeUndefined();
  });
});
