import type { Target } from '../../gate/charter.ts';
import { MIN_KEY_SCORE } from '../../gate/scores.ts';
import { getChecks, getTargets } from '../../run/selectors.ts';
import type { State } from '../../run/state.ts';
import { type Doc, details, type Inline, lines, list, paragraph, section, statusIcon, strong } from '../document.ts';
import { formatInlineText } from '../from-markdown.ts';
import { formatCheckResult, formatCommandSpan, formatGoal, renderInstallLines } from './evidence.ts';
import { truncateList } from './truncate-list.ts';

function formatTarget(target: Target): Inline {
  const { number, text, command, goal } = target;
  const condition = goal ? ` prints ${formatGoal(target)}` : ' passes';
  const verification = command === null ? 'reviewers judge it' : [formatCommandSpan(command), condition];
  return [strong(`Target ${number}:`), ' ', formatInlineText(text), ' (', verification, ')'];
}

/** Renders the completion criteria. `showLevels` adds each key's descriptions of the scores 5, 8 and 10. */
export function renderCharter(state: State, { showLevels }: { showLevels: boolean }): Doc {
  const { charter: taskCharter, kickoff } = state.task.gate;
  const keys = taskCharter?.keys ?? [];
  const totalWeight = keys.reduce((sum, { weight }) => sum + weight, 0);
  const checks = truncateList(getChecks(state), 15, (command) => {
    const baselineResult = kickoff?.baseline.find((result) => result.command === command);
    return baselineResult ? [formatCheckResult(baselineResult), ' before the work'] : formatCommandSpan(command);
  });
  return [
    taskCharter?.fallback &&
      paragraph(
        statusIcon('warn'),
        'The kickoff gave no valid charter in two tries, so the run goes on with a one-key charter.',
      ),
    keys.length > 0 &&
      section(
        'What done means',
        paragraph(
          `A total of ${state.settings.passMark} or more from the reviewers, with no key under ${MIN_KEY_SCORE}, no critical defect, every target met and every check green.`,
        ),
        list(
          keys.map(({ name, weight, eight }) => [
            strong(formatInlineText(name)),
            ` (${Math.round((100 * weight) / totalWeight)}%): `,
            formatInlineText(eight, 400),
          ]),
        ),
        showLevels &&
          details(
            'What 5, 8 and 10 look like',
            keys.map(({ name, five, eight, ten }) => [
              paragraph(strong(formatInlineText(name))),
              list(
                Object.entries({ 5: five, 8: eight, 10: ten }).map(([level, text]) => [
                  `${level}: `,
                  formatInlineText(text, 400),
                ]),
              ),
            ]),
          ),
      ),
    section('Targets', lines(...truncateList(getTargets(state), 20, formatTarget))),
    section('Checks', lines(...checks, ...renderInstallLines(state))),
  ];
}
