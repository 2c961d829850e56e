const MASK = '[redacted]';

/** A shorter secret would match ordinary text by chance. */
const MIN_SECRET_LENGTH = 6;
const MIN_FRAGMENT_LENGTH = 12;

const TOKEN_PATTERN = new RegExp(
  [
    /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\sA-Za-z\d+/=\\]{30,}[A-Za-z\d+/=](?:[\s\\]{0,4}-----END [A-Z ]{0,30}-----)?/,
    /\bgh[oprsu]_\w{30,}(?:-[\w-]*)?(?:\.[\w-]{10,}){0,2}/,
    /\bghs_\d+_eyJ[\w.-]{20,}/,
    /\bgithub_pat_\w{40,}/,
    /\bsk-(?:ant|proj|svcacct|admin)-[\w-]{20,}/,
    /\bsk-[A-Za-z\d]{32,}/,
    /\b[rs]k_live_[A-Za-z\d]{20,}/,
    /\bnpm_[A-Za-z\d]{36}/,
    /\bpypi-AgE[\w-]{40,}/,
    /\bglpat-[\w-]{20,}/,
    /\bxox[abeoprs]-\d[A-Za-z\d-]{16,}/,
    /\b(?:AKIA|ASIA)[A-Z\d]{16}\b/,
    /\bAIza[\w-]{35}/,
    /(?<![\w-])eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}/,
  ]
    .map((pattern) => pattern.source)
    .join('|'),
  'g',
);

/** Base64 of embedded `bytes` has three possible alignments. Each keeps only the characters that `bytes` determines. */
function listBase64Encodings(bytes: Buffer): string[] {
  const aligned = [0, 1, 2].map((offset) =>
    Buffer.concat([Buffer.alloc(offset), bytes])
      .toString('base64')
      .slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3)),
  );
  // The `base64` command wraps lines at 76 characters.
  const lines = aligned[0]?.match(/.{1,76}/g) ?? [];
  const urlSafe = aligned.map((encoding) => encoding.replaceAll('+', '-').replaceAll('/', '_'));
  return [bytes.toString('base64'), ...aligned, ...urlSafe, ...lines];
}

function listEncodings(value: string): string[] {
  const bytes = Buffer.from(value);
  const lines = value.split(/\s*\n\s*/).filter((line) => !line.startsWith('-----'));
  const fragments = [...lines, ...listBase64Encodings(bytes), bytes.toString('hex')];
  return [
    value,
    encodeURIComponent(value.toWellFormed()),
    JSON.stringify(value).slice(1, -1),
    ...fragments.filter((fragment) => fragment.length >= MIN_FRAGMENT_LENGTH),
  ];
}

/** Lists the likely encodings of `secrets`, longest first. */
export function listSecretEncodings(secrets: readonly string[]): string[] {
  const values = secrets.map((secret) => secret.trim()).filter((value) => value.length >= MIN_SECRET_LENGTH);
  return [...new Set(values.flatMap(listEncodings))].sort((a, b) => b.length - a.length);
}

/** Returns a function that replaces `secrets` and every match of `TOKEN_PATTERN` with `MASK`. */
export function createRedactor(secrets: readonly string[]): (text: string) => string {
  const encodings = listSecretEncodings(secrets);
  return (text) =>
    encodings.reduce((result, encoding) => result.replaceAll(encoding, MASK), text).replace(TOKEN_PATTERN, MASK);
}
