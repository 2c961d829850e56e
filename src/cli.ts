#!/usr/bin/env node
import { realpathSync } from 'node:fs';

const { env, stdin, stdout, stderr } = process;
const [, script = '', ...args] = process.argv;
// npm only warns about `engines`, and an older Node version would otherwise fail in the middle of a run.
if (!('escape' in RegExp)) {
  stderr.write(`marathon: this is Node ${process.versions.node}. Install Node 26 or later, and run it again.\n`);
  process.exit(1);
}
const { runCommandLine } = await import('./local/command-line.ts');
process.exitCode = await runCommandLine(
  { env, cwd: process.cwd(), scriptPath: realpathSync(script), stdin, stdout, stderr },
  args,
);
