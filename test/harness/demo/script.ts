// The demo's model script. Its tool calls are executed: files are written and commands run.
import {
  callShell,
  callWriteFile,
  replyStructured,
  reportComplete,
  type Script,
  scriptAcrossLegs,
  scriptRoles,
  scriptTurns,
  writeHandoff,
} from '../model/index.ts';
import {
  BUGGY_WRITER_SOURCE,
  FIXED_READER_SOURCE,
  FIXED_TEST_SOURCE,
  READER_SOURCE,
  WRITER_SOURCE,
} from './project.ts';

const createCharterKey = (name: string, weight: number, five: string, eight: string, ten: string) => ({
  name,
  weight,
  five,
  eight,
  ten,
});

const kickoff = scriptTurns(
  callShell('cat read.js write.js csv.test.js'),
  replyStructured({
    title: 'Read and write quoted CSV fields',
    keys: [
      createCharterKey(
        'Correctness',
        50,
        'Common files work.',
        'Every RFC 4180 file works.',
        'Bad input gets a clear error too.',
      ),
      createCharterKey('Tests', 30, 'The old tests pass.', 'Each quoting rule has a test.', 'So has each edge case.'),
      createCharterKey(
        'Speed',
        20,
        'Large files are slow.',
        'Time grows with the size.',
        '100,000 rows take under a second.',
      ),
    ],
    targets: [{ text: 'No dependency is added', command: '! grep -qi dependencies package.json', goal: null }],
    checks: [],
    redOutsideTask: [],
    limit: { usd: null, hours: null },
    hasTask: true,
    answers: [],
    questions: [
      {
        text: 'What should the reader do with a quote that is never closed?',
        options: ['Throw an error that names the row', 'Take the rest of the file as one field'],
        default: 0,
      },
    ],
    splits: false,
  }),
);

const TITLE = 'Read and write quoted CSV fields';
const SUMMARY =
  'The reader and the writer handle commas, quotes and line breaks inside a field. Bad quoting throws an error that names the row.';

const worker = scriptAcrossLegs(
  callShell('cat read.js'),
  callWriteFile('read.js', READER_SOURCE),
  callShell('git commit -qam "Read quoted fields"'),
  writeHandoff({ progress: 'The reader handles quotes.', nextSteps: 'Quote fields in write.js.' }),

  callWriteFile('write.js', BUGGY_WRITER_SOURCE),
  callShell('git commit -qam "Quote fields that need it"'),
  // A false completion claim: one test still fails.
  reportComplete(`${TITLE}\nAll tests should pass now.`),

  callWriteFile('write.js', WRITER_SOURCE),
  callShell('node --test && git commit -qam "Double the quotes inside a field"'),
  reportComplete(`${TITLE}\n${SUMMARY}`),

  callWriteFile('read.js', FIXED_READER_SOURCE),
  callWriteFile('csv.test.js', FIXED_TEST_SOURCE),
  callShell('node --test && git commit -qam "Keep a last field that is empty"'),
  reportComplete(`${TITLE}\n${SUMMARY}`),
);

const buildReadCommand = (code: string) => `node -e "import('./read.js').then(({ read }) => ${code})"`;
const EMPTY_LAST_FIELD_COMMAND = buildReadCommand("console.log(JSON.stringify(read('a,')))");
const MANY_ROWS_COMMAND = buildReadCommand(
  "{ const start = Date.now(); read('a,b\\n'.repeat(100000)); process.exit(Date.now() - start < 5000 ? 0 : 1); }",
);

const LOST_ROW_DEFECT = {
  severity: 'critical',
  title: 'A last row that ends in an empty field is lost',
  location: 'read.js:5',
  reproduce: "read('a,') gives [], not [['a', '']]",
  reopens: null,
  newEvidence: null,
};

/** Both reviewers run the reader and score its output. The second also wrongly scores it as slow, causing a dispute. */
const reviewer: Script = (conversation) => {
  if (conversation.turn === 1) return callShell(EMPTY_LAST_FIELD_COMMAND);
  const isSecondReviewer = conversation.model.includes('sonnet');
  const isFixed = conversation.toolResults[0]?.includes('[["a",""]]') ?? false;
  const createScore = (name: string, value: number, evidence: string) => ({ key: name, score: value, evidence });
  const openIds = new Set(conversation.firstMessage.match(/\bD\d+\b/g));
  return replyStructured({
    scores: [
      isFixed
        ? createScore('Correctness', isSecondReviewer ? 9 : 10, "read('a,') keeps the empty field.")
        : createScore('Correctness', isSecondReviewer ? 6 : 7, LOST_ROW_DEFECT.reproduce),
      isFixed
        ? createScore('Tests', 9, 'Six tests pass, the edge case among them.')
        : createScore('Tests', 7, 'No test has an empty last field.'),
      isSecondReviewer && !isFixed
        ? createScore('Speed', 5, 'The regular expression looks quadratic.')
        : createScore('Speed', 9, 'One pass over the text.'),
    ],
    targets: [],
    openDefects: [...openIds].map((id) => ({
      id,
      fixed: isFixed,
      evidence: `read('a,') gives ${conversation.toolResults[0]}`,
    })),
    newDefects: isFixed ? [] : [LOST_ROW_DEFECT],
    assessment: isFixed
      ? 'Quoting works in both directions, and is tested.'
      : 'Quoting works, but the reader can lose a row.',
    checkByHand: isFixed ? ['Open a written file in the spreadsheet that your users have.'] : [],
  });
};

const adjudicator = scriptTurns(
  callShell(`${MANY_ROWS_COMMAND} && echo quick`),
  replyStructured({
    rulings: [
      {
        point: 'Speed',
        side: 'kinder',
        score: 9,
        reason: 'The expression is sticky, so the text is read once: 100,000 rows are read at once.',
        command: MANY_ROWS_COMMAND,
        exitsZero: true,
        screenshot: null,
      },
      {
        point: 'Correctness',
        side: 'stricter',
        score: 6,
        reason: 'A row is lost without a word.',
        command: EMPTY_LAST_FIELD_COMMAND,
        exitsZero: true,
        screenshot: null,
      },
    ],
  }),
);

export const demoScript = scriptRoles({ kickoff, worker, reviewer, adjudicator });
