const LEVELS = ['unit', 'integration', 'e2e', 'simulation'];

const COMMON_OPTIONS = {
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'esnext', parser: { syntax: 'typescript' } } }] },
};

const createLevelProject = (level) => ({
  ...COMMON_OPTIONS,
  displayName: level,
  roots: [`<rootDir>/test/${level}`],
  testMatch: ['**/*.test.ts', '!**/*.long.test.ts'],
});

/** The slow tests of every level, which `npm run test:long` selects and `npm test` leaves out. */
const LONG_PROJECT = {
  ...COMMON_OPTIONS,
  displayName: 'long',
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.long.test.ts'],
};

export default {
  projects: [...LEVELS.map(createLevelProject), LONG_PROJECT],
  // End-to-end tests mostly wait for child processes, so more workers than cores is faster.
  maxWorkers: 3,
  // A worker's heap grows with each file, and a larger heap makes it slower to spawn git.
  workerIdleMemoryLimit: '250MB',
  testSequencer: '<rootDir>/test/sequencer.cjs',
  testTimeout: 180_000,
};
