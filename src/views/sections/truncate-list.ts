import type { Inline } from '../document.ts';

/** Renders the first `maxCount` of `items` and a count of the rest, which bounds a view's size in a long run. */
export function truncateList<T>(items: readonly T[], maxCount: number, renderItem: (item: T) => Inline): Inline[] {
  return [
    ...items.slice(0, maxCount).map(renderItem),
    items.length > maxCount && `and ${items.length - maxCount} more`,
  ];
}
