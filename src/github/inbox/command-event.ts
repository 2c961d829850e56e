import type { Command } from '../../commands/command.ts';
import type { EventInput } from '../../run/journal/events.ts';
import { createStoredText } from '../../run/limits.ts';
import type { Author } from '../api/accounts.ts';

/** A user's command, before authorization. */
export interface UserMessage {
  id: string;
  author: Author;
  at: number;
  url?: string | undefined;
  text: string;
  command: Command;
}

export const formatCommentId = (id: number): string => `comment-${id}`;
export const formatDiffCommentId = (id: number): string => `diff-${id}`;
export const formatReviewId = (id: number): string => `review-${id}`;

export function createCommandEvent({
  id,
  author,
  at,
  url,
  text,
  command,
}: UserMessage): EventInput<'command-received'> {
  return {
    type: 'command-received',
    id,
    by: author.login,
    url,
    writtenAt: at,
    text: createStoredText(`said/${id}.md`, text),
    command,
  };
}

/**
 * Formats the marker key of the comment with which intake forwards a command that the inbox cannot find itself.
 * An `id` of the form `comment-N` refers to that comment; any other `id` means `continue`.
 */
export const formatForwardingKey = (id: string, login: string): string => `said ${id} ${login}`;

export function parseForwardingKey(
  key: string,
): { id: string; login: string; comment: number | undefined } | undefined {
  const [, id, comment, login] = /^said (comment-(\d+)|[\w-]+) (\S+)$/.exec(key) ?? [];
  return id && login ? { id, login, comment: comment ? Number(comment) : undefined } : undefined;
}
