import type { Defect, Round } from '../../gate/review.ts';
import type { DiffSize, LegEndReason } from '../../run/journal/schemas.ts';
import { listAllQuestions } from '../../run/pull-request.ts';
import type { CommandRecord, Leg, State } from '../../run/state.ts';
import { formatDollars, formatDuration, formatScore, pluralize } from '../../text/format.ts';
import { formatInterpretation } from '../command-outcome.ts';
import {
  type Doc,
  details,
  type Inline,
  joinInline,
  link,
  list,
  paragraph,
  relativeTime,
  section,
  strong,
  table,
} from '../document.ts';
import { formatInlineText } from '../from-markdown.ts';
import { formatModelName } from '../log-lines.ts';
import { formatAnswer } from './questions.ts';
import { truncateList } from './truncate-list.ts';
import { sumAgentUsage } from './usage.ts';

const MAX_VISIBLE_LEGS = 15;
const MAX_VISIBLE_JOBS = 10;
const MAX_EXPANDED_COMMANDS = 3;

const END_REASON_LABELS: Readonly<Record<LegEndReason, string>> = {
  finished: 'handed over',
  context: 'context full',
  turns: 'turn limit',
  deadline: "job's time up",
  budget: 'budget low',
  'leg-budget': 'leg budget',
  stopped: 'stopped',
  outage: 'model unavailable',
  silent: 'went silent',
  crashed: 'crashed',
};

function formatEndReason({ ending, handoff }: Leg): string {
  if (!ending) return 'running';
  let claim: string | undefined;
  if (handoff?.status === 'complete') claim = 'said done';
  else if (handoff?.status === 'blocked') claim = 'said blocked';
  const labels = [
    (ending !== 'finished' || !claim) && END_REASON_LABELS[ending],
    claim,
    handoff?.recovery && 'recovery handoff',
  ];
  return labels.filter(Boolean).join(', ');
}

export const formatDiffSize = ({ files, added, removed }: DiffSize): string =>
  files === 0 ? 'no change' : `${pluralize(files, 'file')}, +${added} −${removed}`;

export function renderLegs(state: State): Doc {
  if (state.legs.length === 0) return undefined;
  const visibleLegs = state.legs.slice(-MAX_VISIBLE_LEGS).reverse();
  const rows = visibleLegs.map((leg) => [
    link(String(leg.number), state.jobs[leg.job]?.url),
    joinInline([formatEndReason(leg), leg.diff && formatDiffSize(leg.diff), formatModelName(leg.model)], '; '),
    leg.endedAt !== undefined && formatDuration(leg.endedAt - leg.startedAt),
    formatDollars(sumAgentUsage(state, [leg.agent]).usd),
  ]);
  const jobs = state.jobs.slice(-MAX_VISIBLE_JOBS);
  const links = jobs
    .map(({ url }, index) => url && link(`job ${state.jobs.length - jobs.length + index + 1}`, url))
    .reverse();
  return details(
    `${pluralize(state.legs.length, 'leg')}${state.start.github ? ` in ${pluralize(state.jobs.length, 'job')}` : ''}`,
    table(['Leg', 'Result', 'Time', 'Cost'], rows, 2),
    state.legs.length > visibleLegs.length && paragraph(`The latest ${visibleLegs.length} are shown.`),
    links.some(Boolean) && paragraph('Logs: ', joinInline(links)),
  );
}

function renderRulings({ number, rulings = [] }: Round): Inline[] {
  return rulings.map(({ point, overturned, score: ruledScore, reason, evidence }) => [
    strong(`Round ${number}, `, formatInlineText(point), ':'),
    overturned ? ' the kinder view won' : ' the stricter view stands',
    ruledScore === null ? '. ' : `, ${formatScore(ruledScore)}. `,
    formatInlineText(reason, 600),
    evidence !== '' && [' Evidence: ', formatInlineText(evidence, 400)],
  ]);
}

function renderObjection({ id, objection }: Defect): Inline[] {
  if (!objection?.ruling) return [];
  const { overturned, reason, evidence } = objection.ruling;
  return [
    [
      strong(`${id}, disputed by a worker:`),
      overturned ? ' dismissed. ' : ' upheld. ',
      formatInlineText(reason, 600),
      ' Evidence: ',
      formatInlineText(evidence, 400),
    ],
  ];
}

/** Renders the answers (including defaults), dropped checks and the rulings of `rounds`, oldest first. */
export function renderDecisionLines(state: State, rounds = state.task.gate.rounds): Inline[] {
  const { task } = state;
  const answers = listAllQuestions(state).map(formatAnswer).filter(Boolean);
  const dropped = task.verification.droppedChecks.map((command) => [
    'Dropped from the checks: ',
    formatInlineText(`\`${command}\``),
  ]);
  return [...answers, ...dropped, ...task.gate.defects.flatMap(renderObjection), ...rounds.flatMap(renderRulings)];
}

export function renderDecisions(state: State): Doc {
  const roundsWithRulings = state.task.gate.rounds.filter(({ rulings }) => rulings?.length);
  const visibleLines = renderDecisionLines(state, roundsWithRulings.slice(-3));
  return details(
    'Decisions and rulings',
    list(truncateList(visibleLines, 20, (line) => line)),
    roundsWithRulings.length > 3 && paragraph('Earlier rulings are in DECISIONS.md.'),
  );
}

function formatCommandRecord({ by, url, text, interpretation, effectiveAt }: CommandRecord): Inline {
  const wasApplied = interpretation.kind !== 'invalid' && interpretation.kind !== 'rejected';
  const effect =
    effectiveAt === undefined ? 'waiting to take effect' : [wasApplied && 'took effect ', relativeTime(effectiveAt)];
  return [
    link(by, url),
    ': “',
    formatInlineText(text.excerpt, 80),
    '” → ',
    formatInlineText(formatInterpretation(interpretation), 200),
    ' (',
    effect,
    ')',
  ];
}

/** Renders each command's interpretation and the time it took effect, newest first. */
export function renderCommandHistory(state: State): Doc {
  const newest = state.commands.slice(-30).reverse();
  const earlierCount = state.commands.length - MAX_EXPANDED_COMMANDS;
  return section(
    'What you said',
    list(newest.slice(0, MAX_EXPANDED_COMMANDS).map(formatCommandRecord)),
    details(
      pluralize(earlierCount, 'earlier command'),
      list(newest.slice(MAX_EXPANDED_COMMANDS).map(formatCommandRecord)),
    ),
  );
}

export function renderEarlierTasks(state: State): Doc {
  return details(
    pluralize(state.earlierTasks.length, 'earlier task'),
    list(
      truncateList(state.earlierTasks.toReversed(), 10, ({ title, usage: { usd, legsUsed } }) => [
        formatInlineText(title),
        `: ${formatDollars(usd)}, ${pluralize(legsUsed, 'leg')}`,
      ]),
    ),
  );
}
