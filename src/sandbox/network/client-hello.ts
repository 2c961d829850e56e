// Reads the server name of a TLS connection, which selects the site on an address that several sites share.

const HANDSHAKE_RECORD_TYPE = 22;
const RECORD_HEADER_BYTES = 5;
/** The handshake header, the protocol version and the random bytes. */
const FIXED_FIELD_BYTES = 38;
const SERVER_NAME_EXTENSION = 0;

export const isTlsHandshake = (bytes: Buffer): boolean => bytes[0] === HANDSHAKE_RECORD_TYPE;

export const hasWholeRecord = (bytes: Buffer): boolean =>
  bytes.length >= RECORD_HEADER_BYTES && bytes.length >= RECORD_HEADER_BYTES + bytes.readUInt16BE(3);

/** Lists the server names of the ClientHello in the first record. Throws if it is malformed or spans two records. */
export function listServerNames(bytes: Buffer): string[] {
  const hello = bytes.subarray(RECORD_HEADER_BYTES, RECORD_HEADER_BYTES + bytes.readUInt16BE(3));
  if (hello.length !== 4 + hello.readUIntBE(1, 3)) throw new Error('The ClientHello does not fill one TLS record.');
  let offset = FIXED_FIELD_BYTES;
  // Skip the session id, the cipher suites and the compression methods.
  for (const lengthBytes of [1, 2, 1]) offset += lengthBytes + hello.readUIntBE(offset, lengthBytes);
  const names: string[] = [];
  for (offset += 2; offset < hello.length;) {
    const end = offset + 4 + hello.readUInt16BE(offset + 2);
    // The name follows the extension header, the list length, the name type and the name length.
    if (hello.readUInt16BE(offset) === SERVER_NAME_EXTENSION) names.push(hello.toString('latin1', offset + 9, end));
    offset = end;
  }
  return names;
}
