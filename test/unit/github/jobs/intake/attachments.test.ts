import { expect, test } from '@jest/globals';
import { collectAttachments } from '../../../../../src/github/jobs/intake/attachments.ts';
import { createMemoryGitHub } from '../../memory-job.ts';

const PNG = Uint8Array.of(0x89, 0x50, 0x4e, 0x47);
const SIGNED_URL = 'https://private-user-images.githubusercontent.com/1/2-private.png?jwt=abc&v=1';

/** Collects the attachments of a task that links to available and unavailable issues and images. */
async function collectSampleAttachments() {
  const { github, clock, newJob } = createMemoryGitHub();
  const getUploadUrl = (name: string) => `${github.serverUrl}/user-attachments/assets/${name}`;
  for (const title of ['The task', 'Background', 'Changed later']) {
    github.requestAs('stranger', 'POST ~/issues', { title, body: 'Seen<!-- unseen -->' });
  }
  github.threads.getIssue(1).body_html = `<img src="${SIGNED_URL.replace('&', '&amp;')}">`;
  const request = { at: clock.now(), thread: { number: 1 } };
  clock.advanceClock(60_000);
  github.requestAs('stranger', 'PATCH ~/issues/3', { body: 'Something else' });

  const downloads = [];
  const job = newJob({}, async (url, init) => {
    if (url.startsWith(github.apiUrl)) return github.api.fetch(url, init);
    downloads.push({ url, headers: init.headers });
    const exists = url === getUploadUrl('public') || url === SIGNED_URL;
    return exists
      ? new Response(PNG, { headers: { 'content-type': 'image/png' } })
      : new Response('No', { status: 404 });
  });
  const text = `#1 #2 ${github.webUrl}/issues/3 #9 other/project#4 ![a](${getUploadUrl('public')})
    <img width="9" src="${getUploadUrl('private')}"> ![b](${getUploadUrl('gone')}) ![c](https://example.com/c.png)`;
  return { attachments: await collectAttachments(job, request, text), downloads, getUploadUrl };
}

test('attaches linked issues and uploaded images as files', async () => {
  const { attachments } = await collectSampleAttachments();
  const { files } = attachments;
  expect(Object.fromEntries(files)).toEqual({
    'attachments/issue-2.md': expect.stringMatching(/^Quoted from #2 by stranger.*\n> Background\n>\n> Seen$/),
    'attachments/image-1.png': PNG,
    'attachments/image-2.png': PNG,
  });
});

test('lists each omitted link with the reason', async () => {
  const { attachments, getUploadUrl } = await collectSampleAttachments();
  const { omitted } = attachments;
  expect(omitted).toEqual([
    'other/project#4 (in another repository)',
    '#3 (changed after the command)',
    '#9 (not found)',
    `${getUploadUrl('gone')} (could not be fetched as an image)`,
    'https://example.com/c.png (not uploaded to GitHub)',
  ]);
});

test('downloads only GitHub uploads, without credentials', async () => {
  const { downloads, getUploadUrl } = await collectSampleAttachments();
  const expectedUrls = [getUploadUrl('public'), getUploadUrl('private'), SIGNED_URL, getUploadUrl('gone')];
  expect(downloads).toEqual(expectedUrls.map((url) => ({ url, headers: {} })));
});
