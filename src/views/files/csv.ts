import { stringify } from 'csv-stringify/sync';
import type { Leg, State } from '../../run/state.ts';
import { toSingleLine } from '../../text/sanitize.ts';
import { sumAgentUsage } from '../sections/usage.ts';

type Cell = string | number | undefined;

/** Collapses each string to one trimmed line, so that leading whitespace cannot bypass formula escaping. */
function formatCsv(columns: string[], rows: Cell[][]): string {
  const sanitizedRows = rows.map((row) => row.map((cell) => (typeof cell === 'string' ? toSingleLine(cell) : cell)));
  return stringify([columns, ...sanitizedRows], { escape_formulas: true, quoted_match: /;/ });
}

const roundCell = (value: number | undefined, digits: number): Cell => value && Number(value.toFixed(digits));

/** One row per charter key per round. `merged` and `total` are empty until the round has a verdict. */
export function renderScoresCsv({ task }: State): string {
  const reviewerIndexes = [0, 1];
  const rows = task.gate.rounds.flatMap(({ number, commit, reviews, verdict }) =>
    (task.gate.charter?.keys ?? []).map(({ name, weight }) => [
      ...[number, commit, name, weight],
      ...reviewerIndexes.flatMap((reviewerIndex) => {
        const keyScore = reviews[reviewerIndex]?.scores.find(({ key }) => key === name);
        return [reviews[reviewerIndex]?.model, keyScore?.score, keyScore && String(keyScore.carried)];
      }),
      verdict?.keys.find(({ key }) => key === name)?.score,
      roundCell(verdict?.total, 2),
    ]),
  );
  const reviewerColumns = reviewerIndexes.flatMap((reviewerIndex) => [
    `reviewer_${reviewerIndex + 1}`,
    `score_${reviewerIndex + 1}`,
    `carried_${reviewerIndex + 1}`,
  ]);
  return formatCsv(['round', 'commit', 'key', 'weight', ...reviewerColumns, 'merged', 'total'], rows);
}

/** One row per worker, aggregating its legs for one brief. */
export function renderWorkersCsv(state: State): string {
  const workers = new Map<string, [Leg, ...Leg[]]>();
  for (const leg of state.legs) {
    const key = `${leg.task} ${leg.brief} ${leg.worker}`;
    const workerLegs = workers.get(key);
    if (workerLegs) workerLegs.push(leg);
    else workers.set(key, [leg]);
  }
  const rows = [...workers.values()].map((legs) => {
    const [{ task, brief, worker }] = legs;
    const usage = sumAgentUsage(
      state,
      legs.map(({ agent }) => agent),
    );
    const sumOverLegs = (getValue: (leg: Leg) => number): number =>
      legs.reduce((total, leg) => total + getValue(leg), 0);
    return [
      ...[task, brief, worker, [...new Set(legs.map(({ model }) => model))].join(' ')],
      ...[
        legs.length,
        sumOverLegs(({ turns }) => turns),
        Math.round(sumOverLegs((leg) => (leg.endedAt ?? state.updatedAt) - leg.startedAt) / 1000),
      ],
      ...[
        usage.input,
        usage.output,
        usage.cacheRead,
        usage.cacheWrite,
        roundCell(usage.usd, 6),
        String(usage.estimated),
      ],
      legs.at(-1)?.ending ?? 'running',
    ];
  });
  const tokenColumns = ['input_tokens', 'output_tokens', 'cache_read_tokens', 'cache_write_tokens'];
  return formatCsv(
    [
      'task',
      'brief',
      'worker',
      'models',
      'legs',
      'turns',
      'seconds',
      ...tokenColumns,
      'cost_usd',
      'estimated',
      'ending',
    ],
    rows,
  );
}
