import { describe, expect, test } from '@jest/globals';
import { extractCommand } from '../../../src/commands/extract-command.ts';
import { parseCommand, parseTaskSettings } from '../../../src/commands/parse.ts';

function parseCommentBody(body: string) {
  const { addressed, text } = extractCommand(body);
  return addressed ? parseCommand(text) : undefined;
}

const continueCommand = (more = {}, overrides = {}) => ({ kind: 'continue', more, overrides });
const configureCommand = (overrides: object) => ({ kind: 'configure', overrides });
const messageCommand = (overrides = {}) => ({ kind: 'message', overrides });
const invalidCommand = (ask: string) => ({ kind: 'invalid', ask: expect.stringContaining(ask) });
const optionAnswer = (question: number, option: string) => ({ question, option });
const answersCommand = (answerList: object[], agree = false) => ({
  kind: 'answers',
  answers: answerList,
  agree,
});
const CLAUDE_MODELS = ['sonnet', 'opus'];

/** Each row is the expected command, followed by the inputs after `/marathon` that must parse to it. */
const PARSE_CASES: Array<[object, ...string[]]> = [
  [
    { kind: 'progress' },
    'progress',
    'Progress?',
    'STATUS',
    'status please',
    '进度',
    '进度？',
    'what’s the status?',
    'How is it going?',
  ],
  [{ kind: 'help' }, 'help', 'Help!', '--help', '?'],
  [
    { kind: 'stop' },
    'stop',
    'Stop.',
    'STOP!!',
    'stop please',
    'Please stop',
    'stop now, thanks',
    '`stop`',
    '“stop”',
    '**stop**',
  ],
  [
    { kind: 'stop' },
    'cancel',
    'stop the run',
    'Can you stop?',
    'stop 🛑',
    'ｓｔｏｐ',
    'stop\n\nThanks!',
    'stop, I’ll take it from here',
  ],
  [{ kind: 'stop' }, 'stop\n\nThis is going the wrong way.', '\nstop'],
  [continueCommand(), '', 'continue', 'Continue.', 'resume', 'keep going!', 'ok, continue', 'please continue'],
  [
    continueCommand({ usd: 20 }),
    'continue with $20 more',
    'Continue with 20 USD more.',
    'continue with another $20',
    'continue +$20',
  ],
  [
    continueCommand({ usd: 20 }),
    '$20 more',
    'add $20',
    'budget +$20',
    'continue, with 20 more dollars',
    'add $20 to the budget',
  ],
  [continueCommand({ legs: 20 }), 'continue with 20 more legs', 'continue with 20 legs more'],
  [continueCommand({ hours: 2 }), 'continue for 2 more hours', 'continue with 120 min more'],
  [continueCommand({ hours: 1 }), 'continue for another hour'],
  [continueCommand({ usd: 20, hours: 2 }), 'continue with $20 and 2 hours more'],
  [
    continueCommand({}, { budget: { usd: 100 } }),
    'continue with budget $100',
    'Continue. Budget $100.',
    'budget $100\n/marathon continue',
  ],
  [continueCommand({}, { budget: { usd: null, hours: null } }), 'continue with unlimited budget'],
  [{ ...continueCommand(), note: true }, 'continue\n\nand use tabs', 'Continue. Use Postgres.'],
  [
    messageCommand(),
    'Add a summariser. Use gpt-4o.',
    'Train it.\nModel: resnet50',
    'Fix it.\ncheck: login works after a reset',
  ],
  [
    configureCommand({ check: ['./check.sh', 'phpunit --stop-on-failure'] }),
    'check: ./check.sh\ncheck: phpunit --stop-on-failure',
  ],
  [{ ...continueCommand({ usd: 20 }), note: true }, 'continue with $20 more\n\nDo the parser first.'],
  [
    configureCommand({ budget: { hours: 8 } }),
    'budget 8 hours',
    'Budget: 8h.',
    'set the budget to 8 hours',
    'budget\u00a08\u00a0hours',
  ],
  [configureCommand({ budget: { usd: 20, hours: 8 } }), 'budget $20, 8h', 'budget = 20 USD and 8 hours'],
  [configureCommand({ budget: { usd: 2.5 } }), 'budget $2.50'],
  [configureCommand({ budget: { usd: null, hours: null } }), 'budget unlimited'],
  [configureCommand({ budget: { legs: 80 } }), 'max legs 80', 'budget 80 legs'],
  [
    configureCommand({ workers: ['gpt-6.3-astra'] }),
    'workers to Astra',
    'Switch workers to astra.',
    'use Astra',
    'model: gpt-6.3-astra',
  ],
  [
    configureCommand({ workers: CLAUDE_MODELS }),
    'switch to all Claude',
    'workers claude',
    'workers: Sonnet, then Opus',
  ],
  [configureCommand({ workers: ['acme/large-2'] }), 'workers to acme/large-2'],
  [
    configureCommand({ gate: ['sonnet', 'gpt-6.3-astra'] }),
    'gate Sonnet plus Astra',
    'gate: sonnet+astra',
    'Gate Sonnet and Astra.',
  ],
  [configureCommand({ gate: [] }), 'gate off', 'Gate: off', 'no gate', 'turn the gate off'],
  [configureCommand({ mode: 'fast' }), 'mode fast', 'Fast mode!', 'switch to fast mode'],
  [configureCommand({ mode: 'solo', budget: { usd: 5, hours: 1 } }), 'budget $5, 1h, mode solo'],
  [configureCommand({ passMark: 90 }), 'pass mark 90', 'Pass-mark: 90%', 'raise the pass mark to 90'],
  [configureCommand({ dropTargets: [2] }), 'drop target 2', 'Remove target #2.'],
  [configureCommand({ dropTargets: [1, 3] }), 'drop targets 1 and 3'],
  [configureCommand({ check: ['npm test'] }), 'check: npm test', 'Check: `npm test`.', 'check: npm test.'],
  [configureCommand({ check: ['go vet ./...', 'cd a; make "x y"'] }), 'check: go vet ./...\r\ncheck: cd a; make “x y”'],
  [configureCommand({ check: [] }), 'check: none'],
  [
    configureCommand({ protect: ['test/**', '*.{md,txt}'] }),
    'protect: test/**, *.{md,txt}',
    'Protect: `test/**` and `*.{md,txt}`',
  ],
  [answersCommand([], true), 'agree', 'Agree.', 'I agree', 'agreed, thanks!', 'take the defaults'],
  [answersCommand([optionAnswer(2, 'B')]), '2B', '2b', '2 b', '2: B', 'Q2: b.', '2) B', '`2B`', '2B please'],
  [
    answersCommand([optionAnswer(1, 'A'), optionAnswer(3, 'C')]),
    '1a, 3c',
    '1A 3C',
    '1a and 3c',
    '1. a\r\n3. c',
    '- 1a\n- 3c',
  ],
  [answersCommand([optionAnswer(2, 'B')], true), '2B, agree', 'agree, 2b', '2B and agree to the rest'],
  [answersCommand([{ question: 2, text: 'use Postgres' }]), '2: use Postgres', '2:use Postgres'],
  [answersCommand([{ question: 2, text: 'a queue' }]), '2: a queue'],
  [
    answersCommand([optionAnswer(1, 'A'), { question: 2, text: 'use Postgres 16' }, optionAnswer(3, 'B')]),
    '1a, 2: use Postgres 16, 3b',
  ],
  [answersCommand([{ ...optionAnswer(2, 'B'), text: 'but keep the old API' }]), '2B, but keep the old API'],
  [
    { kind: 'question' },
    'why did you drop the cache?',
    'Why did you drop the cache',
    'Is 2B safe? I am not sure.',
    '为什么删掉缓存？',
  ],
  [
    messageCommand(),
    'stop using lodash',
    'continue with the parser first',
    'help users find the menu',
    'status codes should be 404',
  ],
  [
    messageCommand(),
    'progress bars flicker',
    'agree on one name for it',
    'budget is tight, keep it small',
    '3d charts are broken',
  ],
  [
    messageCommand(),
    '1. Fix the parser\n2. Add tests',
    'switch to Postgres',
    'workers crash on start',
    'gate the feature behind a flag',
  ],
  [messageCommand(), 'Check: that it builds on Windows', 'protect: the old API', 'stop\nusing lodash'],
  [
    messageCommand(),
    'Parse this:\n```\nbudget $900\n```',
    'Fix it.\n> budget $900',
    'Add more tests',
    'Add 3 tests',
    '10:30 is parsed wrongly',
  ],
  [
    messageCommand(),
    'Rename these.\nStop.\nStart.',
    'Add a test for a project with a budget of `$5000`',
    'continue with 3 modules first',
  ],
  [messageCommand({ budget: { hours: 8 } }), 'Port the parser. Budget 8 hours.', 'Budget 8h. Port it.'],
  [messageCommand({ gate: [], check: ['make test'] }), 'Port the parser.\r\n\r\ngate off\r\ncheck: make test'],
  [
    { kind: 'stop' },
    'stop. I will fix it myself',
    'Stop, this is wrong',
    'stop - wrong direction',
    'Stop working on this',
  ],
  [
    messageCommand(),
    'Stop. Use Postgres instead.',
    'Stop, start and pause buttons are missing',
    'Cancel, OK and Help are in the wrong order',
  ],
  [continueCommand({ usd: 20 }), 'increase the budget by $20', 'give it $20 more'],
  [answersCommand([], true), 'Agree 👍', 'i agree, go ahead', 'agree\n\nCheers,\nThe team'],
  [messageCommand({ budget: { usd: 20 } }), 'Port it. Budget $20.'],
  [configureCommand({ budget: { usd: 5 }, workers: ['sonnet'] }), 'Budget $5 and use Sonnet'],
  [configureCommand({ budget: { usd: 10 } }), 'reduce the budget to $10'],
  [{ ...continueCommand({ legs: 5 }), note: true }, 'continue with 5 more legs and fix the tests'],
  [{ kind: 'stop' }, 'cancel, wrong folder', 'please stop this', 'stop the job', 'STOP STOP STOP'],
  [invalidCommand("the run's budget"), 'Port the parser with a budget of $20', 'Port the parser with a $5 budget'],
  [invalidCommand('lost its amount'), 'Port it. Budget , 4 hours.', 'Port it. Budget .'],
  [invalidCommand('one command'), '1b. Budget $10.'],
  [invalidCommand('How much more'), 'continue with ten more legs', 'continue with more money'],
  [invalidCommand('Which target'), 'drop target two'],
  [invalidCommand('`stop`'), 'stpo', 'Stopp', 'sop'],
  [invalidCommand('`continue'), 'contine', 'contineu with $20 more'],
  [invalidCommand('`progress`'), 'progres'],
  [invalidCommand('`agree`'), 'agre', 'yes'],
  [invalidCommand('$20, 20 USD'), 'budget 20', 'budget 20 dolars', 'budget €20', 'Port the parser. Budget 20.'],
  [invalidCommand('`budget $20`'), 'budgte $20', '$20', 'budget'],
  [invalidCommand('How much more'), 'continue with 20 more', 'continue 20'],
  [invalidCommand('1 to 100'), 'pass mark 900'],
  [invalidCommand('`mode fast`'), 'mode fsat'],
  [invalidCommand('`astra`'), 'workers to Atsra'],
  [invalidCommand('which option'), '2', 'B'],
  [invalidCommand('one command'), 'stop\n/marathon continue'],
];

