import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import type { Environment } from '../process/launcher.ts';

const INHERITED_VARIABLE =
  /^(path|systemroot|te?mp|tmpdir|developer_dir|git_exec_path|(https?|all|no)_proxy|git_(proxy_)?ssl_\w+|ssl_cert_(file|dir))$/i;

/** Builds git's environment: the network settings of `environment`, without its git settings or secrets. */
export function buildGitEnvironment(environment: Environment, gitDir: string): Environment {
  return {
    ...Object.fromEntries(Object.entries(environment).filter(([name]) => INHERITED_VARIABLE.test(name))),
    GIT_SSL_CAINFO: resolveCertificateBundle(environment, gitDir),
    GIT_DIR: gitDir,
    HOME: gitDir,
    GIT_CONFIG_GLOBAL: join(gitDir, '.gitconfig'),
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_ATTR_NOSYSTEM: '1',
    GIT_NO_REPLACE_OBJECTS: '1',
    GIT_TERMINAL_PROMPT: '0',
    LC_ALL: 'C',
  };
}

/** Returns a CA bundle path, so that git trusts the same certificates as the runner's other tools. */
function resolveCertificateBundle(environment: Environment, gitDir: string): string | undefined {
  const configuredBundle = environment.GIT_SSL_CAINFO || environment.SSL_CERT_FILE || environment.CURL_CA_BUNDLE;
  const extraCertificates = environment.NODE_EXTRA_CA_CERTS;
  if (configuredBundle || !extraCertificates || !existsSync(extraCertificates)) return configuredBundle || undefined;
  const bundle = join(gitDir, 'certificates.pem');
  writeFileSync(bundle, [...rootCertificates, readFileSync(extraCertificates, 'utf8')].join('\n'));
  return bundle;
}
