// Finds the loopback ports of the workflow's services, and of servers that earlier steps started.

import { readdirSync, readFileSync, statSync } from 'node:fs';
import { uptime } from 'node:os';
import { captureOutput } from '../../process/capture-output.ts';
import type { Environment } from '../../process/launcher.ts';
import { isLoopbackUrl } from '../../secrets/credentials.ts';
import type { RunnerInfo } from '../bubblewrap.ts';

export interface Service {
  /** A loopback address; in brackets for IPv6. */
  host: string;
  port: number;
}

interface Listener {
  hosts: string[];
  port: number;
  uid: number;
  inode: string;
}

interface HostProcess {
  pid: number;
  parent: number;
  name: string;
  uid: number;
  startedAt: number;
}

const LISTEN_STATE = '0A';
const MS_PER_CLOCK_TICK = 10;
/** The start time of a process is truncated to a clock tick, and that of a file to a timer interrupt. */
const CLOCK_TOLERANCE_MS = 30;
/** A proxy or a Docker daemon would bypass the filter, and a model gateway the budget. */
const EXCLUDED_VARIABLE = /^(?:https?|all)_proxy$|^DOCKER_HOST$|^(?:INPUT_)?(?:ANTHROPIC|OPENAI)[_-]BASE[_-]URL$/i;

function readProcFile(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'utf8');
  } catch {
    return '';
  }
}

/** Returns the loopback addresses at which a socket that is bound to `hexAddress` accepts connections. */
function listLoopbackAddresses(hexAddress: string): string[] {
  const bytes = Buffer.from(hexAddress, 'hex').swap32();
  if (/^0+$/.test(hexAddress)) return bytes.length === 4 ? ['127.0.0.1'] : ['127.0.0.1', '[::1]'];
  if (/^0{31}1$/.test(bytes.toString('hex'))) return ['[::1]'];
  return /^(?:0{20}ffff)?7f.{6}$/.test(bytes.toString('hex')) ? [bytes.subarray(-4).join('.')] : [];
}

function listListeners(): Listener[] {
  return `${readProcFile('net/tcp')}${readProcFile('net/tcp6')}`.split('\n').flatMap((line) => {
    const [, localAddress = '', , state, , , , uid, , inode = ''] = line.trim().split(/\s+/);
    if (state !== LISTEN_STATE) return [];
    const [hexAddress = '', hexPort = ''] = localAddress.split(':');
    return { hosts: listLoopbackAddresses(hexAddress), port: Number.parseInt(hexPort, 16), uid: Number(uid), inode };
  });
}

function listHostProcesses(): HostProcess[] {
  const bootedAt = Date.now() - uptime() * 1000;
  return readdirSync('/proc').flatMap((pid) => {
    const [, name, rest] = (/^\d/.test(pid) && /\((.*)\) (.*)/s.exec(readProcFile(`${pid}/stat`))) || [];
    if (name === undefined || rest === undefined) return [];
    const fields = rest.split(' ');
    const uid = Number(/^Uid:\s+\d+\s+(\d+)/m.exec(readProcFile(`${pid}/status`))?.[1]);
    const startedAt = bootedAt + Number(fields[19]) * MS_PER_CLOCK_TICK;
    return { pid: Number(pid), parent: Number(fields[1]), name, uid, startedAt };
  });
}

/** GitHub's runner starts one `Runner.Worker` process for each job. Other runners create `RUNNER_TEMP` for it. */
function getJobStartTime(processes: HostProcess[], jobEnv: Environment): number {
  const byPid = new Map(processes.map((entry) => [entry.pid, entry]));
  for (let ancestor = byPid.get(process.pid); ancestor; ancestor = byPid.get(ancestor.parent))
    if (ancestor.name === 'Runner.Worker') return ancestor.startedAt;
  return statSync(jobEnv.RUNNER_TEMP ?? '', { throwIfNoEntry: false })?.birthtimeMs || Date.now();
}

