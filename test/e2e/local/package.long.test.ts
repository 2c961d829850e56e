import { cpSync, existsSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect } from '@jest/globals';
import { findExecutable } from '../../../src/process/find-executable.ts';
import { buildRoot, projectRoot } from '../../harness/build.ts';
import { type CliHarness, cliTest } from '../../harness/cli-harness.ts';
import { callWriteFile, reportComplete, scriptLegs } from '../../harness/model/index.ts';

const node = process.execPath;
const npm = realpathSync(process.env.npm_execpath ?? findExecutable('npm', process.env) ?? 'npm');

type NpmRunner = (...args: string[]) => Promise<string>;

const PACKAGE_SOURCES: Record<string, (harness: CliHarness, directory: string, npm: NpmRunner) => Promise<string>> = {
  'a tarball': async ({ root }, directory, npm) =>
    join(root, await npm('pack', '--silent', '--pack-destination', root, directory)),
  async 'a git URL'({ git }, directory) {
    git('-C', directory, 'init', '-q');
    git('-C', directory, 'add', '-A');
    git('-C', directory, 'commit', '-q', '-m', 'Release');
    return `git+${pathToFileURL(directory)}`;
  },
};

for (const [name, createSpecifier] of Object.entries(PACKAGE_SOURCES)) {
  cliTest(
    `the CLI completes a run when installed from ${name}`,
    { model: scriptLegs([callWriteFile('a.txt', 'a'), reportComplete()]) },
    async (harness) => {
      const { root, run } = harness;
      const runNpm: NpmRunner = async (...args) => {
        const { exitCode, stdout, all } = await run(
          node,
          [npm, '--offline', '--no-update-notifier', '--no-audit', ...args],
          { cwd: root },
        );
        expect({ exitCode, all }).toMatchObject({ exitCode: 0 });
        return String(stdout);
      };
      // npm cannot clone from a path with a space in it.
      const source = mkdtempSync(join(tmpdir(), 'marathon-source-'));
      try {
        for (const entry of ['package.json', 'dist'])
          cpSync(join(buildRoot, entry), join(source, entry), { recursive: true });
        cpSync(join(projectRoot, 'docs'), join(source, 'docs'), { recursive: true });
        await runNpm('install', '--global', '--prefix', root, await createSpecifier(harness, source, runNpm));
      } finally {
        rmSync(source, { recursive: true });
      }

      const { exitCode, all } = await run('marathon', ['--gate', 'off', '--check', 'cat a.txt', 'Write a.txt']);
      expect({ exitCode, all }).toMatchObject({ exitCode: 0 });
      expect(harness.readSummary()).toMatchObject({ status: 'complete', legs: 1 });
      for (const command of ['install', 'doctor']) expect((await run('marathon', [command])).exitCode).toBe(0);
      expect((await run('marathon', ['doctor'])).stdout).toContain(`Node ${process.versions.node}`);
      for (const command of ['--help', 'doctor']) {
        const docsDirectory = String((await run('marathon', [command])).stdout).match(/^Docs: (.+)$/m)?.[1];
        expect(existsSync(`${docsDirectory}/settings.md`)).toBe(true);
      }
    },
  );
}
