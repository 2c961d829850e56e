import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Job } from '../actions/job.ts';
import type { JobLog } from './log.ts';
import { killJobProcesses } from './processes.ts';

type Variables = Record<string, string>;

const COMMAND_FILES = ['OUTPUT', 'STATE', 'ENV', 'PATH', 'STEP_SUMMARY'];

/** Parses the `name=value` and `name<<END` entries of a command file. */
const parseCommandFile = (text: string): Variables =>
  Object.fromEntries(
    [...text.matchAll(/^([^=\n]+?)(?:=([^\n]*)|<<([^\n]+)\n(?:([\s\S]*?)\n)?\3$)/gm)].map(([, name, line, , lines]) => [
      name,
      line ?? lines ?? '',
    ]),
  );

/** The fresh directories and the processes of one job. */
export class JobEnvironment {
  directory: string;
  workspace: string;
  temp: string;
  home: string;
  /** Variables that earlier steps wrote to `GITHUB_ENV`. */
  exportedVariables: Variables = {};
  #paths: string[] = [];
  #currentProcess: ChildProcess | undefined;
  #processGroups: number[] = [];
  #job: Job;
  #log: JobLog;

  constructor(directory: string, job: Job, log: JobLog) {
    const repository = job.scope.github.event.repository.name;
    this.directory = directory;
    this.home = join(directory, 'runner');
    this.workspace = join(this.home, 'work', repository, repository);
    this.temp = join(this.home, 'work/_temp');
    this.#job = job;
    this.#log = log;
    rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
    const subdirectories = [
      this.workspace,
      join(this.temp, '_runner_file_commands'),
      join(this.temp, '_github_workflow'),
    ];
    for (const path of [...subdirectories, join(directory, 'tools'), join(directory, 'tmp')])
      mkdirSync(path, { recursive: true });
    writeFileSync(join(this.temp, '_github_workflow/event.json'), JSON.stringify(job.run.event.payload));
  }

  /** Runs one step's process, then applies what it wrote to the command files. */
  async run(executable: string, args: string[], variables: Variables, cwd = '.') {
    const getCommandFilePath = (name: string) =>
      join(this.temp, `_runner_file_commands/${name.toLowerCase()}_${this.#processGroups.length}`);
    const files = Object.fromEntries(COMMAND_FILES.map((name) => [`GITHUB_${name}`, getCommandFilePath(name)]));
    for (const file of Object.values(files)) writeFileSync(file, '');
    const env = { ...variables, ...files, PATH: [...this.#paths, variables.PATH].join(delimiter) };

    const child = spawn(executable, args, {
      cwd: join(this.workspace, cwd),
      env,
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    this.#currentProcess = child;
    if (child.pid) this.#processGroups.push(child.pid);
    for (const input of [child.stdout, child.stderr])
      createInterface({ input, crlfDelay: Number.POSITIVE_INFINITY }).on('line', (line) => this.#log.processLine(line));
    const closed = new Promise((resolve) => child.on('close', resolve));
    const [code, signal] = await once(child, 'exit');
    // A process left in the background can hold the output open; the runner waits five seconds for it.
    await Promise.race([closed, sleep(5000, undefined, { ref: false })]);
    this.#currentProcess = undefined;
    this.#log.endStep();

    const readCommandFile = (name: string) => readFileSync(files[`GITHUB_${name}`] as string, 'utf8');
    Object.assign(this.exportedVariables, parseCommandFile(readCommandFile('ENV')));
    this.#paths.unshift(...readCommandFile('PATH').split('\n').filter(Boolean).reverse());
    const summary = readCommandFile('STEP_SUMMARY');
    if (Buffer.byteLength(summary) > 1024 * 1024)
      this.#log.processLine('::error::$GITHUB_STEP_SUMMARY upload aborted, supports content up to a size of 1024k');
    else this.#job.summary += this.#log.mask(summary);
    if (code !== 0) this.#log.write(`##[error]Process completed with exit code ${code ?? signal}.`);
    return {
      ok: code === 0,
      outputs: parseCommandFile(readCommandFile('OUTPUT')),
      state: parseCommandFile(readCommandFile('STATE')),
    };
  }

  /** Signals only the step's own process and kills it after ten seconds, as GitHub's runner does. */
  interrupt() {
    const child = this.#currentProcess;
    child?.kill('SIGINT');
    setTimeout(() => child?.kill('SIGTERM'), 7500).unref();
    setTimeout(() => child?.kill('SIGKILL'), 10_000).unref();
  }

  sendSignal(name: NodeJS.Signals) {
    this.#currentProcess?.kill(name);
  }

  killProcesses() {
    killJobProcesses(this.directory, this.#processGroups);
  }
}
