import type { Post, State } from '../../run/state.ts';
import { renderTerminalPost } from '../../views/terminal.ts';
import type { Invocation } from '../invocation.ts';
import type { StoredRun } from '../store/stored-run.ts';
import { getScreen } from './screen.ts';

export async function renderStoredPost(
  invocation: Invocation,
  run: StoredRun,
  state: State,
  post: Post,
): Promise<string> {
  const answer = post.kind === 'answer' ? (await run.texts.read(post.answer.file)).toString() : undefined;
  const rows = invocation.stdout.isTTY ? invocation.stdout.rows || 24 : undefined;
  return renderTerminalPost(state, post, { now: Date.now() }, { ...getScreen(invocation), rows }, answer);
}
