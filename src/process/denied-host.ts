import type { DeniedHost } from './launcher.ts';

const DENIAL_REASONS: Readonly<Record<DeniedHost['reason'], string>> = {
  unlisted: 'it is not an allowed host. Only a person can allow it',
  private: 'it has a private address. Only a person can allow it',
  local: 'it has a loopback, link-local or metadata address',
};

export const formatDenial = ({ host, reason }: DeniedHost): string =>
  `Marathon's network filter denied ${host}: ${DENIAL_REASONS[reason]}.`;
