// What a user's command did, as data. `views/command-outcome.ts` puts it into text.

import type { Answer, SettingsOverrides } from '../commands/command.ts';
import type { Access, RunSettings } from '../settings/run-settings.ts';

/** The overrides of one command, with the values that resulted at that time. */
export interface SettingsChange {
  overrides: SettingsOverrides;
  budget: RunSettings['budget'];
  spentUsd: number;
  checks: string[];
  /** The task was complete, so further overrides of its criteria apply only to the next task. */
  hasDeferredCriteria?: boolean;
}

export type Interpretation = { settingsChange?: SettingsChange } & (
  | { kind: 'note' | 'follow-up' | 'question' | 'request-as-note' | 'request-as-follow-up' }
  | { kind: 'help' | 'progress' | 'stop' | 'continue' | 'continue-with-note' | 'configure' }
  | { kind: 'invalid' | 'rejected' | 'acknowledgement' | 'nothing-to-approve' | 'test-approval' | 'plan-approval' }
  /** `defaulted` holds the numbers of the questions that took their default. */
  | { kind: 'answers'; answers: Answer[]; defaulted: number[] }
);

/** One statement of a reply to a command. */
export type ReplyPart =
  /** `text` is stored in the command's event. */
  | { kind: 'clarification'; text: string }
  | { kind: 'settings-changed'; settingsChange: SettingsChange }
  | { kind: 'noted' | 'needs-continue' | 'already-complete' | 'no-budget-for-answer' | 'nothing-to-approve' }
  | { kind: 'already-ended' | 'note-needs-continue'; status: string }
  | { kind: 'budget-exhausted'; limit: 'usd' | 'hours' | 'legs' }
  | { kind: 'settings-ignored'; settings: string[] }
  | { kind: 'settings-unchanged' | 'no-task' | 'auto-fix-ended' | 'needs-approval' | 'work-has-started' }
  | { kind: 'answer-failed'; error: string }
  | { kind: 'unknown-target'; target: number }
  | { kind: 'inaccessible-model'; overrides: SettingsOverrides; access: Access }
  | { kind: 'unknown-question'; question: number; questionCount: number }
  | { kind: 'unknown-option'; question: number; option: string; optionCount: number }
  | { kind: 'no-default'; questions: number[] };
