const groupDigits = (digits: string): string => digits.replace(/\B(?=(\d{3})+(?!\d))/g, ',');

/** Formats `usd` with two decimals, for spend. */
export const formatDollars = (usd: number): string => `$${groupDigits(usd.toFixed(2))}`;

/** Formats `usd` without a trailing `.00`, for a limit. */
export const formatDollarLimit = (usd: number): string => formatDollars(usd).replace(/\.00$/, '');

export const HOUR_MS = 3_600_000;

export function formatDuration(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes}m`;
  return `${Math.floor(minutes / 60)}h${minutes % 60 === 0 ? '' : ` ${minutes % 60}m`}`;
}

export function formatCountdown(ms: number): string {
  const seconds = Math.max(0, Math.ceil(ms / 1000));
  const formatTwoDigits = (value: number): string => String(Math.floor(value) % 60).padStart(2, '0');
  return `${Math.floor(seconds / 3600)}:${formatTwoDigits(seconds / 60)}:${formatTwoDigits(seconds)}`;
}

export function formatTokenCount(count: number): string {
  if (count < 1000) return String(Math.round(count));
  const [value, unit] = count < 999_500 ? [count / 1e3, 'k'] : [count / 1e6, 'M'];
  return `${Number(value.toFixed(value < 100 ? 1 : 0))}${unit}`;
}

/** Rounds `value` down to one decimal, so that 84.96 is never displayed as the pass mark 85. */
export const formatScore = (value: number): string => String(Math.floor(value * 10 + 1e-6) / 10);

export const pluralize = (count: number, noun: string, plural = `${noun}s`): string =>
  `${groupDigits(String(count))} ${count === 1 ? noun : plural}`;

/** All `width` cells are filled only if `fraction` >= 1, and none only if `fraction` is not positive. */
export function formatProgressBar(fraction: number, width: number): string {
  let filled = 0;
  if (fraction >= 1) filled = width;
  else if (fraction > 0) filled = Math.min(width - 1, Math.ceil(fraction * width - 0.5) || 1);
  return '█'.repeat(filled) + '░'.repeat(width - filled);
}

export function formatSparkline(values: readonly number[]): string {
  const high = Math.max(...values);
  // The range spans at least 10 points, so that noise does not look like a trend.
  const low = Math.min(...values, high - 10);
  return values.map((value) => '▁▂▃▄▅▆▇█'[Math.round(((value - low) / (high - low)) * 7)]).join('');
}

const LOCAL_TIME_FORMAT = {
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  hourCycle: 'h23',
  timeZoneName: 'short',
} as const;

// biome-ignore lint/style/noRestrictedGlobals: `new Date(at)` reads no clock, and Intl would add 15 ms to startup.
const toDate = (at: number): Date => new Date(at);

export const formatUtcTime = (at: number): string =>
  toDate(at)
    .toUTCString()
    .replace(/^\w+, 0?(\d+) (\w+) \d+ (\d+:\d+).*/, '$2 $1, $3 UTC');

export const formatLocalTime = (at: number): string => toDate(at).toLocaleString('en-US', LOCAL_TIME_FORMAT);

export const formatIsoTime = (at: number): string =>
  toDate(at)
    .toISOString()
    .replace(/\.\d+Z$/, 'Z');