describe('parses the text after /marathon', () => {
  test.each(PARSE_CASES.flatMap(([command, ...inputs]) => inputs.map((text) => [text, command] as const)))(
    '%j',
    (text, command) => expect(parseCommentBody(`/marathon ${text}`)).toEqual(command),
  );
});

describe('detects a command', () => {
  test.each([
    '/Marathon Stop',
    '/MARATHON: stop',
    '/marathon, stop',
    '\ufeff/marathon stop\r\n',
    '  /marathon\tstop',
    '# A title\n\n/marathon stop',
    '> earlier words\n\n/marathon stop',
    '```\ncode\n```\n/marathon stop',
    '<!-- a template -->\n/marathon stop',
    'An odd ` backtick\n/marathon stop',
    'Mind the `<!--` there\n/marathon stop',
    '/marathon stop <!-- hidden -->',
    '/marathon stop\r\n\r\nOn Mon, 4 Jan 2027 at 09:00, Marathon <a@example.com>\r\nwrote:\r\n\r\n> /marathon continue',
    '/marathon stop\n\nSent from my iPhone\n\n> On Jan 4, 2027, at 9:00, Marathon wrote:\n> Running',
    '/marathon stop\n________________________________\nFrom: Marathon\nSent: Monday\n\n/marathon continue',
    '/marathon stop\n-- \nthe release team',
  ])('in %j', (body) => expect(parseCommentBody(body)).toEqual({ kind: 'stop' }));
});

