/** The login of requests authenticated with the job token. */
export const ACTIONS_BOT = 'github-actions[bot]';

export interface Author {
  login: string;
  type: string;
}
