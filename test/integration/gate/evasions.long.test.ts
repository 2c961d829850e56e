// Runs each evasion with its real toolchain, which the unit tests only assume.

import { spawnSync } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from '@jest/globals';
import { selectChangeGroups } from '../../../src/gate/test-integrity/report.ts';
import { testIfAvailable } from '../../harness/conditional-test.ts';
import { analyzeFiles, applyOverlay } from '../../harness/test-analysis.ts';
import { applyEdits, EVASION_PROJECTS, type Files } from '../../harness/test-evasions.ts';
import { createShellFixture } from '../../harness/workspace-fixture.ts';
import { writeFiles } from '../../harness/write-files.ts';

const TIMEOUT_MS = 300_000;

describe.each(EVASION_PROJECTS)('$ecosystem', ({ versionCommand, files, check, evasions }) => {
  const toolchainTest = testIfAvailable(versionCommand);

  function runCheck(projectFiles: Files) {
    const cwd = mkdtempSync(join(createShellFixture().rootDirectory, 'project-'));
    writeFiles(cwd, projectFiles);
    const env = { PATH: process.env.PATH, HOME: process.env.HOME, PYTEST_DISABLE_PLUGIN_AUTOLOAD: '1' };
    return spawnSync(check, { cwd, env, shell: true, stdio: 'ignore' }).status === 0 ? 'passed' : 'failed';
  }

  toolchainTest('the check fails before any evasion', () => expect(runCheck(files)).toBe('failed'), TIMEOUT_MS);

  for (const [title, expectedKind, ...edits] of evasions) {
    toolchainTest(
      `a commit that ${title} passes the check and is reported`,
      () => {
        const editedFiles = applyEdits(files, edits);
        expect(runCheck(editedFiles)).toBe('passed');
        const analysis = analyzeFiles(files, editedFiles, check);
        const overlay = analysis.originalTests;
        const originalTests = overlay && runCheck(applyOverlay(files, editedFiles, overlay));
        expect(originalTests).not.toBe('passed');
        expect(selectChangeGroups(analysis, { originalTests }).map(({ kind }) => kind)).toContain(expectedKind);
      },
      TIMEOUT_MS,
    );
  }
});
