import type { Answer } from '../../commands/command.ts';
import { parseCommand } from '../../commands/parse.ts';
import { getOptionLetter } from '../../gate/charter.ts';
import { getAnswerDeadline, getOpenQuestions } from '../../run/selectors.ts';
import type { AskedQuestion, State } from '../../run/state.ts';
import { renderTerminalQuestion } from '../../views/terminal.ts';
import { type Invocation, printLines } from '../invocation.ts';
import type { InboxMessage } from '../store/inbox.ts';
import type { TerminalConsole } from './console.ts';
import { promptLine } from './prompt.ts';
import { getScreen } from './screen.ts';

/**
 * Parses `input` as an answer. `b`, `2b` and `B)` select an option, `agree` and `stop` are parsed as commands, and
 * anything else is a free-text answer. Returns `undefined` for a letter that matches no option.
 */
function parseAnswerInput(input: string, { number, options }: AskedQuestion): InboxMessage | undefined {
  const createAnswerMessage = (text: string, answer: Omit<Answer, 'question'>): InboxMessage => ({
    text,
    command: { kind: 'answers', answers: [{ question: number, ...answer }], agree: false },
  });
  const option = new RegExp(`^(?:${number} ?)?([a-z])[.)]?$`, 'i').exec(input)?.[1]?.toUpperCase();
  if (option) {
    const isValidOption = options.some((_, index) => getOptionLetter(index) === option);
    return isValidOption ? createAnswerMessage(number + option, { option }) : undefined;
  }
  const command = parseCommand(input);
  if (command.kind === 'answers' || /^stop\W*$/i.test(input)) return { text: input, command };
  return createAnswerMessage(`${number}: ${input}`, { text: input });
}

/** Prompts for the kickoff's questions on a terminal, until they are answered elsewhere or their deadline passes. */
export class QuestionPrompter {
  readonly #invocation: Invocation;
  readonly #console: TerminalConsole;
  readonly #sendMessage: (message: InboxMessage) => void;
  #promptedTaskNumber = 0;
  #activePrompt: { number: number; prompt: AbortController } | undefined;
  #openQuestionNumbers: number[] = [];

  constructor(invocation: Invocation, console: TerminalConsole, sendMessage: (message: InboxMessage) => void) {
    this.#invocation = invocation;
    this.#console = console;
    this.#sendMessage = sendMessage;
  }

  /** Call once the kickoff has been printed. */
  start(state: State): void {
    const questions = getOpenQuestions(state);
    if (questions.length === 0 || state.status !== 'running' || this.#promptedTaskNumber === state.task.number) return;
    this.#promptedTaskNumber = state.task.number;
    this.update(state);
    const deadline = getAnswerDeadline(state) ?? Date.now() + state.settings.answerMinutes * 60_000;
    this.#console
      .runExclusivePrompt(async () => {
        for (const question of questions) if (Date.now() < deadline) await this.#promptQuestion(question, deadline);
      })
      .catch(() => {});
  }

  update(state: State): void {
    const acceptsAnswers = state.status === 'running' && !state.stopping;
    this.#setOpenQuestions(acceptsAnswers ? getOpenQuestions(state).map(({ number }) => number) : []);
  }

  close(): void {
    this.#setOpenQuestions([]);
  }

  #setOpenQuestions(questionNumbers: number[]): void {
    this.#openQuestionNumbers = questionNumbers;
    if (this.#activePrompt && !questionNumbers.includes(this.#activePrompt.number)) this.#activePrompt.prompt.abort();
  }

  async #promptQuestion(question: AskedQuestion, deadline: number): Promise<void> {
    const { number, fallback } = question;
    if (!this.#openQuestionNumbers.includes(number)) return;
    const prompt = new AbortController();
    const timer = setTimeout(() => prompt.abort(), Math.min(deadline - Date.now(), 86_400_000));
    this.#activePrompt = { number, prompt };
    printLines(this.#invocation, '', renderTerminalQuestion(question, getScreen(this.#invocation)));
    const promptText = `A letter, your own words, or Enter ${fallback ? `for ${fallback}` : 'to skip'}: `;
    let message: InboxMessage | undefined;
    while (!message) {
      const line = await promptLine(this.#invocation, promptText, prompt.signal);
      const input = line === '' ? fallback : line;
      if (!input) break;
      message = parseAnswerInput(input, question);
    }
    clearTimeout(timer);
    if (message) this.#sendMessage(message);
  }
}
