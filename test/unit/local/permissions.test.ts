import { expect, test } from '@jest/globals';
import { isCommandAllowed } from '../../../src/local/job/permissions.ts';

const USER_PERMISSIONS = {
  allow: ['Read', 'Bash(npm run:*)', 'Bash(git * main)', 'Bash(ls)'],
  ask: ['Bash(npm run deploy *)'],
  deny: ['Bash(rm:*)'],
};

test.each([
  ['npm run lint', true],
  ['npm run', true],
  ['npm run a && ls | npm run b', true],
  ['git diff main', true],
  ['make test | tee log', true],
  ['npm runner', false],
  ['ls -a', false],
  ['npm run deploy now', false],
  ['npm run a; touch b', false],
  ['npm run a & touch b', false],
  ['npm run a\ntouch b', false],
  ['npm run $(touch b)', false],
  ['npm run a > b', false],
  ['', false],
])('the model-written command %j is allowed: %s', (command, allowed) => {
  expect(isCommandAllowed(command, { check: ['make test | tee log'] }, USER_PERMISSIONS)).toBe(allowed);
});

test.each([{ allowedTools: ['Bash'] }, { permissionMode: 'bypassPermissions' as const }])(
  'a deny rule takes precedence over %j',
  (settings) => {
    expect(isCommandAllowed('echo $(date) > b', settings, USER_PERMISSIONS)).toBe(true);
    expect(isCommandAllowed('ls && rm b', settings, USER_PERMISSIONS)).toBe(false);
    expect(isCommandAllowed('echo $(rm b)', settings, USER_PERMISSIONS)).toBe(false);
  },
);
