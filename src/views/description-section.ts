// Finds and replaces the part of a pull request description that Marathon owns.
import { DESCRIPTION_KEY, formatMarker } from './markers.ts';
import { formatAnchor } from './renderers/markdown.ts';

export const DESCRIPTION_END = formatAnchor('end: edits between the two markers are overwritten');

/** GitHub rejects a longer description. */
const MAX_DESCRIPTION_LENGTH = 65_536;

interface SectionLocator {
  run: string;
  /** Lines with which the section may end if it has no end marker, as in version 1.0.0. */
  lastLines: readonly string[];
}

/** Returns the index after the section that starts at `start`, or -1 if that cannot be determined. */
function findSectionEnd(description: string, start: number, lastLines: readonly string[]): number {
  const findEnd = (text: string): number => {
    const index = description.indexOf(text, start);
    return index < 0 ? -1 : index + text.length;
  };
  const markerEnd = findEnd(DESCRIPTION_END);
  return markerEnd >= 0 ? markerEnd : Math.max(-1, ...lastLines.filter(Boolean).map(findEnd));
}

/**
 * Replaces Marathon's section of `description` with the result of `render`, which receives the current section and
 * the length that a user's text leaves. A description whose section was removed, or has no room, is returned unchanged.
 */
export function replaceDescriptionSection(
  description: string,
  { run, lastLines }: SectionLocator,
  render: (currentSection: string, maxLength: number) => string,
): string {
  if (description.trim() === '') return render('', MAX_DESCRIPTION_LENGTH);
  const start = description.indexOf(formatMarker(run, DESCRIPTION_KEY));
  const end = start < 0 ? -1 : findSectionEnd(description, start, lastLines);
  if (end < 0) return description;
  const following = description.slice(end);
  // Text on the line of an HTML comment is not rendered as Markdown.
  const separator = /^[^\r\n]/.test(following) ? '\n' : '';
  const maxLength = MAX_DESCRIPTION_LENGTH - start - separator.length - following.length;
  const section = render(description.slice(start, end), maxLength).trimEnd();
  return section.length > maxLength ? description : description.slice(0, start) + section + separator + following;
}
