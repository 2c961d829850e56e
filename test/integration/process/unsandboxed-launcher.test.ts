import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from '@jest/globals';
import { killOrphanProcesses } from '../../../src/process/orphans.ts';
import { listProcesses, withDescendants } from '../../../src/process/process-table.ts';
import { isInProcessTree } from '../../../src/process/process-tree.ts';
import { runCommand } from '../../../src/process/run-command.ts';
import { createUnsandboxedLauncher } from '../../../src/process/unsandboxed-launcher.ts';
import { LIMITS } from '../../../src/run/limits.ts';
import { getInstalledExecutable, projectRoot } from '../../harness/build.ts';
import { COMMAND_LIMITS, createTempDirectory, waitForFileContent } from '../../harness/temp-directory.ts';

const env = { PATH: process.env.PATH, KEPT: 'kept', DROPPED: 'dropped' };
const launcher = createUnsandboxedLauncher({ env });
const runShell = (command: string, cwd = createTempDirectory(), options = {}) =>
  runCommand(launcher, { command, cwd }, { ...COMMAND_LIMITS, ...options });
const isAlive = async (pid: string | number) => (await listProcesses()).some((entry) => entry.pid === Number(pid));
/** Starts a process in its own session, writes its pid to the file `pid`, and exits, leaving it orphaned. */
const DAEMON_COMMAND = `node -e "const c = child_process.spawn('sleep', ['300'], { detached: true, stdio: 'ignore' }); c.unref(); fs.writeFileSync('pid', String(c.pid))"`;

test("returns a command's exit code, combined output and last stdout line", async () => {
  const result = await runShell('echo one; printf "\\033[31m42\\033[0m\\r\\n\\n"; echo complaint >&2; exit 3');
  expect(result).toMatchObject({ exitCode: 3, lastLine: '42' });
  expect(result.output).toContain('one\n42');
  expect(result.output).toContain('complaint');
});

test('lets a command write to /dev/stdout and /dev/stderr', async () => {
  const result = await runShell('echo complaint > /dev/stderr && echo answer > /dev/stdout');
  expect(result).toMatchObject({ exitCode: 0, lastLine: 'answer', output: expect.stringContaining('complaint') });
});

test('fails a pipeline whose first command fails', async () => {
  expect((await runShell('false | cat')).exitCode).toBe(1);
});

test("closes a command's stdin", async () => {
  expect((await runShell('cat')).exitCode).toBe(0);
});

test("applies a launch's environment overrides", async () => {
  const command = {
    command: 'echo $KEPT/$DROPPED/$ADDED',
    cwd: createTempDirectory(),
    env: { DROPPED: undefined, ADDED: 'added' },
  };
  expect((await runCommand(launcher, command, COMMAND_LIMITS)).lastLine).toBe('kept//added');
});

test('truncates the start of a large output', async () => {
  const { output, lastLine } = await runShell('head -c 100000000 /dev/zero | tr "\\0" x; printf "\\nthe énd\\n"');
  expect(output).toMatch(/^\[99988009 characters cut\]\nx+\nthe énd\n$/);
  expect(output.length).toBeLessThan(LIMITS.checkOutput + 50);
  expect(lastLine).toBe('the énd');
});

test.each([
  ['a missing executable', { file: 'no-such-program', cwd: '.' }, /ENOENT/],
  ['a missing working directory', { file: 'sh', cwd: '/no/such/folder' }, /ENOENT/],
  ['an invalid executable name', { file: 'a\0b', cwd: '.' }, /null bytes/],
])('exits 127 with the reason for %s', async (_, launch, reason) => {
  const { exited, stderr, stdin, terminate } = launcher.launch({ ...launch, args: [] });
  stdin.end('ignored');
  expect(await text(stderr)).toMatch(reason);
  expect(await exited).toBe(127);
  await terminate();
});

test.each([
  ['in its own session, with no parent', DAEMON_COMMAND],
  ['with an empty environment', 'env -i sleep 300 & echo $! > pid'],
])('kills a background process %s when its command exits', async (_, command) => {
  const cwd = createTempDirectory();
  expect((await runShell(command, cwd)).exitCode).toBe(0);
  expect(await isAlive(await waitForFileContent(join(cwd, 'pid')))).toBe(false);
});

test('kills a command after `timeoutMs`', async () => {
  expect((await runShell('sleep 300', createTempDirectory(), { timeoutMs: 50 })).exitCode).toBeNull();
});

test('kills a process tree that ignores SIGTERM on abort', async () => {
  const cwd = createTempDirectory();
  const controller = new AbortController();
  const running = runShell(`trap "" TERM; ${DAEMON_COMMAND}; sleep 300`, cwd, { signal: controller.signal });
  const pid = await waitForFileContent(join(cwd, 'pid'));
  controller.abort(new Error('Stopped'));
  await expect(running).rejects.toThrow('Stopped');
  expect(await isAlive(pid)).toBe(false);
});

test('lets a process handle SIGTERM before killing it', async () => {
  const cwd = createTempDirectory();
  const script = 'trap "echo done > cleaned; exit" TERM; echo yes > ready; sleep 300 & wait';
  const running = launcher.launch({ file: 'sh', args: ['-c', script], cwd });
  await waitForFileContent(join(cwd, 'ready'));
  await running.terminate();
  expect(readdirSync(cwd)).toContain('cleaned');
});

test('kills the orphans of a killed launcher but not an unrelated process with a reused pid', async () => {
  const cwd = createTempDirectory();
  const records = join(cwd, 'records');
  const script = `import { createUnsandboxedLauncher } from ${JSON.stringify(join(projectRoot, 'src/process/unsandboxed-launcher.ts'))};
    createUnsandboxedLauncher({ env: process.env, recordsDirectory: 'records' }).launch({ file: 'sh', args: ['-c', process.env.SCRIPT], cwd: '.' });`;
  const launcherProcess = spawn(getInstalledExecutable('node'), ['--input-type=module', '-e', script], {
    cwd,
    env: { ...env, SCRIPT: `${DAEMON_COMMAND}; sleep 300` },
  });
  const unrelatedProcess = spawn('sleep', ['300'], { detached: true });
  try {
    const pid = await waitForFileContent(join(cwd, 'pid'));
    launcherProcess.kill('SIGKILL');
    await once(launcherProcess, 'exit');
    const [record = ''] = readdirSync(records);
    renameSync(join(records, record), join(records, record.replace(/\.\d+\./, `.${unrelatedProcess.pid}.`)));
    expect(await isAlive(pid)).toBe(true);

    await killOrphanProcesses(records);
    expect(await isAlive(pid)).toBe(false);
    expect(await isAlive(unrelatedProcess.pid ?? 0)).toBe(true);
    expect(readdirSync(records)).toEqual([]);
  } finally {
    unrelatedProcess.kill();
  }
});

test('identifies a Windows process tree by start time when pids are reused', () => {
  const tree = { marker: 'M', pid: 8, from: 100, until: 200 };
  const processTable = [
    { pid: 12, parent: 8, startedAt: 150 },
    { pid: 16, parent: 12, startedAt: 900 },
    { pid: 20, parent: 12, startedAt: 50 },
    { pid: 8, parent: 4, startedAt: 300 },
    { pid: 24, parent: 8, startedAt: 310 },
  ].map((entry) => ({ ...entry, hasVariable: () => false }));
  expect(withDescendants(processTable, (entry) => isInProcessTree(tree, entry)).map(({ pid }) => pid)).toEqual([
    12, 16,
  ]);
});
