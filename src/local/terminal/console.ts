import type { Invocation } from '../invocation.ts';

const eraseLinesAbove = (count: number): string => (count > 0 ? `\x1b[${count}F\x1b[J` : '');
/** Disables line wrapping, because wrapped rows would not be counted and so would never be erased. */
const withoutLineWrap = (text: string): string => `\x1b[?7l${text}\x1b[?7h`;

/** Terminal output: scrolling log lines, a board below them that is redrawn in place, and exclusive prompts. */
export class TerminalConsole {
  /** Whether the terminal supports redrawing a board. */
  readonly isLive: boolean;
  readonly #stdout: NodeJS.WriteStream;
  #board = '';
  #boardLineCount = 0;
  /** Lines that are buffered while a prompt is active. */
  #bufferedLines: string[] | undefined;
  #promptQueue: Promise<unknown> = Promise.resolve();

  constructor({ stdout, env }: Invocation) {
    this.isLive = stdout.isTTY === true && env.TERM !== 'dumb';
    this.#stdout = stdout;
  }

  print(text: string): void {
    if (this.#bufferedLines) this.#bufferedLines.push(`${text}\n`);
    else this.#draw(`${text}\n`, this.#board);
  }

  ringBell(): void {
    if (this.#stdout.isTTY) this.#stdout.write('\x07');
  }

  /** An empty `board` erases the current one. */
  showBoard(board: string): void {
    if (!this.isLive || board === this.#board) return;
    this.#board = board;
    if (!this.#bufferedLines) this.#draw('', board);
  }

  /** Calls `prompt` after earlier prompts finish, with the board hidden and log lines buffered. */
  runExclusivePrompt<T>(prompt: () => Promise<T>): Promise<T> {
    const result = this.#promptQueue.then(async () => {
      const bufferedLines: string[] = [];
      this.#bufferedLines = bufferedLines;
      this.#draw('', '');
      this.ringBell();
      try {
        return await prompt();
      } finally {
        this.#bufferedLines = undefined;
        this.#draw(bufferedLines.join(''), this.#board);
      }
    });
    this.#promptQueue = result.catch(() => {});
    return result;
  }

  /** Uses a single write to avoid flicker. */
  #draw(lines: string, board: string): void {
    this.#stdout.write(eraseLinesAbove(this.#boardLineCount) + lines + (board && withoutLineWrap(`${board}\n`)));
    this.#boardLineCount = board ? board.split('\n').length : 0;
  }
}
