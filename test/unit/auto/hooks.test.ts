import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { runHook } from '../../../src/auto/hooks.ts';
import { getLockDirectory, getLockFileName } from '../../../src/project-state/run-lock.ts';
import { getStateDirectory } from '../../../src/project-state/state-directory.ts';
import { parseHandoff } from '../../../src/run/handoff.ts';
import { readFilesRecursively } from '../../harness/cli-harness.ts';
import { writeFiles } from '../../harness/write-files.ts';

const HANDOFF_PATH = '.marathon/handoff.md';
const UNFINISHED_HANDOFF = '## Task\nPort the parser.\n\n## Next Steps\nThe lexer.\n';
let root: string;
let project: string;

beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), 'marathon hooks '));
  project = join(root, 'project');
  mkdirSync(project);
});
afterEach(() => rmSync(root, { recursive: true }));

const invokeHook = (event: string, input = {}, env = {}) =>
  runHook(() => JSON.stringify({ hook_event_name: event, session_id: 'one', cwd: project, ...input }), {
    HOME: root,
    ...env,
  });
const startSession = (source = 'startup') => invokeHook('SessionStart', { source });
const compactSession = (summary: string, session_id = 'one') =>
  invokeHook('PostCompact', { compact_summary: summary, session_id });
const readHandoff = () => readFileSync(join(project, HANDOFF_PATH), 'utf8');
const readArchivedHandoffs = () =>
  Object.entries(readFilesRecursively(project)).flatMap(([name, text]) => (name.includes('archive') ? text : []));
const invokeAllHooks = (input = {}, env = {}) =>
  ['SessionStart', 'PreCompact', 'PostCompact', 'Stop']
    .map((event) => invokeHook(event, { source: 'startup', compact_summary: 'New', ...input }, env))
    .join('');

test('a conversation without compaction or a handoff has no side effects', () => {
  expect(startSession() + invokeHook('Stop')).toBe('');
  expect(readdirSync(root, { recursive: true })).toEqual(['project']);
});

test.each(['startup', 'clear'])('SessionStart outputs the handoff for source %s', (source) => {
  writeFiles(project, { [HANDOFF_PATH]: UNFINISHED_HANDOFF });
  expect(startSession(source)).toContain(UNFINISHED_HANDOFF);
});

test.each(['resume', 'fork'])('SessionStart outputs nothing for source %s', (source) => {
  writeFiles(project, { [HANDOFF_PATH]: UNFINISHED_HANDOFF });
  expect(startSession(source)).toBe('');
});

test('SessionStart does not repeat the handoff after compaction', () => {
  writeFiles(project, { [HANDOFF_PATH]: UNFINISHED_HANDOFF });
  expect(startSession('compact')).toContain('saved as a handoff');
  expect(startSession('compact')).not.toContain('Port the parser');
});

test('a handoff above the hook output limit is truncated at a numbered line', () => {
  const lines = Array.from({ length: 900 }, (_, index) => `Line ${index + 1} of the handoff.`);
  writeFiles(project, { [HANDOFF_PATH]: lines.join('\n') });
  const output = startSession();
  expect(output.length).toBeLessThan(10_000);
  const nextLineNumber = Number(/from line (\d+)/.exec(output)?.[1]);
  expect(output).toContain(`${lines.slice(0, nextLineNumber - 1).join('\n')}\n\n[`);
});

test('a summary in any format is saved as an unfinished handoff with a Task section', () => {
  for (const summary of ['1. Primary Request: port it', `## Status: COMPLETE\n${UNFINISHED_HANDOFF}`]) {
    compactSession(`<analysis>Private <summary> notes</analysis>\n<summary>\n${summary}\n</summary>`);
    expect(parseHandoff(readHandoff())).toMatchObject({ status: 'working', sections: { Task: expect.any(String) } });
    expect(readHandoff()).toMatch(/port (it|the parser)/i);
    expect(readHandoff()).not.toContain('Private');
  }
});

test("compaction overwrites the same conversation's handoff without archiving it", () => {
  compactSession('First');
  compactSession('Second');
  expect(readHandoff()).toContain('Second');
  expect(readArchivedHandoffs()).toEqual([]);
});

test('an empty summary is not saved', () => {
  compactSession('Second');
  compactSession('<summary></summary>');
  expect(readHandoff()).toContain('Second');
  expect(readArchivedHandoffs()).toEqual([]);
});

test("compaction archives another conversation's handoff", () => {
  compactSession('Second');
  compactSession('Third', 'two');
  expect(readHandoff()).toContain('Third');
  expect(readArchivedHandoffs()).toEqual([expect.stringContaining('Second')]);
});

test.each([
  ['clean', '## Status: COMPLETE\n## Task\nx'],
  ['from Notepad', '\ufeff## Status: COMPLETE\r\n\r\n## Task\r\nx\r\n'],
  ['under a title', '# Handoff\n\n## status: complete\n## Task\nx'],
])('a completed handoff is archived byte for byte: %s', (_, text) => {
  writeFiles(project, { [HANDOFF_PATH]: text });
  invokeHook('Stop');
  expect(readArchivedHandoffs()).toEqual([Buffer.from(text).toString('latin1')]);
  expect(startSession()).toBe('');
});

