import type { Screen } from '../../views/terminal.ts';
import type { Invocation } from '../invocation.ts';

/** The width of the terminal that shows a detached process's first output. */
export const DETACHED_COLUMNS_VARIABLE = 'MARATHON_DETACHED_COLUMNS';

/** Not cached, because the window can be resized. A pipe has unlimited columns and no color. */
export function getScreen({ stdout, env }: Invocation): Screen {
  if (!stdout.isTTY)
    return { columns: Number(env[DETACHED_COLUMNS_VARIABLE]) || Number.POSITIVE_INFINITY, color: false };
  return { columns: stdout.columns || 80, color: stdout.hasColors(env) };
}
