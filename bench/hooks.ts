// Measures each auto mode hook's overhead over an empty Node script. Usage: node bench/hooks.ts [rounds]

import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildRoot } from '../test/harness/build.ts';
import { computeMedian } from './statistics.ts';

const GOAL_MS = 15;
const rounds = Number(process.argv[2] ?? 40);
const node = process.execPath;
const home = mkdtempSync(join(tmpdir(), 'marathon-hooks-'));
const env = { HOME: home, USERPROFILE: home };
const buildHandoff = (lineCount: number) =>
  `## Task\nPort the parser.\n\n## Progress\n${'- One more module is ported and tested.\n'.repeat(lineCount)}`;

spawnSync(node, [join(buildRoot, 'dist/cli/index.js'), 'install'], { env });
writeFileSync(join(home, 'empty.js'), '');

function createHookCase(name: string, input: object, handoffText?: string) {
  const cwd = mkdtempSync(join(home, 'project-'));
  if (handoffText) {
    mkdirSync(join(cwd, '.marathon'));
    writeFileSync(join(cwd, '.marathon/handoff.md'), handoffText);
  }
  const event = { hook_event_name: name.split(',')[0], session_id: 'one', cwd, ...input };
  return { name, script: join(home, '.claude/marathon/hook.mjs'), input: JSON.stringify(event), times: [] as number[] };
}

const cases = [
  { name: 'bare Node', script: join(home, 'empty.js'), input: '', times: [] as number[] },
  createHookCase('SessionStart, no handoff', { source: 'startup' }),
  createHookCase('SessionStart, 4 KB handoff', { source: 'startup' }, buildHandoff(100)),
  createHookCase('Stop, no handoff', {}),
  createHookCase('Stop, 40 KB handoff', {}, buildHandoff(1000)),
  createHookCase('PreCompact', {}),
  createHookCase('PostCompact, 40 KB summary', { compact_summary: buildHandoff(1000) }),
];

// The cases are interleaved, so that a load spike affects all of them equally.
for (let round = 0; round < rounds; round++) {
  for (const { name, script, input, times } of cases) {
    const start = performance.now();
    const { status, stdout } = spawnSync(node, [script], { env, input });
    times.push(performance.now() - start);
    if (status !== 0 || stdout.includes('systemMessage')) throw new Error(`${name} failed: ${stdout}`);
  }
}
rmSync(home, { recursive: true });

const baselineMs = computeMedian(cases[0]?.times ?? []);
console.log(`Medians of ${rounds} starts; the goal is at most ${GOAL_MS} ms over bare Node.`);
for (const { name, times } of cases) {
  console.log(
    `${name.padEnd(28)}${computeMedian(times).toFixed(1).padStart(7)} ms${(computeMedian(times) - baselineMs).toFixed(1).padStart(7)} ms more`,
  );
}
