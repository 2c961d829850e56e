import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { DESCRIPTION_END, replaceDescriptionSection } from '../../../src/views/description-section.ts';
import { formatMarker } from '../../../src/views/markers.ts';
import { renderPullRequestBody } from '../../../src/views/pull-request.ts';
import { findSideEffects, renderVisibleText } from './rendered-html.ts';
import { STATE_FIXTURES } from './state-fixtures.ts';

function renderBody(handoffFields = {}, renderContext = {}) {
  const run = STATE_FIXTURES.complete();
  const leg = run.state.legs.at(-1);
  leg.handoff = { ...leg.handoff, ...handoffFields };
  return renderPullRequestBody(run.state, run.getRenderContext(renderContext));
}

const replaceSection = (description: string) =>
  replaceDescriptionSection(description, { run: '7', lastLines: ['Closes #7'] }, () => 'NEW\n');

test("keeps a user's text before and after Marathon's section", () => {
  const section = renderBody().trimEnd().replaceAll('\n', '\r\n');
  fc.assert(
    fc.property(fc.string(), fc.string(), (before, after) => {
      expect(replaceSection(`${before}${section}\r\n${after}`)).toBe(`${before}NEW\r\n${after}`);
    }),
    { seed: 18, numRuns: 30 },
  );
});

test("keeps a user's text after a section that has no end marker", () => {
  expect(replaceSection(`${formatMarker('7', 'description')}\nOld\n\nCloses #7\n\nMine`)).toBe('NEW\n\nMine');
});

test('leaves a description without markers unchanged', () => {
  expect(replaceSection('Mine\n\nCloses #7')).toBe('Mine\n\nCloses #7');
});

test('shows what breaks between the summary and the evidence', () => {
  expect(renderVisibleText(renderBody({ breaking: '`total` returns cents.' }))).toMatch(
    /Amounts are now[\s\S]*Breaking changes\s+total returns cents\.[\s\S]*How it was checked/,
  );
});

test.each(['None', 'None.', '- none: the API is the same'])('%j is no breaking change', (breaking) => {
  expect(renderBody({ breaking })).toBe(renderBody());
});

test("lists each file once, in the worker's order, with generated and mechanical changes apart", () => {
  const paths = ['README.md', 'package-lock.json', 'src/a.test.ts', 'src/a.ts', 'src/imports.ts', 'src/money.ts'];
  const changedFiles = paths.map((path) => ({ path, status: 'modified', added: 1, removed: 0 }));
  const readingOrder = '1. `src/money.ts`: the type\n- src/imports.ts — Mechanical rename\n- src/absent.ts: gone';
  const filesText = renderVisibleText(renderBody({ readingOrder }, { changedFiles })).split('in reading order')[1];
  expect(filesText.match(/[\w/.-]+\.(?:ts|md|json)|Generated or mechanical/g)).toEqual([
    ...['src/money.ts', 'src/a.ts', 'src/a.test.ts', 'README.md'],
    ...['Generated or mechanical', 'src/imports.ts', 'package-lock.json'],
  ]);
});

const TEMPLATE =
  '## Risks\n<!-- Name them -->\n## Checklist\n- [ ] Tests added\n- [ ] Docs updated\n- [ ] I signed the CLA';

test("fills the template with the worker's escaped answers, and checks no attestation", () => {
  const template = TEMPLATE.replace('-->', '-->\nRounding, says @victim. Fixes #9').replace(
    /\[ \] (?=Tests|I )/g,
    '[x] ',
  );
  const body = renderBody({ template }, { template: TEMPLATE });
  expect(body).toMatch(/## Risks\n\nRounding, says/);
  expect(body).toContain('- [x] Tests added\n- [ ] Docs updated\n- [ ] I signed the CLA');
  expect(new Set(findSideEffects(body).closes)).toEqual(new Set(['Closes #7']));
  expect(body).not.toContain('@victim');
});

test('keeps a box that a user has checked', () => {
  const currentDescription = '- [x] I signed the CLA\r\n';
  expect(renderBody({}, { template: TEMPLATE, currentDescription })).toContain(
    '- [ ] Docs updated\n- [x] I signed the CLA',
  );
});

test('leaves a box unchecked once a user has unchecked it, and checks a new one', () => {
  const update = (template: string, currentDescription = '') =>
    renderBody({ template }, { template: TEMPLATE, currentDescription });
  const edited = update('- [x] Tests added').replace('[x]', '[ ]').replaceAll('\n', '\r\n');
  const updated = update('- [x] Tests added\n- [x] Docs updated', update('', edited));
  expect(updated).toContain('- [ ] Tests added\n- [x] Docs updated');
});

test("fits beside a user's text of any length that GitHub accepts", () => {
  const run = STATE_FIXTURES.complete();
  const renderContext = run.getRenderContext({ template: TEMPLATE.repeat(20) });
  const section = `${formatMarker('7', 'description')}\n${'Outdated. '.repeat(100)}\n${DESCRIPTION_END}`;
  fc.assert(
    fc.property(fc.integer({ min: 56_000, max: 65_536 - section.length }), (length) => {
      const userText = 'x'.repeat(length);
      const description = replaceDescriptionSection(userText + section, { run: '7', lastLines: [] }, (_, maxLength) =>
        renderPullRequestBody(run.state, renderContext, maxLength),
      );
      expect(description.length).toBeLessThanOrEqual(65_536);
      expect(description.startsWith(userText)).toBe(true);
      expect(description.slice(length)).toContain('Closes #7');
    }),
    { seed: 18, numRuns: 15, examples: [[65_536 - section.length]] },
  );
});

test('sets files apart by `linguist-generated` before their names', () => {
  const changedFiles = [
    { path: 'src/api.ts', isGenerated: true },
    { path: 'dist/main.js', isGenerated: false },
  ].map((file) => ({ ...file, status: 'modified', added: 1, removed: 0 }));
  expect(renderVisibleText(renderBody({}, { changedFiles }))).toMatch(/dist\/main[\s\S]*Generated or[\s\S]*src\/api/);
});

test('links an open defect to its line', () => {
  const run = STATE_FIXTURES.plateau();
  expect(renderPullRequestBody(run.state, run.getRenderContext())).toMatch(/\/blob\/\w{40}\/src\/tax\.ts#L41\)/);
});
