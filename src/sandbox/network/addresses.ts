import { BlockList, isIPv6 } from 'node:net';
import { networkInterfaces } from 'node:os';

/** From the least to the most privileged. `local` is the machine itself, its link and a cloud's metadata services. */
export const ADDRESS_SCOPES = ['public', 'private', 'local'] as const;
export type AddressScope = (typeof ADDRESS_SCOPES)[number];

const getFamily = (address: string): 'ipv4' | 'ipv6' => (isIPv6(address) ? 'ipv6' : 'ipv4');

/** The returned list also matches the IPv4-mapped IPv6 form of an address. */
function createSubnetList(subnets: string): BlockList {
  const list = new BlockList();
  for (const subnet of subnets.trim().split(/\s+/)) {
    const [address = '', prefixLength] = subnet.split('/');
    list.addSubnet(address, Number(prefixLength), getFamily(address));
  }
  return list;
}

const LOCAL_SUBNETS = createSubnetList(`
  0.0.0.0/8 127.0.0.0/8 169.254.0.0/16 192.0.0.0/24 224.0.0.0/3 ::/96 fe80::/10 ff00::/8
  100.100.100.200/32 168.63.129.16/32 fd00:ec2::/32 fd20:ce::254/128`);
/** Includes the prefixes that tunnel or translate to an IPv4 address, which may be private. */
const PRIVATE_SUBNETS = createSubnetList(`
  10.0.0.0/8 100.64.0.0/10 172.16.0.0/12 192.168.0.0/16 198.18.0.0/15
  fc00::/7 fec0::/10 64:ff9b::/32 2001::/32 2002::/16`);

export function getAddressScope(address: string): AddressScope {
  const ownAddresses = new BlockList();
  for (const own of Object.values(networkInterfaces()).flat())
    if (own) ownAddresses.addAddress(own.address, getFamily(own.address));
  const isIn = (list: BlockList): boolean => list.check(address, getFamily(address));
  if (isIn(LOCAL_SUBNETS) || isIn(ownAddresses)) return 'local';
  return isIn(PRIVATE_SUBNETS) ? 'private' : 'public';
}
