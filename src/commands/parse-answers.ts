import type { Answer, Command } from './command.ts';

const AGREE =
  /^(?:(?:otherwise|else|i|yes,?|ok,?) ){0,2}(?:agreed?|(?:(?:take|use|accept) )?(?:(?:the|all) )?defaults)(?: (?:to|with|on|for) (?:the rest|all|the defaults|everything(?: else)?))?(?!\w)/i;
const NUMBER = String.raw`^(?:[-*] )?(?:q(?:uestion)? ?|#)?([1-9]\d?)`;
/** A letter is an option only if no sentence continues from it: `2: a queue` and `3d charts` are free text. */
const OPTION = new RegExp(
  String.raw`${NUMBER} ?[:.)=-]? ?(?:option )?\(?([a-f])\)?(?=$|[\n,;.!:]| (?:and |but |[-–—&] |q?\d|agree|please|thank))`,
  'i',
);
const FREE_TEXT_ANSWER = new RegExp(`${NUMBER} ?: ?(?!\\d\\d\\b)(?=\\S)`, 'i');
const ANSWER_SEPARATOR =
  /^(?:[\s,;.!:&–—]|-(?! ?\d)|and\b|please\b|thanks\b|thank you\b|go ahead\b|\p{Extended_Pictographic})*/iu;
const NEXT_ANSWER = /(?:\n|[,;.] )(?=(?:[-*] )?(?:q ?)?[1-9]\d?(?: ?:\D|[a-f](?:$|[\n,;.]))|agree\W{0,3}$)/i;
const MAX_ANSWERS = 30;

/** Parses any mix of `agree`, `2B`, `1a, 3c` and `2: use Postgres`. `text` must have no consecutive spaces. */
export function parseAnswers(text: string): Command | undefined {
  const answers: Answer[] = [];
  let agree = false;
  let rest = text;
  for (let step = 0; rest !== '' && step < MAX_ANSWERS; step += 1) {
    const agreeMatch = AGREE.exec(rest);
    const match = agreeMatch ?? OPTION.exec(rest) ?? FREE_TEXT_ANSWER.exec(rest);
    const lastAnswer = answers.at(-1);
    if (agreeMatch) agree = true;
    else if (match) answers.push({ question: Number(match[1]), ...(match[2] && { option: match[2].toUpperCase() }) });
    else if (lastAnswer && lastAnswer.text === undefined && !agree) {
      const end = NEXT_ANSWER.exec(rest)?.index ?? rest.length;
      lastAnswer.text = rest.slice(0, end).trim();
      rest = rest.slice(end);
    } else if (lastAnswer && !lastAnswer.option && lastAnswer.text === undefined) [lastAnswer.text, rest] = [rest, ''];
    else return undefined;
    rest = rest.slice(match?.[0].length ?? 0);
    const expectsFreeText = match && !agreeMatch && !match[2];
    if (!expectsFreeText) rest = rest.replace(ANSWER_SEPARATOR, '');
  }
  return rest === '' && (agree || answers.length > 0) ? { kind: 'answers', answers, agree } : undefined;
}
