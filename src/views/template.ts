import type { RootContent } from 'mdast';
import { getNodeRange, parseMarkdown } from '../text/parse-markdown.ts';
import { applyCheckboxes, extractAnswers } from './template-answers.ts';

type TemplateSection = 'summary' | 'checks' | 'issue';

/** The first match wins, so that "How was this change tested?" maps to `checks`, not to `summary`. */
const HEADING_PATTERNS: ReadonlyArray<[TemplateSection | undefined, RegExp]> = [
  [undefined, /\b(?:check ?list|types?|kind|breaking|screenshots?|release|changelog|user-facing)\b/i],
  ['checks', /\b(?:test|verif|validat|qa\b|checked)/i],
  ['issue', /\b(?:issues?|tickets?|closes|fixes)\b/i],
  ['summary', /\b(?:summary|descri|overview|what|changes?\b|purpose|proposed|about)/i],
];

const ISSUE_PLACEHOLDER =
  /^(?:[-*] )?(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? *# *(?:[(<[{][^\n]{0,40}[)>\]}])? *$/im;

const isTitle = (node: RootContent): boolean =>
  node.type === 'heading' ||
  (node.type === 'paragraph' && node.children[0]?.type === 'strong' && node.children.length <= 2);

/**
 * Inserts each of `sections` under the first matching heading of `template`, and the worker's answers under the other
 * headings. A box is checked only if the worker or a user has checked it.
 */
export function applyTemplate(
  template: string,
  sections: Readonly<Record<TemplateSection, string>>,
  { workerTemplate, currentDescription = '' }: { workerTemplate: string; currentDescription: string | undefined },
): { filled: string; placed: Set<TemplateSection> } {
  const placed = new Set<TemplateSection>();
  const normalizedTemplate = template.replace(/^\ufeff/, '').replace(/\r\n?/g, '\n');
  let text = applyCheckboxes(normalizedTemplate, workerTemplate, currentDescription);
  if (sections.issue !== '' && ISSUE_PLACEHOLDER.test(text)) {
    // The placeholder may be inside an HTML comment, where a closing keyword has no effect.
    const placeholder = parseMarkdown(text).children.find(
      (node) => node.type === 'paragraph' && ISSUE_PLACEHOLDER.test(text.slice(...getNodeRange(node))),
    );
    if (placeholder) {
      const [start] = getNodeRange(placeholder);
      text = text.slice(0, start) + text.slice(start).replace(ISSUE_PLACEHOLDER, sections.issue);
      placed.add('issue');
    }
  }
  const titleRanges = parseMarkdown(text).children.filter(isTitle).map(getNodeRange);
  const titles = titleRanges.map((range) => text.slice(...range));
  const answers = extractAnswers(normalizedTemplate, titles, workerTemplate);
  const insertions = titleRanges.flatMap(([, at], index) => {
    const [section] = HEADING_PATTERNS.find(([, pattern]) => pattern.test(titles[index] ?? '')) ?? [];
    if (!section || placed.has(section) || sections[section] === '')
      return answers[index] && section !== 'issue' ? [{ at, content: answers[index] }] : [];
    placed.add(section);
    return [{ at, content: sections[section] }];
  });
  const filled = insertions.reduceRight(
    (result, { at, content }) => `${result.slice(0, at)}\n\n${content}\n\n${result.slice(at).replace(/^\n+/, '')}`,
    text,
  );
  return { filled: filled.trim(), placed };
}
