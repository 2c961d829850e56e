// Measures the peak resident memory of Marathon's process under load.
import { readdirSync, readFileSync } from 'node:fs';
import { buildRoot } from '../test/harness/build.ts';
import type { HarnessOptions } from '../test/harness/harness.ts';
import { callShell, callWriteFile, reportComplete, scriptLeg, scriptRoles } from '../test/harness/model/index.ts';
import { type BenchmarkOptions, TASK, waitForStatus, withHarness } from './environments.ts';
import { createBriefsScript } from './parallel-workers.ts';
import { printTable, roundTo } from './statistics.ts';

function readPeakMemoryMb() {
  const peaks = readdirSync('/proc').map((pid) => {
    try {
      const isMarathonProcess = readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(
        `${buildRoot.replace(/\/$/, '')}/dist/main/`,
      );
      return isMarathonProcess
        ? Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0)
        : 0;
    } catch {
      return 0;
    }
  });
  return Math.max(...peaks) / 1024;
}

export async function benchmarkMemory(options: BenchmarkOptions) {
  const printGigabyteCommand = 'yes 0123456789012345678901234567890123456789 | head -c 1000000000';
  const cases: Record<string, HarnessOptions> = {
    'one worker': { model: scriptRoles(), with: { check: 'true' } },
    'ten workers': { model: createBriefsScript(10, 1000), with: { mode: 'fast', check: 'true' } },
    'a leg and a check that each print 1 GB': {
      model: scriptLeg(
        callShell(`${printGigabyteCommand}; echo done > done.txt`),
        callWriteFile('other.txt', 'done\n'),
        reportComplete(),
      ),
      with: { gate: 'off', check: printGigabyteCommand.replace('yes', '{ yes').replace(' |', ' || true; } |') },
    },
  };
  const rows: Record<string, object> = {};
  for (const [name, harnessOptions] of Object.entries(cases)) {
    let peak = 0;
    const samplingTimer = setInterval(() => {
      peak = Math.max(peak, readPeakMemoryMb());
    }, 100);
    await withHarness(options, harnessOptions, (harness) => {
      harness.requestTask(`/marathon ${TASK}`);
      return waitForStatus(harness);
    }).finally(() => clearInterval(samplingTimer));
    rows[name] = { 'peak MB (goal 200)': roundTo(peak) };
  }
  printTable("Marathon's own memory", rows);
}
