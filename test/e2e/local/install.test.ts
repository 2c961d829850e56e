import { chmodSync, lstatSync, mkdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import {
  addHooks,
  assertEditable,
  findInstalledHooks,
  findMissingContainers,
  removeHooks,
} from '../../../src/local/install/hook-settings.ts';
import { cliTest, readFilesRecursively } from '../../harness/cli-harness.ts';
import { writeFiles } from '../../harness/write-files.ts';

const HOOK = { command: '/usr/bin/node', args: ['/home/a b/.claude/marathon/hook.mjs'] };
const USER_HOOK_GROUP = { hooks: [{ type: 'command', command: 'say done' }] };

test('adding hooks is an idempotent edit that removing them reverts byte for byte', async () => {
  const groups = fc.array(fc.constant(USER_HOOK_GROUP), { maxLength: 2 });
  const hooks = fc.record({ Stop: groups, PreToolUse: groups, SessionStart: groups }, { requiredKeys: [] });
  const settings = fc.record(
    { model: fc.string(), hooks, env: fc.dictionary(fc.constantFrom('A', 'B'), fc.string()) },
    { requiredKeys: [] },
  );
  const layout = fc.tuple(fc.constantFrom('', '  ', '    ', '\t'), fc.constantFrom('\n', '\r\n'), fc.boolean());
  const property = fc.property(settings, layout, (value, [indent, newline, hasFinalNewline]) => {
    const text = `${JSON.stringify(value, null, indent)}${hasFinalNewline ? '\n' : ''}`.replaceAll('\n', newline);
    const added = addHooks(text, HOOK);
    const parsed = JSON.parse(added);
    expect({ ...parsed, hooks: undefined }).toEqual({ ...value, hooks: undefined });
    expect(parsed.hooks.Stop).toEqual([...(value.hooks?.Stop ?? []), { hooks: [expect.objectContaining(HOOK)] }]);
    if (text.includes('\r\n')) expect(added).not.toMatch(/[^\r]\n/);
    if (indent && text.includes('"'))
      expect(added.trimEnd()).toBe(JSON.stringify(parsed, null, indent).replaceAll('\n', newline));
    expect(addHooks(added, HOOK)).toBe(added);
    expect(removeHooks(added, findMissingContainers(text))).toBe(text);
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});

test("changing the Node path replaces only Marathon's hooks in a shared group", () => {
  const shared = JSON.parse(addHooks('{}', HOOK));
  shared.hooks.Stop[0].hooks.push(...USER_HOOK_GROUP.hooks);
  const moved = addHooks(JSON.stringify(shared), { ...HOOK, command: '/opt/node' });
  expect(findInstalledHooks(moved).map(({ hook }) => hook.command)).toEqual(Array(5).fill('/opt/node'));
  expect(JSON.parse(removeHooks(moved, findMissingContainers('{}')))).toEqual({ hooks: { Stop: [USER_HOOK_GROUP] } });
});

test.each([
  ['{\n  "a": 1,\n}', 'line 3 is not valid JSON'],
  ['{\n  // mine\n}', 'line 2 is not valid JSON (invalid comment token)'],
  ['[]', 'does not hold a JSON object'],
  ['{"hooks": []}', '"hooks" is not an object'],
  ['{"hooks": {"Stop": {}}}', '"hooks.Stop" is not an array'],
  ['{"hooks": {}, "hooks": {}}', '"hooks" appears twice'],
])('settings that cannot be edited are rejected with the cause: %j', (text, cause) => {
  expect(() => assertEditable(text, 'settings.json')).toThrow(cause);
});

cliTest(
  'uninstall reverts install in a home directory with symlinked settings and an existing skill',
  { clis: ['claude', 'codex'] },
  async (harness) => {
    const config = join(harness.home, 'other config');
    const target = join(harness.home, 'dotfiles/claude.json');
    const env = { CLAUDE_CONFIG_DIR: config };
    writeFiles(harness.home, {
      'dotfiles/claude.json': '\ufeff{\r\n\t"permissions": { "allow": ["Read"] }\r\n}\r\n',
      'other config/skills/marathon/SKILL.md': 'My own skill',
      'other config/marathon-backups/marathon-2020-01-01/SKILL.md': 'A much older one',
    });
    chmodSync(target, 0o640);
    symlinkSync(target, join(config, 'settings.json'));
    const before = readFilesRecursively(harness.home);

    expect((await harness.marathon(['install'], { env })).exitCode).toBe(0);
    const installed = readFilesRecursively(harness.home);
    expect(readFileSync(target, 'utf8')).toMatch(
      /^\ufeff\{\r\n\t"permissions": \{ "allow": \["Read"\] \},\r\n\t"hooks"/,
    );
    expect(lstatSync(join(config, 'settings.json')).isSymbolicLink()).toBe(true);
    expect(statSync(target).mode & 0o777).toBe(0o640);
    expect(installed['other config/skills/marathon/SKILL.md']).toContain('--detach');
    expect(installed['.codex/skills/marathon/SKILL.md']).toContain('--detach');
    expect(Object.keys(installed).filter((name) => name.startsWith('.claude'))).toEqual([]);
    await harness.marathon(['install'], { env });
    expect(readFilesRecursively(harness.home)).toEqual(installed);

    for (const _ of ['once', 'twice']) {
      await harness.marathon(['uninstall'], { env });
      expect(readFilesRecursively(harness.home)).toEqual(before);
    }
  },
);

cliTest('uninstall removes a settings file that install created', {}, async (harness) => {
  mkdirSync(join(harness.home, '.claude'));
  await harness.marathon(['install']);
  expect((await harness.getStatus()).hooks).toBe('on');
  await harness.marathon(['uninstall']);
  expect(readFilesRecursively(harness.home)).toEqual({});
});

cliTest('install does not modify a settings file with invalid JSON', {}, async (harness) => {
  writeFiles(harness.home, { '.claude/settings.json': '{ "model": ' });
  expect(await harness.marathon(['install'])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('line 1 is not valid JSON'),
  });
  expect(readFilesRecursively(harness.home)).toEqual({ '.claude/settings.json': '{ "model": ' });
});
