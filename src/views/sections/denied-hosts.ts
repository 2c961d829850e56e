import { listAllowableHosts } from '../../run/network.ts';
import type { State } from '../../run/state.ts';
import { pluralize } from '../../text/format.ts';
import { code, type Doc, list, paragraph } from '../document.ts';
import { renderCommandHint } from './command-hints.ts';
import { truncateList } from './truncate-list.ts';

const MAX_LISTED_HOSTS = 10;

/** Lists the hosts that the network filter denied, the latest first, each with the command that allows it. */
export function renderDeniedHosts(state: State): Doc {
  const hosts = state.network.deniedHosts.map(({ host }) => host).reverse();
  if (hosts.length === 0) return undefined;
  const allowableHosts = listAllowableHosts(state);
  return [
    paragraph(
      `The network filter denied ${pluralize(hosts.length, 'host')}. Allow only one that you trust with the code:`,
    ),
    list(
      truncateList(hosts, MAX_LISTED_HOSTS, (host) =>
        allowableHosts.includes(host)
          ? [code(host), ': ', renderCommandHint(state, `allow ${host}`)]
          : [code(host), ": the runner's own address, or a metadata service"],
      ),
    ),
  ];
}
