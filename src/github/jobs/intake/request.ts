import type { Command } from '../../../commands/command.ts';
import { canStartTask } from '../../../commands/parse.ts';
import type { UsageError } from '../../../errors.ts';
import type { CommitStyle } from '../../../git/commit-message.ts';
import type { Environment } from '../../../process/launcher.ts';
import type { Job } from '../../actions/job.ts';
import type { Author } from '../../api/accounts.ts';
import type { Schemas } from '../../api/schemas.ts';
import type { UserMessage } from '../../inbox/command-event.ts';
import type { ReactionTarget } from '../../inbox/reactions.ts';
import type { Remote } from '../../state/remote.ts';

export interface IntakeJob extends Job {
  environment: Environment;
  /** Set if a setting is invalid. `settings` then contains only the values needed to report the error. */
  validationError?: UsageError | undefined;
  /** Opens the git remote on demand. Commits created through it use `style`. */
  openRemote(style?: CommitStyle): Promise<Remote>;
}

/** An issue or pull request, as of the request. */
export interface Thread {
  number: number;
  title: string;
  body: string;
  author: Author | null;
  isPullRequest: boolean;
  /** The number of comments, if the event payload has it. */
  commentCount: number | undefined;
}

export function toThread(subject: Schemas['issue'] | Schemas['pull-request']): Thread {
  const { number, title, body, user, comments } = subject;
  const isPullRequest = 'head' in subject || subject.pull_request !== undefined;
  return { number, title, body: body ?? '', author: user, isPullRequest, commentCount: comments };
}

/** An authorized command and the thread that it applies to. */
export interface IntakeRequest extends UserMessage {
  thread: Thread;
  /** The inbox also finds `comment` and `review` requests. `issue`: Marathon opened the thread for this task. */
  source: 'comment' | 'review' | 'label' | 'dispatch' | 'issue';
  /** The command has no text, so the thread is the task. */
  isBare: boolean;
  /** `/marathon` is in mid-line, so the inbox ignores the comment and `command` holds a hint. */
  isMisplaced?: boolean;
  reactionTarget?: ReactionTarget;
  trigger?: string | undefined;
}

export const createContinueCommand = (): Command => ({ kind: 'continue', more: {}, overrides: {} });

/** Whether the request starts a task. A command with no text, or only settings, uses the thread as the task. */
export const isTask = ({ command, isBare }: IntakeRequest): boolean =>
  isBare || command.kind === 'configure' || canStartTask(command);
