// Detects credentials in environment variables and in settings files.
import { createRedactor } from './redact.ts';

const SECRET_NAME =
  /(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|APIKEY|ACCESSKEY|PRIVATEKEY|AUTHORIZATION)S?\d*_|_(?:KEYS?|PASS|PWD|PAT|AUTH|CREDS?|COOKIE|JWT|DSN|WEBHOOK|BEARER|SAS|KUBECONFIG|KEYSTORE|AZURE_CLIENT_CERTIFICATE|IDENTITY_HEADER|CONNECTION_?STRINGS?)\d*_/;
/** Matches names of metadata about a secret, and of keys that are not secret. */
const NON_SECRET_NAME = /_(?:TYPE|PROVIDERS?|MODE|METHOD|NAME)_$|_(?:PUBLIC|PUBLISHABLE|PROJECT|CACHE)_KEY_$/;
const URL_LOGIN = /\b[a-z][a-z\d+.-]*:\/\/([^\s/:@]*)(?::([^\s/]*))?@/gi;
const NAMED_VALUE = /[?&;](?:password|pwd|sig|[\w-]*(?:token|secret|key))=([^\s&;"']+)/gi;
const LOOPBACK = /^(?:localhost|127(?:\.\d+){3}|\[::1\]|0\.0\.0\.0)$/i;

/**
 * True for `NPM_TOKEN`, `apiKey` and `//host/:_authToken`; false for `TOKENIZERS_PARALLELISM` and `GIT_AUTHOR_NAME`.
 */
export function isSecretName(name: string): boolean {
  const normalizedName = `_${name.replace(/([a-z])([A-Z])/g, '$1_$2')}_`.replace(/[^A-Za-z\d]+/g, '_').toUpperCase();
  return SECRET_NAME.test(normalizedName) && !NON_SECRET_NAME.test(normalizedName);
}

export function isLoopbackUrl(value: string): boolean {
  const address = value.replace(/^jdbc:/, '');
  return URL.canParse(address) && LOOPBACK.test(new URL(address).hostname);
}

/** Finds the secrets in `text` that are recognizable by value: tokens with a known format, and URL credentials. */
export function findSecretsInText(text: string): string[] {
  if (isLoopbackUrl(text)) return [];
  const logins = [...text.matchAll(URL_LOGIN)].flatMap(([, user = '', password]) => {
    if (password) return [password];
    return user.length >= 20 ? [user] : [];
  });
  const parameterValues = [...text.matchAll(NAMED_VALUE)].map(([, value = '']) => value);
  const hasToken = (part: string): boolean => createRedactor([])(part) !== part;
  if (!hasToken(text)) return [...logins, ...parameterValues];
  const tokens = text.split(/[^\w.-]+/).filter(hasToken);
  // A private key spans several words, so no single word matches.
  if (tokens.length === 0) return [...logins, ...parameterValues, text];
  return [...logins, ...parameterValues, ...tokens];
}

/**
 * Whether `value` is distinctive enough to search for in commits and logs. A value such as `postgres` or a path may be
 * withheld from agents, but also occurs as ordinary text, and a file that contains it must still be committed.
 */
export function isDistinctive(value: string): boolean {
  if (/^\/[\w./-]*\/[\w.-]+$/.test(value) || value.length < 8) return false;
  return value.length >= 16 || (/\d/.test(value) && /\D/.test(value));
}

function findSecretsInLine(line: string): string[] {
  // Maven and Bundler password syntax.
  const toolPasswordMatch = /<pass(?:word|phrase)>([^<$]+)<|^BUNDLE_(?!BUILD)\w+__\w+: *"?[^\s:"]+:([^\s"/]+)/.exec(
    line,
  );
  if (toolPasswordMatch) return toolPasswordMatch.slice(1).filter(Boolean);
  const [, name = '', value = ''] = /^\s*["']?([^\s="']+?)["']?\s*(?:=|:\s)\s*["']?(.*?)["']?,?\s*$/.exec(line) ?? [];
  // A variable reference, as in `_authToken=${NPM_TOKEN}`, contains no secret.
  if (/\$\{|\$[A-Z_]{3}/.test(line) || /^(?:true|false)$/.test(value)) return [];
  if (value === '' || /^\s*\[/.test(line)) return findSecretsInText(line);
  if (isSecretName(name) || /^(?:extraheader|helper)$/i.test(name))
    return [value.replace(/^.*\b(?:basic|bearer) /i, '')];
  return findSecretsInText(value);
}

/** Returns the settings file `text` without the lines that contain secrets, and those secrets. */
export function withoutCredentials(text: string): { text: string; secrets: string[] } {
  const lines = text
    .split('\n')
    .map((line) => ({ line, secrets: line.length > 10_000 ? [line] : findSecretsInLine(line) }));
  const kept = lines.filter(({ secrets }) => secrets.length === 0).map(({ line }) => line);
  return { text: kept.join('\n'), secrets: lines.flatMap(({ secrets }) => secrets) };
}
