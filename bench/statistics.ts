export const computeMedian = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;

export const roundTo = (value: number, digits = 0) => Number(value.toFixed(digits));

export const getTimestamp = () => performance.timeOrigin + performance.now();

export function printTable(title: string, rows: object) {
  console.log(`\n${title}`);
  console.table(rows);
}
