import { expect, jest, test } from '@jest/globals';

// Only a hosted runner has these directories, so every path is treated as existing.
jest.unstable_mockModule('../../../src/system/paths.ts', () => ({
  listAncestorDirectories: () => [],
  resolveRealPaths: (paths) => paths.filter(Boolean),
}));
const { listHiddenDirectories } = await import('../../../src/sandbox/hidden-paths.ts');

test("hides the hosted runner's provisioning directories", () => {
  expect(listHiddenDirectories({})).toEqual(expect.arrayContaining(['/opt/hca', '/var/lib/waagent']));
});