describe('detects no command', () => {
  test.each([
    'Try /marathon stop',
    '`/marathon stop`',
    '> /marathon stop',
    '> they wrote\n/marathon stop',
    '    /marathon stop',
    '```\n/marathon stop\n```',
    '~~~sh\n/marathon stop',
    '````\n```\n/marathon stop\n```\n````',
    '- ```\n  /marathon stop\n  ```',
    'Write `this\n/marathon stop\n` there',
    '<!--\n\n/marathon stop\n-->',
    '<pre>\n/marathon stop\n</pre>',
    '<blockquote>\n\n/marathon stop\n\n</blockquote>',
    '/marathons are long',
    '/marathon-action is the name',
    '/marathon/7 is the branch',
    '/marathon.yml has it',
    'Thanks\n\n-----Original Message-----\n/marathon stop',
  ])('in %j', (body) => expect(parseCommentBody(body)).toBeUndefined());
});

test('returns a multi-line task verbatim, separate from the text before the prefix', () => {
  const task = 'Fix this:\n\n> TypeError\n\n```\n/marathon x\n```';
  expect(extractCommand(`It broke.\r\n/marathon ${task}`)).toMatchObject({
    addressed: true,
    before: 'It broke.',
    text: task,
  });
});

test('parses settings overrides from a task that is not a comment', () => {
  expect(parseTaskSettings('Can you port it? Pass mark 90.')).toEqual({ overrides: { passMark: 90 } });
});

test('rejects an invalid setting in a task that is not a comment', () => {
  expect(() => parseTaskSettings('Port it. Budget 20.')).toThrow('Write dollars');
});
