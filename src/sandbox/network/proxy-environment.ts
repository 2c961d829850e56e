import type { Environment } from '../../process/launcher.ts';

const DIRECT_HOSTS = ['localhost', '127.0.0.1', '::1', '0.0.0.0', '.localhost'];

/** Returns the variables that send common clients through the proxy on the loopback port `port`. */
export function buildProxyEnvironment(env: Environment, port: number): Record<string, string> {
  const url = `http://127.0.0.1:${port}`;
  const noProxy = DIRECT_HOSTS.join(',');
  const javaProperties = [
    ...['http', 'https'].flatMap((scheme) => [`${scheme}.proxyHost=127.0.0.1`, `${scheme}.proxyPort=${port}`]),
    'http.nonProxyHosts=localhost|*.localhost|127.*|[::1]|0.0.0.0',
    // Maven 3.9 and Maven 4 otherwise ignore the properties above.
    'aether.connector.http.useSystemProperties=true',
    'aether.transport.apache.useSystemProperties=true',
  ];
  return {
    HTTP_PROXY: url,
    http_proxy: url,
    HTTPS_PROXY: url,
    https_proxy: url,
    NO_PROXY: noProxy,
    no_proxy: noProxy,
    NODE_USE_ENV_PROXY: '1',
    // Yarn 2 and later read only their own variables.
    YARN_HTTP_PROXY: url,
    YARN_HTTPS_PROXY: url,
    JAVA_TOOL_OPTIONS: [env.JAVA_TOOL_OPTIONS ?? '', ...javaProperties.map((property) => `-D${property}`)]
      .join(' ')
      .trim(),
  };
}
