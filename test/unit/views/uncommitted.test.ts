import { expect, test } from '@jest/globals';
import { buildUncommittedSection } from '../../../src/prompts/uncommitted.ts';
import { applyUncommittedUpdate } from '../../../src/run/reducers/branch.ts';
import { toMarkdown } from '../../../src/views/renderers/markdown.ts';
import { renderUncommittedChanges } from '../../../src/views/sections/uncommitted.ts';

const IGNORED = { id: '1', path: 'src/lib/total.js', reason: 'ignored', patchFile: 'uncommitted/a.patch' };
const PROTECTED = { id: '2', path: 'rules/a', reason: 'protected', patchFile: 'uncommitted/b.patch' };

const render = (uncommitted, github?) =>
  toMarkdown(renderUncommittedChanges({ start: { run: '12', github }, uncommitted }), 10_000);

test('replaces a record by its id and removes resolved ones', () => {
  const state = { uncommitted: [IGNORED, PROTECTED] };
  const updated = { ...IGNORED, patchFile: 'uncommitted/c.patch' };
  applyUncommittedUpdate(state, { changes: [updated], resolved: [PROTECTED.id] });
  expect(state.uncommitted).toEqual([updated]);
});

test('locates a patch in the state ref on GitHub', () => {
  expect(render([IGNORED], {})).toContain(
    'git fetch origin refs/marathon/runs/12\ngit show FETCH_HEAD:texts/uncommitted/a.patch | git apply',
  );
});

test('locates a patch in .marathon/ on the command line', () => {
  expect(render([IGNORED])).toContain('git apply .marathon/uncommitted/a.patch');
});

test('says why a change has no patch', () => {
  expect(render([{ id: '3', path: '.env', reason: 'ignored', unstored: 'secret' }], {})).toContain(
    '`.env`: git ignores it. Not kept, as it may hold a secret.',
  );
});

test('does not offer a worker the patch of a reverted change', () => {
  const section = buildUncommittedSection({ uncommitted: [IGNORED, PROTECTED] });
  expect(section).toContain('src/lib/total.js');
  expect(section).not.toContain('rules/a');
});
