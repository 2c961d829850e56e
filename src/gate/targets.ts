import type { Measurement, Target } from './charter.ts';

/** Evaluates `target` from its command's `result`. A numeric target ignores the exit code: `grep -c` exits 1 when it prints 0. */
export function evaluateTarget(target: Target, result: { exitCode: number | null; lastLine: string }): Measurement {
  if (!target.goal) return { target: target.number, met: result.exitCode === 0, value: null };
  const numberMatch = result.exitCode === null ? null : /^(-?\d+(?:\.\d+)?)%?$/.exec(result.lastLine.trim());
  const value = Number(numberMatch?.[1]);
  if (!Number.isFinite(value)) return { target: target.number, met: false, value: null };
  const met = target.goal.compare === 'at most' ? value <= target.goal.value : value >= target.goal.value;
  return { target: target.number, met, value };
}

/** The targets that were newly met, or whose number came closer to the goal. */
export function getImprovedTargets(targets: Target[], before: Measurement[], after: Measurement[]): Measurement[] {
  return after.filter((current) => {
    const previous = before.find(({ target }) => target === current.target);
    if (!previous || previous.met) return false;
    if (current.met) return true;
    if (current.value === null || previous.value === null) return false;
    const goal = targets.find(({ number }) => number === current.target)?.goal;
    return goal?.compare === 'at most' ? current.value < previous.value : current.value > previous.value;
  });
}

/** Returns an executable in `command` that `output` reports as not found. The exit code can hide it: `! rg old` then exits 0. */
export function findMissingExecutable(command: string, output: string): string | undefined {
  const tokens = command.split(/[\s;&|()!`]+/);
  const names = [...output.matchAll(/(?:^|: )([^\s:]+): (?:command )?not found$/gm)].map(([, name = '']) => name);
  return names.find((name) => tokens.includes(name));
}
