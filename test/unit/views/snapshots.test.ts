import { expect, test } from '@jest/globals';
import { SYSTEM_PROMPTS } from '../../../src/prompts/system.ts';
import { buildAllPrompts, renderAllComments, renderAllFiles } from './all-outputs.ts';
import { STATE_FIXTURES } from './state-fixtures.ts';

test.each(Object.keys(STATE_FIXTURES))('the comments of a %s run match the snapshot', (name) => {
  expect(renderAllComments(STATE_FIXTURES[name]().state)).toMatchSnapshot();
});

test.each(['complete', 'withheld'])('the files of a %s run match the snapshot', async (name) => {
  const { state, texts } = STATE_FIXTURES[name]();
  expect(await renderAllFiles(state, texts)).toMatchSnapshot();
});

test.each(['disputed', 'stalled'])('the prompts of a %s run match the snapshot', async (name) => {
  const { state, texts } = STATE_FIXTURES[name]();
  expect(await buildAllPrompts(state, texts)).toMatchSnapshot();
});

test('the system prompts match the snapshot', () => {
  expect(SYSTEM_PROMPTS).toMatchSnapshot();
});
