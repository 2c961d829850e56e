import { expect, test } from '@jest/globals';
import { parseInstallCommand } from '../../../src/run/install-command.ts';

test.each([
  ['Install command: `npm ci`', 'npm ci'],
  ['## Key Context\r\n- **install command:** `npm ci` (takes a minute)\r\n', 'npm ci'],
  ['**Install command**: pip install -e ".[test]"\nMore text', 'pip install -e ".[test]"'],
  ['## Install command\n\n```sh\ncd web\nnpm ci\n```', 'cd web\nnpm ci'],
  ['Install command: None needed.', null],
  ['Install command:\n\n## Next Steps', undefined],
  ['I fixed the install command: it was wrong.', undefined],
])('parses the handoff %j', (handoff, expected) => {
  expect(parseInstallCommand(handoff)).toBe(expected);
});
