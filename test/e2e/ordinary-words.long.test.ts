import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import { replyKickoff, scriptRoles } from '../harness/model/index.ts';

const kickoff = ({ firstMessage }) =>
  replyKickoff({ limit: { usd: 7, hours: 100 }, hasTask: !firstMessage.includes('Das war alles') });

e2eTest(
  'applies the limit that the kickoff reports, and starts no leg for thanks or a misplaced command',
  { model: scriptRoles({ kickoff }) },
  async (harness) => {
    harness.requestTask('/marathon Schreibe eine Begrüßung. Höchstens sieben Dollar.');
    await harness.waitUntilIdle();
    expect(harness.readJournal().find(({ type }) => type === 'kicked-off').budget).toEqual({ usd: 7 });
    const { number } = harness.getPullRequest();
    const requestCount = harness.model.requests.length;
    const commentCount = harness.getComments(number).length;

    const thanks = harness.maintainer.postComment(number, '/marathon looks good, thanks');
    harness.maintainer.postComment(number, '@maintainer /marathon add tests');
    await harness.waitUntilIdle();
    expect(harness.getReactions(thanks)).toEqual(['eyes']);
    expect(harness.getComments(number).slice(commentCount + 2)).toMatchObject([
      { body: expect.stringContaining('start a line with') },
    ]);
    expect(harness.model.requests).toHaveLength(requestCount);

    harness.maintainer.postComment(number, '/marathon Das war alles.');
    await harness.waitUntilIdle();
    expect(new Set(harness.model.requests.slice(requestCount).map(({ role }) => role))).toEqual(new Set(['kickoff']));
    expect(harness.outputs.status).toBe('complete');
    expect(harness.getPullRequest().draft).toBe(false);
    expect(harness.getComments(number).map(({ body }) => body)).toContainEqual(
      expect.stringContaining('asks for no work'),
    );
  },
);
