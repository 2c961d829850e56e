export const BOARD_KEY = 'board';
export const DESCRIPTION_KEY = 'description';

const MARKER_PATTERN = /^\s*<!-- marathon run=([\w%.~!*'()-]+) key=([\w%.~!*'()-]+) -->/;

/** Formats the HTML comment on the first line of a body, which identifies the body as Marathon's. */
export const formatMarker = (run: string, key: string): string =>
  `<!-- marathon run=${encodeURIComponent(run)} key=${encodeURIComponent(key)} -->`;

/** Matches only at the start of `body`, so a quoted marker is ignored. Markers can be forged: also check the author. */
export function parseMarker(body: string): { run: string; key: string } | undefined {
  const [, run, key] = MARKER_PATTERN.exec(body) ?? [];
  if (!run || !key) return undefined;
  try {
    return { run: decodeURIComponent(run), key: decodeURIComponent(key) };
  } catch {
    return undefined;
  }
}
