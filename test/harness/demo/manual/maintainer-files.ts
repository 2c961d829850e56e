// The maintainer's view of the fake GitHub as files: comments and reviews to post, and the thread to read.
import { readdirSync, renameSync } from 'node:fs';
import { extname, join } from 'node:path';
import type { Json } from '../../github/ports.ts';
import type { Harness } from '../../harness.ts';
import { readCompletedFile } from './file-model.ts';

const LINE_COMMENT = /^(\S+):(-?)(\d+): (.+)$/gm;

function requirePullRequest(harness: Harness) {
  const pull = harness.getPullRequest();
  if (!pull) throw new Error('There is no pull request yet.');
  return pull;
}

/**
 * Submits a review. Each `path:line: text` line of `text` becomes a line comment, and the rest is the body. A negative
 * line is a line of the base, so a deleted one.
 */
function submitReview(harness: Harness, text: string, event: string) {
  const comments = [...text.matchAll(LINE_COMMENT)].map(([, path = '', minus, line, body = '']) => ({
    path,
    line: Number(line),
    side: minus ? 'LEFT' : 'RIGHT',
    body,
  }));
  const { number } = requirePullRequest(harness);
  harness.maintainer.submitReview(number, text.replace(LINE_COMMENT, '').trim(), comments, event);
}

/** Posts `text`, which has the form `id: reply`, in the review thread of the comment `id`. */
function replyInThread(harness: Harness, text: string) {
  const [, id, body] = /^(\d+):\s*(.+)$/s.exec(text) ?? [];
  const comment = harness.github.threads.reviewComments.find((candidate) => candidate.id === Number(id));
  if (!comment) throw new Error('Expected "ID: text", with the ID of a review comment in thread.md.');
  const { number } = requirePullRequest(harness);
  const rootId = comment.in_reply_to_id ?? comment.id;
  harness.maintainer.sendRequest(`POST ~/pulls/${number}/comments/${rootId}/replies`, { body });
}

function editPullRequest(harness: Harness, fields: Json) {
  harness.maintainer.sendRequest(`PATCH ~/pulls/${requirePullRequest(harness).number}`, fields);
}

/** Reports a failed check run with the output `text` on the head, and fires the schedule on which auto-fix finds it. */
function reportFailedCheck(harness: Harness, text: string) {
  harness.maintainer.sendRequest('POST ~/check-runs', {
    name: 'CI',
    head_sha: requirePullRequest(harness).head.sha,
    conclusion: 'failure',
    output: { title: 'CI failed', summary: text },
  });
  harness.github.actions.triggerSchedules();
}

const POST_HANDLERS: Record<string, (harness: Harness, text: string) => unknown> = {
  '.comment': (harness, text) => harness.maintainer.postComment(harness.getPullRequest()?.number ?? 1, text),
  '.review': (harness, text) => submitReview(harness, text, 'COMMENT'),
  '.request-changes': (harness, text) => submitReview(harness, text, 'REQUEST_CHANGES'),
  '.approve': (harness, text) => submitReview(harness, text, 'APPROVE'),
  '.reply': replyInThread,
  '.title': (harness, title) => editPullRequest(harness, { title }),
  '.description': (harness, body) => editPullRequest(harness, { body }),
  '.ci-failure': reportFailedCheck,
};

export const POST_EXTENSIONS = Object.keys(POST_HANDLERS);

/** Posts each new file of `directory` as the maintainer, and renames it to `*.sent` or `*.failed`. */
export function postPendingFiles(harness: Harness, directory: string, print: (line: string) => void) {
  for (const name of readdirSync(directory).sort()) {
    const file = join(directory, name);
    const text = /\.(?:sent|failed)$|^\./.test(name) ? undefined : readCompletedFile(file);
    if (!text) continue;
    try {
      const postFile = POST_HANDLERS[extname(name)];
      if (!postFile) throw new Error(`Expected one of the extensions ${POST_EXTENSIONS.join(', ')}.`);
      postFile(harness, text);
      renameSync(file, `${file}.sent`);
      print(`Posted ${name}.`);
    } catch (error) {
      renameSync(file, `${file}.failed`);
      print(`${name} was not posted. ${error}`);
    }
  }
}

/** Formats the pull request and every comment as one Markdown document. */
export function formatThread(harness: Harness) {
  const pull = harness.getPullRequest();
  const formatComment = ({ id, user, body, path, line, side }: Json) => {
    const location = path ? ` on ${path}:${side === 'LEFT' ? -line : line} (ID ${id})` : '';
    return `# ${user.login}${location}\n\n${body}`;
  };
  return [
    pull && `# ${pull.draft ? 'Draft' : 'Ready'} pull request #${pull.number}: ${pull.title}\n\n${pull.body}`,
    ...[...harness.getComments(), ...harness.github.threads.reviewComments].map(formatComment),
  ]
    .filter(Boolean)
    .join('\n\n---\n\n');
}