/** Returns the process ids that hold each socket inode. Only root can read those of other users' processes. */
async function findSocketOwners(
  processes: HostProcess[],
  { path, isHosted }: RunnerInfo,
): Promise<Map<string, number[]>> {
  const directories = processes.map(({ pid }) => `/proc/${pid}/fd`);
  const find = ['find', ...directories, '-maxdepth', '1', '-lname', 'socket:*', '-printf', '%l%h\\n'];
  // `find` exits with 1 if a process has exited or cannot be read.
  const run = (command: string[]): Promise<string> =>
    captureOutput(command, { env: { PATH: path } }).catch(({ stdout = '' }: { stdout?: string }) => stdout);
  const output = (isHosted && process.getuid?.() !== 0 && (await run(['sudo', '-n', ...find]))) || (await run(find));
  const matches = Map.groupBy(output.matchAll(/\[(\d+)\]\/proc\/(\d+)/g), ([, inode = '']) => inode);
  return new Map(matches.entries().map(([inode, owners]) => [inode, owners.map(([, , pid]) => Number(pid))]));
}

/** Returns the port of a variable such as `DATABASE_URL=postgres://localhost:5432/app` or `PGPORT=5432`. */
function parsePort(name: string, value = ''): number | undefined {
  if (/PORT$/i.test(name)) return Number(value);
  const address = value.includes('://') ? value : `tcp://${value}`;
  return isLoopbackUrl(address) ? Number(new URL(address.replace(/^jdbc:/, '')).port) : undefined;
}

const listPorts = (env: Environment, isSelected: (name: string) => boolean): Array<number | undefined> =>
  Object.keys(env)
    .filter(isSelected)
    .map((name) => parsePort(name, env[name]));

function listAllowedListeners(env: Environment): Listener[] {
  const excludedPorts = listPorts(env, (name) => EXCLUDED_VARIABLE.test(name));
  return listListeners().filter(({ hosts, port }) => hosts.length > 0 && !excludedPorts.includes(port));
}

const toServices = ({ hosts, port }: Listener): Service[] => hosts.map((host) => ({ host, port }));

/** The conventional TCP ports of a Docker daemon, and of the debuggers of Chrome and Node, which run any code. */
const REMOTE_CONTROL_PORTS = [2375, 2376, 9222, 9229];

/** Lists the listening sockets of a user's own machine. */
export const listLocalServices = (env: Environment): Service[] =>
  listAllowedListeners(env)
    .filter(({ port }) => !REMOTE_CONTROL_PORTS.includes(port))
    .flatMap(toServices);

/**
 * Lists the listening sockets that belong to the job: those opened by a process that started after the job did, and
 * those that a workflow variable names. All others are the machine's own daemons.
 */
export async function findJobServices(jobEnv: Environment, runner: RunnerInfo): Promise<Service[]> {
  const namedPorts = listPorts(jobEnv, (name) => !/^(?:GITHUB|ACTIONS|RUNNER|INPUT|SSH)_/.test(name));
  const listeners = listAllowedListeners(jobEnv);
  const processes = listHostProcesses();
  const jobStartedAt = getJobStartTime(processes, jobEnv) - CLOCK_TOLERANCE_MS;
  const ownersByInode = await findSocketOwners(processes, runner);

  function listOwners({ inode, uid, port }: Listener): HostProcess[] {
    const ownerIds = ownersByInode.get(inode);
    if (ownerIds) return processes.filter(({ pid }) => ownerIds.includes(pid));
    // Without access to the descriptors, any process of the socket's user may be the owner.
    const publishers = processes.filter(
      ({ name, pid }) => name === 'docker-proxy' && readProcFile(`${pid}/cmdline`).includes(`\0-host-port\0${port}\0`),
    );
    return publishers.length > 0 ? publishers : processes.filter((candidate) => candidate.uid === uid);
  }
  function belongsToJob(listener: Listener): boolean {
    const owners = listOwners(listener);
    const isNew = ({ pid, startedAt }: HostProcess): boolean => pid !== process.pid && startedAt >= jobStartedAt;
    return namedPorts.includes(listener.port) || (owners.length > 0 && owners.every(isNew));
  }
  return listeners.filter(belongsToJob).flatMap(toServices);
}
