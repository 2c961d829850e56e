import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { UsageError } from '../../../src/errors.ts';
import { appendEvent, startJournal } from '../../../src/run/journal/append.ts';
import { parseJournal, serializeJournal } from '../../../src/run/journal/serialization.ts';
import { foldJournal } from '../../../src/run/reducers/fold.ts';
import { createRedactor } from '../../../src/secrets/redact.ts';
import { StateDriver } from './state-driver.ts';

const SECRET = 'hunter2-hunter2';
const options = { at: 2_000_000, redact: createRedactor([SECRET]) };
const createReviewedRun = () => new StateDriver({ check: 'test' }).endKickoff().completeRound([6, 6, 6]);

const numberArbitrary = fc.oneof(fc.nat(50), fc.double(), fc.constantFrom(1e16, -1, null, undefined));
const textArbitrary = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom(SECRET, '\ud800', 'a\r\nb\u2028'));
const amountsArbitrary = fc.record(
  { usd: numberArbitrary, hours: numberArbitrary, legs: numberArbitrary },
  { requiredKeys: [] },
);
const inputArbitrary = fc.oneof(
  fc.record({
    type: fc.constant('command-received'),
    id: textArbitrary,
    by: textArbitrary,
    writtenAt: fc.nat(),
    text: fc.record({ file: fc.constantFrom('a.md', 'a/b.md', '../a.md'), excerpt: textArbitrary }),
    command: fc.record({
      kind: fc.constantFrom('message', 'configure', 'continue', 'stop', 'unheard-of'),
      more: amountsArbitrary,
      overrides: fc.record({ budget: amountsArbitrary }),
    }),
  }),
  fc.record({ type: fc.constant('parked'), until: numberArbitrary, reason: textArbitrary, fresh: fc.boolean() }),
  fc.record({ type: fc.constant('pull-request-opened'), number: numberArbitrary }),
  fc.record({ type: fc.constant('published'), commit: fc.oneof(textArbitrary, fc.constant('b'.repeat(40))) }),
  fc.record({ type: fc.constantFrom('resumed', 'tick', 'job-ended', 'started') }),
);

describe('appending', () => {
  test.each([1, 2, 3, 4])('whatever is accepted reads back as the same state, with seed %i', (seed) => {
    const { events: initialEvents } = createReviewedRun();
    let acceptedCount = 0;
    fc.assert(
      fc.property(fc.array(inputArbitrary), (inputs) => {
        const events = [...initialEvents];
        const state = foldJournal(events);
        for (const input of inputs) {
          try {
            events.push(...appendEvent(state, input, options));
            acceptedCount += 1;
          } catch {
            // The comparison below shows that a rejected input left no trace in `state`.
          }
        }
        const text = serializeJournal(events);
        expect(text).not.toContain(SECRET);
        expect(JSON.stringify(foldJournal(parseJournal(text)))).toBe(JSON.stringify(state));
      }),
      { seed, numRuns: 40 },
    );
    expect(acceptedCount).toBeGreaterThan(40);
  });

  test('stores a command with an oversized number as invalid', () => {
    const { state } = createReviewedRun().sendCommand({ kind: 'configure', overrides: { budget: { legs: 1e16 } } });
    expect(state).toMatchObject({ commands: [{ kind: 'invalid' }], settings: { budget: { legs: 50 } } });
  });

  test('starts no run with an oversized number', () => {
    const start = { ...createReviewedRun().state.start, overrides: { budget: { legs: 1e16 } } };
    expect(() => startJournal(start, options)).toThrow(UsageError);
  });
});

describe('reading', () => {
  test("takes a round's verdict from its event, not from the reviews", () => {
    const text = serializeJournal(createReviewedRun().events).replace('"total":60', '"total":61');
    expect(foldJournal(parseJournal(text)).task.gate.rounds).toMatchObject([{ verdict: { total: 61 } }]);
  });

  test('reopens work only where an event says so', () => {
    const { events, state } = createReviewedRun();
    const earlierEvents = events.slice(
      0,
      events.findIndex(({ type }) => type === 'work-reopened'),
    );
    expect(foldJournal(earlierEvents).task.plan.briefs).toMatchObject([{ status: 'done' }]);
    expect(state.task.plan.briefs).toMatchObject([{ status: 'open' }]);
  });

  test.each([
    ['event type', '"type":"checked"', '"type":"future"'],
    ['step kind', '"kind":"checks"', '"kind":"future"'],
    ['enum value', '"ending":"finished"', '"ending":"future"'],
  ])('asks for an update at an unknown %s', (_, known, unknown) => {
    const text = serializeJournal(createReviewedRun().events).replace(known, unknown);
    expect(() => parseJournal(text)).toThrow(/newer Marathon.*Update Marathon/);
  });

  test.each(['{}', '[]', '{"type":"published","at":1}', '{"type":'])('reports the line %s as damage', (line) => {
    const { events } = createReviewedRun();
    expect(() => parseJournal(serializeJournal(events) + line)).toThrow(`damaged at line ${events.length + 1}`);
  });
});
