// The entries of the `network` setting and of the `allow` command.

const HOST_NAME = /^(?:[a-z\d_](?:[a-z\d_-]{0,61}[a-z\d])?\.)*[a-z\d_](?:[a-z\d_-]{0,61}[a-z\d])?$/;
const MAX_HOST_LENGTH = 253;

/** The ports that a rule without a port allows. */
export const DEFAULT_PORTS: readonly number[] = [80, 443];

export interface HostAndPort {
  /** Lower-case ASCII without a trailing dot, dotted-decimal IPv4, or IPv6 in brackets. */
  host: string;
  port: number | undefined;
}

/** Parses `host` or `host:port` into its canonical form, so that each host has exactly one spelling. */
export function parseAuthority(authority: string): HostAndPort | undefined {
  const [, name, portText] = /^(\[[\da-f:.]+\]|[\p{L}\p{N}._-]+)(?::(\d{1,5}))?$/iu.exec(authority) ?? [];
  const host = name && URL.parse(`http://${name}`)?.hostname.replace(/\.$/, '');
  const port = portText === undefined ? undefined : Number(portText);
  if (!host || host.length > MAX_HOST_LENGTH || port === 0 || (port ?? 0) > 65_535) return undefined;
  return host.startsWith('[') || HOST_NAME.test(host) ? { host, port } : undefined;
}

export function formatHostRule({ host, port }: HostAndPort): string {
  return port === undefined || DEFAULT_PORTS.includes(port) ? host : `${host}:${port}`;
}

/** Returns the canonical rule for `example.com`, `*.example.com`, `host:port` or a URL, and otherwise `undefined`. */
export function parseHostRule(text: string): string | undefined {
  const [, wildcard = '', authority = ''] =
    /^(?:[a-z][a-z\d+]*:\/\/(?:[^/@]*@)?)?(\*\.)?([^/?#]*)(?:[/?#]\S*)?$/i.exec(text.trim()) ?? [];
  const parsed = parseAuthority(authority);
  // A CIDR range would be read as one address and a path.
  if (!parsed || /^[\d.]+\/\d+$/.test(text.trim())) return undefined;
  return wildcard + formatHostRule(parsed);
}

/** Whether `rule` allows the canonical `host` at `port`. `*.example.com` matches subdomains only, and `*` every host. */
export function matchesHostRule(rule: string, host: string, port: number): boolean {
  if (rule === '*') return DEFAULT_PORTS.includes(port);
  const isWildcard = rule.startsWith('*.');
  const allowed = parseAuthority(isWildcard ? rule.slice(2) : rule);
  if (!allowed || !(allowed.port ? allowed.port === port : DEFAULT_PORTS.includes(port))) return false;
  return isWildcard ? host.endsWith(`.${allowed.host}`) : host === allowed.host;
}
