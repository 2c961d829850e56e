import type { FakeGitHub } from './github.ts';
import type { Json } from './ports.ts';

const STATUS_BY_HEADER = { 'new file': 'added', 'deleted file': 'removed', 'rename from': 'renamed' };

/** Returns the files of `pull` in the API's format. */
export function listChangedFiles(github: FakeGitHub, { base, head }: Json) {
  const diff = github.git.getDiff?.(github.getBranchHead(base.ref) ?? base.sha, head.sha) ?? '';
  return diff
    .split(/^diff --git /m)
    .slice(1)
    .map((fileDiff) => {
      const header = fileDiff.split('\n@@', 1)[0] as string;
      const patch = fileDiff.slice(header.length + 1).replace(/\n$/, '');
      return {
        filename: / "?b\/(.*?)"?$/m.exec(header)?.[1],
        status: Object.entries(STATUS_BY_HEADER).find(([start]) => header.includes(`\n${start}`))?.[1] ?? 'modified',
        additions: patch.match(/^\+/gm)?.length ?? 0,
        deletions: patch.match(/^-/gm)?.length ?? 0,
        patch,
      };
    });
}

/** Returns the `diff_hunk` of a review comment: its hunk, up to the line that the comment is on. */
export function getDiffHunk(github: FakeGitHub, pull: Json, { path, line, side = 'RIGHT' }: Json) {
  const patch = listChangedFiles(github, pull).find(({ filename }) => filename === path)?.patch ?? '';
  const [sign, otherSign] = side === 'LEFT' ? ['-', '+'] : ['+', '-'];
  for (const hunk of patch.split(/\n(?=@@)/)) {
    const lines = hunk.split('\n');
    let lineNumber = Number(new RegExp(`\\${sign}(\\d+)`).exec(hunk)?.[1]) - 1;
    const lastIndex = lines.findIndex((text, index) => {
      if (index === 0 || text[0] === otherSign || text[0] === '\\') return false;
      lineNumber += 1;
      return lineNumber === line;
    });
    if (lastIndex > 0) return lines.slice(0, lastIndex + 1).join('\n');
  }
  return `@@ -${line} +${line} @@`;
}
