import type { State } from '../../run/state.ts';
import { MAX_WORKERS_BY_MODE, type RunSettings } from '../../settings/run-settings.ts';
import { formatDollarLimit, formatDuration, formatTokenCount, HOUR_MS, pluralize } from '../../text/format.ts';
import { truncateEnd } from '../../text/truncate.ts';
import { code, type Doc, type Inline, joinInline, list, strong } from '../document.ts';
import { formatModelName } from '../log-lines.ts';
import { isGitHubRun } from './command-hints.ts';
import { truncateList } from './truncate-list.ts';

const renderSetting = (name: string, value: Inline): Inline => [strong(`${name}:`), ' ', value];

function renderCodeList(values: readonly string[], maxCount = 15): Inline {
  if (values.length === 0) return 'none';
  const items = truncateList(values, maxCount, (value) => code(truncateEnd(value, 200)));
  return joinInline(items, ', ');
}

const formatMinutes = (count: number): string => formatDuration(count * 60_000);

/** Renders every effective limit, including defaults. */
export function renderSettingLines(settings: RunSettings, github: boolean): Inline[] {
  const { budget, gate, mode } = settings;
  const usd = budget.usd === null ? 'unlimited dollars' : formatDollarLimit(budget.usd);
  const hours = budget.hours === null ? 'unlimited hours' : formatDuration(budget.hours * HOUR_MS);
  const legBudget = settings.maxBudget === null ? 'no dollar limit of its own' : formatDollarLimit(settings.maxBudget);
  return [
    renderSetting('Budget', `${usd}, ${hours}, ${pluralize(budget.legs, 'leg')}`),
    renderSetting(
      'Each leg',
      `${pluralize(settings.maxTurns, 'turn')}, ${formatTokenCount(settings.maxContext)} tokens of context, ${legBudget}`,
    ),
    renderSetting('Workers', settings.workers.map(formatModelName).join(', then ')),
    renderSetting('Mode', `${mode}, at most ${pluralize(MAX_WORKERS_BY_MODE[mode], 'worker')} at once`),
    renderSetting('Gate', gate.length === 0 ? 'off' : `${gate.join(' and ')}, pass mark ${settings.passMark}`),
    settings.approvePlan && renderSetting('Plan', 'waits for approval'),
    renderSetting('Checks', renderCodeList(settings.check)),
    renderSetting('Setup', renderCodeList(settings.setup)),
    renderSetting('Protected', renderCodeList(settings.protect)),
    renderSetting('Waits', [
      `${formatMinutes(settings.checkMinutes)} for a check, ${formatMinutes(settings.idleMinutes)} for a silent agent`,
      gate.length > 0 && `, ${formatMinutes(settings.answerMinutes)} for answers`,
      github && `, ${formatMinutes(settings.ciMinutes)} for CI`,
    ]),
    renderSetting('Plan share', `on a subscription, the run parks at ${settings.planShare}% of its limit`),
  ];
}

const VENDOR_NAMES = { anthropic: 'Anthropic', openai: 'OpenAI' } as const;

export function renderWithheldVariables(state: State): Inline {
  const names = state.job?.capabilities.withheldVariables ?? [];
  return (
    names.length > 0 && [
      'Withheld from agents, as likely credentials: ',
      renderCodeList(names, 50),
      '. To pass one on, list it in ',
      code('pass-env'),
      '.',
    ]
  );
}

/** Renders the settings, and the tools and credentials that the latest job detected. */
export function renderConfiguration(state: State): Doc {
  const { job } = state;
  const credentialLabels = (['anthropic', 'openai'] as const).map((vendor) => {
    const kind = job?.capabilities.access[vendor];
    return kind && `${VENDOR_NAMES[vendor]} ${kind === 'key' ? 'API key' : kind}`;
  });
  const detected = [
    ...credentialLabels,
    ...truncateList(job?.capabilities.tools ?? [], 30, (tool) => truncateEnd(tool, 80)),
  ].filter(Boolean);
  return list([
    ...renderSettingLines(state.settings, isGitHubRun(state)),
    job &&
      job.deadline !== null &&
      renderSetting('Each job', `works for ${formatDuration(job.deadline - job.startedAt)}`),
    detected.length > 0 && renderSetting('Tools and sign-ins', joinInline(detected, ', ')),
  ]);
}
