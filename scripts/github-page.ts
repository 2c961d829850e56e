// Renders comments with an approximation of GitHub's styles, Markdown and Mermaid charts, for visual review.
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { execa } from 'execa';
import { micromark } from 'micromark';
import { gfm, gfmHtml } from 'micromark-extension-gfm';

const STYLE = `
  body { margin: 0; background: #fff; display: flex; align-items: flex-start; }
  article { box-sizing: border-box; flex: none; padding: 8px; }
  header, .markdown-body { border: 1px solid #d1d9e0; font: 14px/1.5 -apple-system, "Segoe UI", "Noto Sans", sans-serif; }
  header { border-radius: 6px 6px 0 0; border-bottom: 0; padding: 8px 16px; background: #f6f8fa; font-weight: 600; }
  .markdown-body { border-radius: 0 0 6px 6px; padding: 16px; }
  .markdown-body pre.mermaid { background: none; padding: 0; }`;

function renderCommentHtml(markdown: string): string {
  return micromark(markdown, { allowDangerousHtml: true, extensions: [gfm()], htmlExtensions: [gfmHtml()] })
    .replace(/<pre><code class="language-mermaid">(.*?)<\/code><\/pre>/gs, '<pre class="mermaid">$1</pre>')
    .replace(/<li><input /g, '<li class="task-list-item"><input class="task-list-item-checkbox" ')
    .replace(
      /<blockquote>\n<p>\[!(\w)(\w+)\]\n(.*?)<\/blockquote>/gs,
      (_, first: string, rest: string, content: string) =>
        `<div class="markdown-alert markdown-alert-${(first + rest).toLowerCase()}"><p class="markdown-alert-title">${first}${rest.toLowerCase()}</p><p>${content}</div>`,
    );
}

function renderPageHtml(comments: string[], { width, height }: Viewport): string {
  const fadeOutStyle = `article { height: ${height}px; overflow: hidden; mask-image: linear-gradient(#000 92%, transparent); }`;
  const articles = comments.map(
    (comment) =>
      `<article style="width: ${width}px"><header>github-actions</header><div class="markdown-body">${renderCommentHtml(comment)}</div></article>`,
  );
  return `<!doctype html><meta charset="utf-8">
    <link rel="stylesheet" href="${import.meta.resolve('github-markdown-css/github-markdown-light.css')}">
    <style>${STYLE}${height ? fadeOutStyle : ''}</style>${articles.join('')}
    <script src="${import.meta.resolve('@mermaid-js/tiny/dist/mermaid.tiny.js')}"></script>
    <script>mermaid.run().finally(() => { document.title = 'height ' + document.body.offsetHeight; });</script>`;
}

interface Viewport {
  /** Width of each comment, in CSS pixels. */
  width: number;
  /** Maximum height in CSS pixels. Taller comments fade out. */
  height?: number;
  scale: number;
}

/** Writes a screenshot of `comments`, side by side, to `file`. Requires `chromium` on the PATH. */
export async function captureScreenshot(comments: string[], file: string, viewport: Viewport): Promise<void> {
  const tempDirectory = await mkdtemp(join(tmpdir(), 'marathon-picture-'));
  const page = join(tempDirectory, 'page.html');
  const rootFlags = process.getuid?.() === 0 ? ['--no-sandbox'] : [];
  const offlineFlags = ['--disable-background-networking', '--host-resolver-rules=MAP * ~NOTFOUND'];
  const runChromium = (...options: string[]) =>
    execa('chromium', [
      ...['--headless', '--hide-scrollbars', '--virtual-time-budget=5000', `--user-data-dir=${tempDirectory}`],
      ...[...rootFlags, ...offlineFlags, ...options, pathToFileURL(page).href],
    ]);
  try {
    await writeFile(page, renderPageHtml(comments, viewport));
    const height = /<title>height (\d+)/.exec((await runChromium('--dump-dom')).stdout)?.[1];
    const size = `--window-size=${viewport.width * comments.length},${height}`;
    await runChromium(size, `--force-device-scale-factor=${viewport.scale}`, `--screenshot=${resolve(file)}`);
  } finally {
    await rm(tempDirectory, { recursive: true, force: true });
  }
}
