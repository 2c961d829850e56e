import { LIMITS } from '../../../run/limits.ts';
import { truncateMiddle } from '../../../text/truncate.ts';
import { extractVisibleText, quoteUntrustedText } from '../../../text/untrusted-text.ts';
import type { Job } from '../../actions/job.ts';
import { getDataOrUndefined } from '../../api/errors.ts';
import { fetchAllPages } from '../../api/pagination.ts';
import type { IntakeRequest } from './request.ts';

const MAX_ISSUES = 5;
const MAX_IMAGES = 8;
const MAX_IMAGE_BYTES = 5 * 1024 * 1024;
/** Tolerance for the command's own mention of an issue, which can change that issue's `updated_at`. */
const MENTION_TOLERANCE_MS = 2000;

const ISSUE_LINK_PATTERN =
  /(?<![\w&/])(?:([\w.-]{1,100}\/[\w.-]{1,100}))?#(\d{1,9})\b|(https?:\/\/[^\s/]{1,100}\/[\w.-]{1,100}\/[\w.-]{1,100})\/(?:issues|pull)\/(\d{1,9})\b/g;
const IMAGE_PATTERN =
  /!\[[^\]\n]{0,200}\]\(<?(https?:[^\s)>]{1,2000})|<img\s[^<>]{0,500}?src=["']?(https?:[^\s"'>]{1,2000})/gi;
const IMAGE_HOST_PATTERN = /^https:\/\/(?:private-)?user-images\.githubusercontent\.com\//;

export interface Attachments {
  /** File contents, keyed by path relative to `.marathon/`. */
  files: Map<string, string | Uint8Array>;
  /** Prompt lines that give the source of each file. */
  sourceLines: string[];
  omitted: string[];
}

async function attachIssues(job: Job, request: IntakeRequest, text: string, attachments: Attachments): Promise<void> {
  const { repo, url } = job.context;
  const repositoryNames = [url, `${repo.owner}/${repo.repo}`].map((name) => name.toLowerCase());
  const numbers = new Set<number>();
  for (const [link, name, shortLinkNumber, repositoryUrl, urlNumber] of text.matchAll(ISSUE_LINK_PATTERN)) {
    if (repositoryNames.includes((name ?? repositoryUrl ?? url).toLowerCase()))
      numbers.add(Number(shortLinkNumber ?? urlNumber));
    else attachments.omitted.push(`${link} (in another repository)`);
  }
  numbers.delete(request.thread.number);
  attachments.omitted.push(...[...numbers].slice(MAX_ISSUES).map((number) => `#${number} (past ${MAX_ISSUES} issues)`));
  for (const number of [...numbers].slice(0, MAX_ISSUES)) {
    const { issues } = job.client.api.rest;
    const issue = await getDataOrUndefined(issues.get({ ...repo, issue_number: number }), 403, 404, 410);
    if (!issue || Date.parse(issue.updated_at) > request.at + MENTION_TOLERANCE_MS) {
      attachments.omitted.push(`#${number} (${issue ? 'changed after the command' : 'not found'})`);
      continue;
    }
    const comments = issue.comments
      ? (await issues.listComments({ ...repo, issue_number: number, per_page: 30 })).data
      : [];
    const sections = [{ ...issue, body: `${issue.title}\n\n${issue.body ?? ''}` }, ...comments].map(({ user, body }) =>
      quoteUntrustedText(
        `#${number} by ${user?.login}`,
        truncateMiddle(job.redact(extractVisibleText(body ?? '')), LIMITS.thread / 6),
      ),
    );
    const file = `attachments/issue-${number}.md`;
    attachments.files.set(file, job.redact(sections.join('\n\n')));
    attachments.sourceLines.push(`.marathon/${file} is #${number}`);
  }
}

/** Lists the thread's signed image URLs. In a private repository only the rendered HTML has URLs that need no login. */
async function listSignedImageUrls({ client, context }: Job, { thread }: IntakeRequest): Promise<string[]> {
  const page = { ...context.repo, issue_number: thread.number, mediaType: { format: 'html' } };
  const [issue, comments] = await Promise.all([
    client.api.rest.issues.get(page),
    fetchAllPages((query) => client.api.rest.issues.listComments({ ...page, ...query })),
  ]);
  return [issue.data, ...comments]
    .flatMap(({ body_html = '' }) =>
      [...body_html.matchAll(IMAGE_PATTERN)].map((match) => match[2]?.replaceAll('&amp;', '&') ?? ''),
    )
    .filter((url) => IMAGE_HOST_PATTERN.test(url));
}

async function downloadImage(job: Job, url: string): Promise<{ bytes: Uint8Array; extension: string } | undefined> {
  const response = await job.client.download(url).catch(() => undefined);
  const extension = /^image\/(png|jpeg|gif|webp)\b/.exec(response?.contentType ?? '')?.[1];
  return response && extension ? { bytes: response.bytes, extension } : undefined;
}

async function attachImages(job: Job, request: IntakeRequest, text: string, attachments: Attachments): Promise<void> {
  const uploadUrlPrefix = new URL('/user-attachments/assets/', job.context.url).href;
  const urls = [...new Set([...text.matchAll(IMAGE_PATTERN)].map((match) => match[1] ?? match[2] ?? ''))];
  let signedUrls: string[] | undefined;
  let imageCount = 0;
  for (const url of urls) {
    // Only GitHub uploads are fetched, so that issue text cannot make the runner request arbitrary URLs.
    const isUpload =
      IMAGE_HOST_PATTERN.test(url) ||
      (url.startsWith(uploadUrlPrefix) && /^[\w-]+$/.test(url.slice(uploadUrlPrefix.length)));
    if (!isUpload) {
      attachments.omitted.push(`${url} (not uploaded to GitHub)`);
      continue;
    }
    imageCount += 1;
    if (imageCount > MAX_IMAGES) {
      attachments.omitted.push(`${url} (past ${MAX_IMAGES} images)`);
      continue;
    }
    let image = await downloadImage(job, url);
    if (!image) {
      signedUrls ??= await listSignedImageUrls(job, request);
      const signedUrl = signedUrls.find((candidate) => candidate.includes(url.slice(url.lastIndexOf('/') + 1)));
      if (signedUrl) image = await downloadImage(job, signedUrl);
    }
    if (!image || image.bytes.length > MAX_IMAGE_BYTES) {
      attachments.omitted.push(`${url} (${image ? 'over 5 MB' : 'could not be fetched as an image'})`);
      continue;
    }
    const file = `attachments/image-${imageCount}.${image.extension}`;
    attachments.files.set(file, image.bytes);
    attachments.sourceLines.push(`.marathon/${file} is ${url}`);
  }
}

/** Fetches the issues and images that `text` references. */
export async function collectAttachments(job: Job, request: IntakeRequest, text: string): Promise<Attachments> {
  const attachments: Attachments = { files: new Map(), sourceLines: [], omitted: [] };
  await attachIssues(job, request, text, attachments);
  await attachImages(job, request, text, attachments);
  return attachments;
}
