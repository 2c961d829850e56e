import { expect, test } from '@jest/globals';
import { loadFetch } from '../../../src/github/api/octokit.ts';

test("uses Node's own fetch without a proxy", async () => {
  expect(await loadFetch({ https_proxy: '', NO_PROXY: 'localhost' })).toBe(fetch);
});

test.each(['https_proxy', 'HTTPS_PROXY', 'http_proxy'])("uses the toolkit's fetch if %s is set", async (name) => {
  const { defaults } = await import('@actions/github/lib/utils');
  expect(await loadFetch({ [name]: 'http://127.0.0.1:3128' })).toBe(defaults.request.fetch);
});
