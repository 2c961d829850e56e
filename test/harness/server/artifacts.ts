import type { FakeGitHub } from '../github/github.ts';
import { HttpResponse } from '../github/route.ts';

interface Artifact {
  name: string;
  /** The zip archive, by block id until `blocklist` joins the blocks. */
  blocks: Map<string, Buffer>;
  archive: Buffer;
  finalized: boolean;
}

const createJsonResponse = (body: object) =>
  new HttpResponse(200, JSON.stringify(body), { 'content-type': 'application/json' });

export const isArtifactRequest = ({ pathname }: URL) => /\.ArtifactService\/|^\/blobs\/artifacts\//.test(pathname);

/** The upload half of the artifact service, as used by `@actions/artifact`. */
export class ArtifactService {
  entries: Artifact[] = [];
  #github: FakeGitHub;

  constructor(github: FakeGitHub) {
    this.#github = github;
  }

  handleRequest(url: URL, body: Buffer): HttpResponse {
    const lastSegment = url.pathname.split('/').at(-1);
    if (url.pathname.startsWith('/blobs/')) return this.#storeBlock(this.entries[Number(lastSegment)], url, body);
    const { name } = JSON.parse(body.toString());
    if (lastSegment === 'FinalizeArtifact') {
      const index = this.entries.findLastIndex((entry) => entry.name === name);
      this.entries[index].finalized = true;
      return createJsonResponse({ ok: true, artifact_id: String(index + 1) });
    }
    const index = this.entries.push({ name, blocks: new Map(), archive: Buffer.alloc(0), finalized: false }) - 1;
    return createJsonResponse({
      ok: true,
      signed_upload_url: `${this.#github.apiUrl}/blobs/artifacts/${index}?sig=signed`,
    });
  }

  #storeBlock(artifact: Artifact, { searchParams }: URL, body: Buffer) {
    if (searchParams.get('comp') === 'block') artifact.blocks.set(String(searchParams.get('blockid')), body);
    else {
      const blockIds = [...body.toString().matchAll(/<Latest>(.*?)<\/Latest>/g)];
      artifact.archive = Buffer.concat(blockIds.map(([, id]) => artifact.blocks.get(id)));
    }
    return new HttpResponse(201);
  }
}
