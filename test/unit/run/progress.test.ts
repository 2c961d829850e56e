import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { countLegsWithoutProgress, parseFailureOutput } from '../../../src/run/progress.ts';
import { StateDriver } from './state-driver.ts';

const toRecord = (output: string, legCount: number) => {
  const { template, figures } = parseFailureOutput(output);
  return { fingerprint: template, figures, legCount };
};

/** Ends one leg and one failed check for each of `outputs`, and returns the number of legs at which the run stalls. */
function findStallLeg(outputs: string[]) {
  const run = new StateDriver({ gate: 'off', check: 'test' });
  for (const output of outputs) {
    const results = [{ command: 'test', exitCode: 1, ms: 1, ...toRecord(output, 0) }];
    const { head: commit } = run.endLeg('complete').state;
    run.endStep('checks', {
      type: 'checked',
      commit,
      results,
      measurements: [],
      diff: { files: 1, added: 1, removed: 0 },
    });
    if (run.state.stop?.cause === 'same-failure') return run.state.task.usage.legsUsed;
  }
  return undefined;
}

const repeat = (format: (leg: number) => string) => Array.from({ length: 12 }, (_, leg) => format(leg));
const formatCoverage = (percent: number) => `ERROR: Coverage for lines (${percent}%) does not meet threshold (95%)`;

describe('a run with a failing check', () => {
  test.each([
    ['coverage rises', repeat((leg) => formatCoverage(44.5 + 4 * leg))],
    ['coverage rises with dips', repeat((leg) => formatCoverage(44.5 + 3 * leg - 4 * (leg % 2)))],
    ['coverage rises every fourth leg', repeat((leg) => formatCoverage(44.5 + Math.floor(leg / 4)))],
    ['fewer tests fail', repeat((leg) => `${20 - leg} failed, ${leg} passed in 0.${leg}s`)],
    ['a large figure falls', repeat((leg) => `bundle is ${152_340 - 900 * leg} bytes`)],
    ['a size falls', repeat((leg) => `bundle is ${900 - leg}kB`)],
    ['failures fall after a regression', [10, 90, 80, 70, 60, 50, 40, 30, 20].map((count) => `${count} errors`)],
    ['a duration approaches its limit', repeat((leg) => `p95 is ${900 - 40 * leg} ms, limit 200 ms`)],
    ['a labelled duration approaches its limit', repeat((leg) => `time: ${20 - leg}.5s > 2s`)],
    ['each failure is new', repeat((leg) => `FAIL ${'abcdefghijkl'[leg]}`)],
  ])('continues while %s', (_, outputs) => {
    expect(findStallLeg(outputs)).toBeUndefined();
  });

  test.each([
    ['durations', (leg) => `not ok\n  duration_ms: ${leg}.5\nFinished in ${leg}.2 seconds, ${leg}ms`],
    ['the durations of a test named for a limit', (leg) => `not ok: enforces the limit (${leg}ms)`],
    ['times and ids', (leg) => `2027-01-10T06:${10 + leg}:00.1Z (node:${900 + leg}) pid=${leg} a${leg}f3c9 failed`],
    ['source positions', (leg) => `at run (src/a.ts:${leg}:3)\n> ${leg} | expect()\nFile "a.py", line ${leg}`],
    ['temporary paths and ports', (leg) => `/tmp/x${leg}/a failed on localhost:${4000 + leg}`],
    ['line order', (leg) => (leg % 2 ? 'a: 1 failed\nb: 2 failed' : 'b: 2 failed\na: 1 failed')],
  ])('stalls five legs after the first failure if only %s change', (_, format) => {
    expect(findStallLeg(repeat(format))).toBe(6);
  });

  test.each([
    ['two failures', repeat((leg) => (leg % 2 ? 'FAIL lexer' : 'FAIL parser'))],
    ['two figures', repeat((leg) => formatCoverage(leg % 2 ? 48.5 : 44.5))],
  ])('stalls when it alternates between %s', (_, outputs) => {
    expect(findStallLeg(outputs)).toBe(7);
  });

  test('stalls when a figure only fluctuates', () => {
    const heapSizes = [51.2, 53.9, 50.7, 52.4, 51.1, 53.3, 50.9, 52.8];
    expect(findStallLeg(heapSizes.map((size) => `FAIL lexer; heap ${size}`))).toBe(7);
  });
});

test('repeating an earlier output is never progress', () => {
  const outputArbitrary = fc.tuple(fc.constantFrom('a', 'b'), fc.nat(5), fc.nat(5)).map((parts) => parts.join(' '));
  fc.assert(
    fc.property(fc.array(outputArbitrary, { minLength: 1 }), fc.nat(), (outputs, index) => {
      const extended = [...outputs, outputs[index % outputs.length]];
      expect(countLegsWithoutProgress(extended.map(toRecord))).toBe(
        countLegsWithoutProgress(outputs.map(toRecord)) + 1,
      );
    }),
    { seed: 1 },
  );
});
