// Simulated model behavior. The task is to write `work/1` to `work/N`; each note requests one more file.
// The worker that writes `work/2` also writes `lib/2`, which git ignores and no check needs.
import type { AgentRequest } from '../../src/agents/agent.ts';
import type { AgentBehavior, AgentTurn } from './agents.ts';
import {
  ADAPTER_FILE,
  FAILING_TEST,
  FIX_FILE,
  hasFailingTest,
  NEW_API_FILE,
  type SimulationEnvironment,
} from './environment.ts';
import { CONFLICT_MARKER } from './git.ts';
import type { MemoryDirectory } from './workspace.ts';

const KEYS = ['Works', 'Tested', 'Tidy'];
const matchAll = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, capture]) => capture as string);

/** Responds to each note, and sometimes disputes a defect or asks a question. */
function formatEntries({ random }: SimulationEnvironment, transcript: string, ownsNotes: boolean) {
  const disputedIds = matchAll(transcript, /^- (D\d+) \(/gm).filter(() => random.chance(0.3));
  return [
    '',
    ...matchAll(transcript, /\(Note (\d+)\)/g).map((number) => `Note ${number}: ${ownsNotes ? 'done' : 'not mine'}`),
    ...disputedIds.map((id) => `Dispute ${id}: It works.`),
    random.chance(0.2) ? `Question for the person: Is ${random.between(1, 9)} right? Assuming: yes` : '',
  ].join('\n');
}

function createWorkerBehavior(simulation: SimulationEnvironment, directory: MemoryDirectory): AgentBehavior {
  const { random } = simulation;
  let remainingWrites = random.between(1, 4);
  let transcriptLengthAtHandoff = -1;
  const writtenPaths = new Set<string>();
  const omitsHandoff = random.chance(0.1);
  const alwaysClaimsCompletion = random.chance(0.1);
  const createWriteTurn = (path: string, text = 'done'): AgentTurn => ({
    execute() {
      const isIgnored =
        path.startsWith('work/') && !directory.files.has(path) && simulation.shouldInjectFault('ignored file');
      (isIgnored ? directory.ignoredFiles : directory.files).set(path, text);
      if (path === 'work/2') directory.ignoredFiles.set('lib/2', 'ignored');
      writtenPaths.add(path);
      remainingWrites--;
    },
  });
  let appliedReviewFix = false;
  const usesEntries = simulation.config.findsMajorDefects;
  const declinesNotes = usesEntries && random.chance(0.5);
  const restoresTest = simulation.config.deletesTest && random.chance(0.3);

  return (transcript) => {
    const brief = /<your-brief>([\s\S]*?)<\/your-brief>/.exec(transcript)?.[1] ?? '';
    const assignedPaths =
      /Other workers/.test(brief) && !transcript.includes('<red-check>')
        ? matchAll(brief, /(work\/\d+)/g)
        : simulation.expectedPaths;
    const ownsNotes = !(declinesNotes && /Other workers/.test(brief));
    const expectedPaths = [...(ownsNotes ? matchAll(transcript, /Also write (notes\/\d+)/g) : []), ...assignedPaths];
    if (directory.files.has(NEW_API_FILE)) expectedPaths.push(ADAPTER_FILE);
    // A worker believes that an ignored file is committed until it is told otherwise.
    const isWritten = (path: string) =>
      directory.files.has(path) ||
      writtenPaths.has(path) ||
      (directory.ignoredFiles.has(path) && !transcript.includes('<only-on-your-side>'));
    const conflictedPath = [...directory.files].find(([, text]) => text.includes(CONFLICT_MARKER))?.[0];
    const missingPath = expectedPaths.find((path) => !isWritten(path) && !transcript.includes(`${path} was not saved`));
    const needsReviewFix = transcript.includes('<to-fix>') && !appliedReviewFix;

    if (remainingWrites > 0 && !transcript.includes('Marathon: w')) {
      if (conflictedPath) return createWriteTurn(conflictedPath, `both ${simulation.clock.now()}`);
      if (hasFailingTest(directory.files)) return { execute: () => void directory.files.delete(FAILING_TEST.path) };
      if (restoresTest && transcript.includes('<test-change>') && !directory.files.has(FIX_FILE)) {
        return { execute: () => void directory.files.set(FIX_FILE, 'done').set(FAILING_TEST.path, FAILING_TEST.text) };
      }
      if (missingPath) return createWriteTurn(missingPath);
      if (needsReviewFix) {
        appliedReviewFix = true;
        return createWriteTurn('shared', `polish ${simulation.clock.now()}`);
      }
    }
    if (transcriptLengthAtHandoff === transcript.length || (omitsHandoff && !transcript.includes('Marathon: write')))
      return { text: 'Over to you.' };
    transcriptLengthAtHandoff = transcript.length;
    const status =
      alwaysClaimsCompletion || (!missingPath && !conflictedPath && !needsReviewFix)
        ? '## Status: COMPLETE\nWrite the files\n\n'
        : '';
    if (status) for (const path of expectedPaths) simulation.acknowledgedPaths.add(path);
    const entries = usesEntries ? formatEntries(simulation, transcript, ownsNotes) : '';
    return {
      execute: () =>
        directory.writeFile('handoff.md', `${status}## Task\nFiles\n## Next Steps\n${missingPath}${entries}`),
    };
  };
}

function createKickoffAnswer({ random, config }: SimulationEnvironment) {
  const question = { text: 'Which way?', options: ['This', 'That'], default: 0 };
  return {
    title: 'Write the files',
    approach: 'One at a time.',
    keys: KEYS.map((name) => ({ name, weight: 10, five: 'half', eight: 'good', ten: 'perfect' })),
    targets: random.chance(0.3)
      ? [{ text: 'None left', command: 'count', goal: { compare: 'at most', value: 0 } }]
      : [],
    checks: [],
    redOutsideTask: [],
    limit: { usd: null, hours: null },
    hasTask: true,
    answers: [],
    splits: config.splits,
    questions: random.chance(0.2) ? [question] : [],
  };
}

function createPlanAnswer({ random, expectedPaths }: SimulationEnvironment, transcript: string) {
  if (transcript.includes('one brief for the whole task'))
    return {
      approach: 'All at once.',
      briefs: [{ id: 'all', goal: 'Write all', files: [], howToCheck: '', dependsOn: [] }],
    };
  const briefs = expectedPaths.map((path, index) => ({
    id: `b${index}`,
    goal: `Write ${path}`,
    files: [path],
    howToCheck: 'look',
    dependsOn: index > 0 && random.chance(0.2) ? [`b${index - 1}`] : [],
  }));
  return { briefs };
}

function createReviewAnswer(simulation: SimulationEnvironment, directory: MemoryDirectory, transcript: string) {
  const { random } = simulation;
  const full = transcript.includes('Review in full');
  const strict = random.chance(simulation.config.strictness);
  const scores = KEYS.filter(() => full || random.chance(0.7)).map((key) => ({
    key,
    score: strict ? random.between(5, 9) : 9,
    evidence: 'ran it',
  }));
  const critical = {
    severity: 'critical',
    title: `Broken ${simulation.clock.now()}`,
    location: 'shared:1',
    reproduce: 'run it',
    command: random.pick([null, 'reproduce nothing', `reproduce ${directory.files.get('shared')}`]),
    reopens: null,
    newEvidence: null,
  };
  const majors = simulation.config.findsMajorDefects && random.chance(0.5) ? [{ ...critical, severity: 'major' }] : [];
  simulation.reviews.push({ commit: directory.position.commit, full });
  return {
    scores,
    targets: [],
    assessment: 'Getting there.',
    checkByHand: [],
    testRulings: matchAll(transcript, /^(T\d+) \(/gm).map((id) => ({ id, justified: !strict, evidence: 'read it' })),
    openDefects: matchAll(transcript, /- (D\d+) \(/g).map((id) => ({ id, fixed: !strict, evidence: 'tried it' })),
    newDefects: strict && random.chance(0.3) ? [critical] : majors,
  };
}

function createRulingsAnswer({ random }: SimulationEnvironment, transcript: string) {
  const createRuling = (point: string) => ({
    point,
    side: random.pick(['stricter', 'kinder']),
    score: 9,
    reason: 'Tried it.',
    command: random.pick(['test', null]),
    exitsZero: true,
    screenshot: null,
  });
  return { rulings: matchAll(transcript, /Point "(\w+)"/g).map(createRuling) };
}

export function createAgentBehavior(
  simulation: SimulationEnvironment,
  { role, systemPrompt }: AgentRequest,
  directory: MemoryDirectory,
): AgentBehavior {
  if (role === 'worker') return createWorkerBehavior(simulation, directory);
  const createOutput = (transcript: string) => {
    if (role === 'reviewer') return createReviewAnswer(simulation, directory, transcript);
    if (role === 'adjudicator') return createRulingsAnswer(simulation, transcript);
    if (role === 'answerer') return { answer: 'Because.', isRequest: false };
    return systemPrompt.includes('kickoff')
      ? createKickoffAnswer(simulation)
      : createPlanAnswer(simulation, transcript);
  };
  return (transcript) =>
    simulation.random.chance(0.05) ? { text: 'PASS' } : { text: '', output: createOutput(transcript) };
}
