import { formatCommand } from '../../commands/format-command.ts';
import type { State } from '../../run/state.ts';
import { code, type Inline, link } from '../document.ts';

export const RESTORE_COMMAND = 'marathon restore <new directory>';

export const isGitHubRun = (state: State): boolean => state.start.github !== undefined;

export const renderCommand = (state: State, command: string): Inline =>
  code(formatCommand(isGitHubRun(state), command));

/** Renders "comment `/marathon stop`" on GitHub, or "run `marathon stop`" locally. */
export const renderCommandHint = (state: State, command: string): Inline => [
  isGitHubRun(state) ? 'comment ' : 'run ',
  renderCommand(state, command),
];

/** Links `commit` on GitHub. A local run's commits exist only in Marathon's private repository, so have no link. */
export function renderCommitLink(state: State, commit: string): Inline {
  const url = state.start.github?.url;
  return link(code(commit.slice(0, 7)), url && `${url}/commit/${commit}`);
}

export const getFileUrl = ({ start }: State, commit: string, path: string): string =>
  `${start.github?.url}/blob/${commit}/${path.toWellFormed().split('/').map(encodeURIComponent).join('/')}`;
