import { execFileSync } from 'node:child_process';
import { globSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { listenOnLoopback } from '../../harness/fake-network.ts';

/** Starts PostgreSQL on a free loopback port, until the result is disposed. */
export async function startPostgres() {
  const [binDirectory = ''] = globSync('/usr/lib/postgresql/*/bin');
  const directory = mkdtempSync(join(tmpdir(), 'marathon-postgres-'));
  const portHolder = createServer();
  const port = await listenOnLoopback(portHolder);
  portHolder.close();
  const run = (name: string, ...args: string[]) =>
    execFileSync(join(binDirectory, name), ['-D', directory, ...args], { cwd: directory, stdio: 'ignore' });
  run('initdb', '--auth=trust', '--username=postgres', '--no-sync');
  run('pg_ctl', 'start', '-o', `-p ${port} -h 127.0.0.1 -k ${directory}`);
  return {
    url: `postgresql://postgres@localhost:${port}/postgres`,
    [Symbol.dispose]() {
      run('pg_ctl', 'stop', '--mode=immediate');
      rmSync(directory, { recursive: true });
    },
  };
}
