import { expect, test } from '@jest/globals';
import { withFindings } from '../../../src/gate/defects.ts';
import { createReviewAnswer } from '../run/state-driver.ts';

const createReview = (overrides) => ({ ...createReviewAnswer([], overrides), model: 'opus', full: true, scores: [] });
const createFinding = (title: string, location: string, command: string | null = null) => ({
  ...{ severity: 'critical', title, location, command },
  ...{ reproduce: `See ${title}`, reopens: null, newEvidence: null },
});
const firstFinding = createFinding('The last row is lost', 'read.js:5', 'node repro.js');

test.each([
  ['the same line', createFinding('A trailing empty field drops its record', './read.js:5'), 1],
  ['a nearby line and a similar title', createFinding('Loses the last record', 'read.js:8-9'), 1],
  ['the same command', createFinding('Wrong count', 'read.js:90', 'node repro.js'), 1],
  ['a nearby line and another subject', createFinding('Quotes are doubled', 'read.js:8'), 2],
  ['another file', createFinding('The last row is lost', 'write.js:5'), 2],
])("counts the defects if the second reviewer's finding has %s", (_, secondFinding, expectedCount) => {
  const reviews = [firstFinding, secondFinding].map((finding) => createReview({ newDefects: [finding] }));
  const { defects } = withFindings([], reviews, 1);
  expect(defects).toHaveLength(expectedCount);
  expect(defects.at(-1)?.reproduce).toContain(secondFinding.reproduce);
});

test("keeps one reviewer's two findings on one line apart", () => {
  const review = createReview({ newDefects: [firstFinding, createFinding('Too slow', 'read.js:5')] });
  expect(withFindings([], [review], 1).defects).toHaveLength(2);
});

test('keeps a failing command that only one of two reviewers finds obsolete', () => {
  const { defects } = withFindings([], [createReview({ newDefects: [firstFinding] })], 1);
  const reviews = [true, false].map((commandIsObsolete) =>
    createReview({ openDefects: [{ id: 'D1', fixed: true, commandIsObsolete, evidence: 'Read it' }] }),
  );
  expect(withFindings(defects, reviews, 2).defects).toMatchObject([{ status: 'open', command: 'node repro.js' }]);
});