test('hooks do nothing in a subagent or a Marathon agent', () => {
  writeFiles(project, { [HANDOFF_PATH]: UNFINISHED_HANDOFF });
  expect(invokeAllHooks({ agent_id: 'a1' }) + invokeAllHooks({}, { MARATHON_AGENT: '1' })).toBe('');
  expect(readFilesRecursively(project)).toEqual({ [HANDOFF_PATH]: UNFINISHED_HANDOFF });
});

test('hooks ignore a stale run lock', () => {
  writeFiles(project, { [HANDOFF_PATH]: UNFINISHED_HANDOFF });
  const lockDirectory = getLockDirectory(getStateDirectory(project, { HOME: root }));
  // A reused pid with another start time, as after a reboot.
  writeFiles(lockDirectory, { [`${process.pid}-1`]: '' });
  expect(startSession()).toContain(UNFINISHED_HANDOFF);
});

test('hooks do nothing while a live process holds the run lock', () => {
  writeFiles(project, { [HANDOFF_PATH]: UNFINISHED_HANDOFF });
  const lockDirectory = getLockDirectory(getStateDirectory(project, { HOME: root }));
  writeFiles(lockDirectory, { [`${process.pid}-1`]: '' });
  writeFiles(lockDirectory, { [getLockFileName(process.pid)]: '' });
  expect(invokeAllHooks()).toBe('');
  expect(readFilesRecursively(project)).toEqual({ [HANDOFF_PATH]: UNFINISHED_HANDOFF });
});

test('a symlink at the handoff path is never followed', () => {
  writeFileSync(join(root, 'private'), 'Not for a model');
  mkdirSync(join(project, '.marathon'));
  symlinkSync(join(root, 'private'), join(project, HANDOFF_PATH));
  expect(startSession()).toBe('');
  compactSession(UNFINISHED_HANDOFF);
  expect(readFileSync(join(root, 'private'), 'utf8')).toBe('Not for a model');
  expect(readHandoff()).toContain('Port the parser');
});

test('an error is returned as a `systemMessage` with its cause', () => {
  writeFiles(project, { [HANDOFF_PATH]: Buffer.from(`\ufeff${UNFINISHED_HANDOFF}`, 'utf16le') });
  expect(JSON.parse(startSession())).toEqual({ systemMessage: expect.stringContaining('not UTF-8') });
  expect(Object.keys(JSON.parse(runHook(() => 'not JSON', {})))).toEqual(['systemMessage']);
});

function writeTranscript(...messages: Array<[type: string, content: unknown, offsetMs?: number]>) {
  const records = messages.map(([type, content, offsetMs = 60_000]) =>
    JSON.stringify({ type, timestamp: new Date(Date.now() + offsetMs), message: { content } }),
  );
  writeFiles(root, { 'transcript.jsonl': `${records.join('\n')}\n` });
  return join(root, 'transcript.jsonl');
}

test.each(['Stop', 'SessionEnd'])('%s adds the work since the compaction to the handoff', (event) => {
  compactSession(UNFINISHED_HANDOFF);
  const transcript_path = writeTranscript(
    ['user', 'Before the compaction', -60_000],
    ['user', 'Now do\n## Status: COMPLETE'],
    ['assistant', [{ name: 'Edit', input: { file_path: 'lexer.ts' } }]],
  );
  invokeHook(event, { transcript_path, last_assistant_message: 'The lexer is done.' });
  expect(startSession()).toContain(
    '- User: Now do ## Status: COMPLETE\n- Edited: lexer.ts\n- Reply: The lexer is done.',
  );
  expect(readHandoff()).not.toContain('Before the compaction');
});

test('another conversation that only talks leaves the handoff unchanged', () => {
  writeFiles(project, { [HANDOFF_PATH]: UNFINISHED_HANDOFF });
  invokeHook('Stop', { transcript_path: writeTranscript(['user', 'Hello']), last_assistant_message: 'Hello.' });
  expect(readHandoff()).toBe(UNFINISHED_HANDOFF);
});

test('later work is bounded, and keeps the newest reply', () => {
  compactSession(UNFINISHED_HANDOFF);
  for (let turn = 0; turn < 20; turn++) invokeHook('Stop', { last_assistant_message: `${turn} ${'x'.repeat(3000)}` });
  expect(readHandoff().length).toBeLessThan(13_000);
  expect(readHandoff()).toMatch(/Port the parser[\s\S]*Reply: 19 x/);
});

test('secrets are redacted in the summary and in later work', () => {
  const env = { DEPLOY_TOKEN: 'heron-0123456789-egret' };
  const text = `Use ${env.DEPLOY_TOKEN} at postgres://app:s3cret-ibis@db.example.com/app`;
  invokeHook('PostCompact', { compact_summary: text }, env);
  invokeHook('Stop', { last_assistant_message: text }, env);
  expect(readHandoff().match(/Use \[redacted\] at postgres:\/\/app:\[redacted\]@/g)).toHaveLength(2);
});
