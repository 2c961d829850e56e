import type { Job } from '../actions/job.ts';

const WORKFLOW_COMMAND_PATTERN =
  /^(add-mask|debug|echo|endgroup|error|group|notice|save-state|set-output|stop-commands|warning|add-matcher|remove-matcher|set-env|add-path)$/;

const decodeCommandValue = (text: string) =>
  text.replaceAll('%0D', '\r').replaceAll('%0A', '\n').replaceAll('%25', '%');

/** Processes step output as GitHub's runner does: executes workflow commands and masks secrets. */
export class JobLog {
  #masks = new Set<string>();
  #resumeToken: string | undefined;
  #job: Job;
  #onLine: (line: string) => void;

  constructor(job: Job, onLine: (line: string) => void) {
    this.#job = job;
    this.#onLine = onLine;
  }

  addMask(secret: string) {
    for (const line of secret.split(/[\r\n]+/)) if (line.trim()) this.#masks.add(line.trim());
  }

  mask(text: string) {
    return [...this.#masks].reduce((masked, secret) => masked.replaceAll(secret, '***'), text);
  }

  /** Appends `line` to the log without parsing workflow commands. */
  write(line: string) {
    const masked = this.mask(line);
    this.#job.log += `${masked}\n`;
    this.#onLine(masked);
  }

  /** Processes one line of step output, executing it if it is a workflow command. */
  processLine(line: string) {
    const [, name = '', value = ''] =
      /^\s*::([^\s:]+)(?: .*?)?::(.*)$/s.exec(line) ?? /##\[([^\s\]]+)[^\]]*\](.*)$/s.exec(line) ?? [];
    const isCommand = this.#resumeToken === undefined && WORKFLOW_COMMAND_PATTERN.test(name);
    if (!isCommand || name !== 'add-mask') this.#job.rawLog += `${line}\n`;
    if (isCommand) this.#executeCommand(name, decodeCommandValue(value));
    else if (name === this.#resumeToken) this.#resumeToken = undefined;
    else this.write(line);
  }

  /** Resets `stop-commands`, which does not carry over to the next step. */
  endStep() {
    this.#resumeToken = undefined;
  }

  #executeCommand(name: string, value: string) {
    this.#job.commands.push({ name, value });
    if (name === 'add-mask') this.addMask(value);
    if (name === 'stop-commands') this.#resumeToken = value;
    if (/^(error|warning|notice)$/.test(name)) this.#job.annotations.push({ level: name, message: this.mask(value) });
    if (/^(error|warning|notice|group|endgroup)$/.test(name)) this.write(`##[${name}]${value}`);
  }
}
