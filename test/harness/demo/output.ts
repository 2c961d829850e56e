// Formats the demo's output: one line per journal event, and the board as plain text.
import { styleText } from 'node:util';
import type { Json } from '../github/ports.ts';

export const formatBold = (text: string) => styleText('bold', text);
export const formatDim = (text: string) => styleText('dim', text);

/** Returns the lines of `body` outside collapsed sections, with Markdown removed. */
export function getVisibleLines(body: string) {
  return body
    .replace(/<details>.*?<\/details>|```mermaid.*?```|<sub>.*?<\/sub>|<!--.*?-->|^> \[!\w+\]$|^\|:[^\n]*/gms, '')
    .replaceAll('<br>', '\n')
    .replace(/\[([^\]]*)\]\([^)]*\)/g, '$1')
    .replace(/<\/?[a-z][^>]*>|\*\*|`|^#+ |^> ?|\\(?=\W)/gm, '')
    .split('\n')
    .filter((line) => line.trim())
    .map((line) =>
      line.startsWith('|') ? line.replace(/\| ?([^|]*)/g, (_, cell) => cell.padEnd(13)).trimEnd() : line,
    );
}

export const formatBox = (title: string, lines: string[]) =>
  [formatDim(`  ┌ ${title}`), ...lines.map((line) => `  ${formatDim('│')} ${line}`), formatDim('  └')].join('\n');

const countEvents = (events: Json[], type: string) => events.filter((event) => event.type === type).length;

/** Describes the last of `events`. Returns `undefined` for event types that the demo does not print. */
export function describeLastEvent(events: Json[]): string | undefined {
  const event = events.at(-1);
  switch (event.type) {
    case 'job-started':
      return formatBold(`\nJob ${countEvents(events, 'job-started')} starts on a fresh runner.`);
    case 'kicked-off':
      return `Kickoff: done means ${event.charter.keys.map(({ name }: Json) => name).join(', ')}. It asks: ${event.questions[0]?.text}`;
    case 'command-received':
      return `${event.by} answers: /marathon ${event.text.excerpt}`;
    case 'leg-ended': {
      const { status, statement, nextSteps } = event.handoff ?? {};
      const outcome =
        status === 'complete' ? `claims COMPLETE: "${statement.split('\n').at(-1)}"` : `hands over: "${nextSteps}"`;
      return `Leg ${countEvents(events, 'leg-ended')} ${outcome}`;
    }
    case 'checked':
      return event.results.every(({ exitCode }: Json) => exitCode === 0)
        ? `Marathon runs the tests itself: ${styleText('green', 'green')}. The commit goes to two reviewers.`
        : `Marathon runs the tests itself: ${styleText('red', 'red')}. The claim was false, and the next leg gets the output.`;
    case 'reviewed': {
      const scores = event.answer.scores.map(({ key, score }: Json) => `${key} ${score}`).join(', ');
      return [
        `A reviewer scores ${scores}.`,
        ...event.answer.newDefects.map(({ title }: Json) => `Defect: ${title}.`),
      ].join(' ');
    }
    case 'ruled':
      return event.rulings
        .map(
          ({ point, overturned, reason }: Json) =>
            `Dispute over ${point}: the ${overturned ? 'kinder' : 'stricter'} view wins. ${reason}`,
        )
        .join('\n');
    default:
      return undefined;
  }
}
