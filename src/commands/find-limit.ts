// Recognizes a limit in ordinary words by its vocabulary, not its phrasing: a word outside the vocabulary, such as
// "orders" in "Reject orders over $5", shows that the amount is the task's subject.
import { UsageError } from '../errors.ts';
import type { BudgetAmounts } from './command.ts';
import { parseAmounts } from './parse-budget.ts';

const matchAnyWord = (words: string): RegExp => new RegExp(`(?<![\\w'-])(?:${words.replaceAll(' ', '|')})(?![\\w'-])`);

const SPEND_WORDS = 'budget spend spending afford burn blow waste expenses';
const BOUND_WORDS =
  'max maximum most limit limited cap capped ceiling under below within less up tops only stop deadline timebox time-box have got give finish done wrap work abort halt quit kill timeboxed restrict reduce lower';
const EXCESS_WORDS = 'more over longer above beyond past exceed exceeding';
const NEGATIONS =
  "no not don't dont never without can't cannot shouldn't mustn't nothing avoid stop abort halt quit kill give";
const NEUTRAL_WORDS =
  "a an the this that it it's its i i'd i'm i've we you you've my our your me is are be do can may must should will would want like rather please pls try to of on in at for by with than after if once when and or but so keep stay go use take run running get set cost costs pay money time total overall whole entire all thing task job hard strict about around roughly just here today tonight api tokens credits hit reach whichever comes first yourself let's lets us make sure stays takes reaches hits exceeds goes gets worth usage runtime duration wall clock applies willing happy able allowed absolute absolutely either maybe approximately actually also note important remember btw next since because bill";
const VOCABULARY = matchAnyWord([SPEND_WORDS, BOUND_WORDS, EXCESS_WORDS, NEGATIONS, NEUTRAL_WORDS].join(' '));
const SPEND = matchAnyWord(SPEND_WORDS);
const BOUND = matchAnyWord(BOUND_WORDS);
const EXCESS = matchAnyWord(EXCESS_WORDS);
const NEGATION = matchAnyWord(NEGATIONS);
/** Words that describe the product's behaviour, as in "Warn when users spend $5" or "It should take under 5 minutes". */
const REQUIREMENT = matchAnyWord('should must when whenever if that which who whose where would will was were is are');

/** A question about the past, or a statement of fact. */
const REPORT = /^(?:why|what|how|did|was|(?:it|this|that) (?:\w+ )?(?:takes|costs|gets|goes|hits|reaches))\b/;
/** Sentences that may state a limit which the vocabulary cannot read. Each gets a question. */
const POSSIBLE_LIMITS = [
  // "Don't rack up more than $5"
  /\b(?:don'?t|do not|never|can'?t|cannot) (?:spend|\w+ (?:up|through)) (?:more than|over) \$?\d/,
  // "Timeout: 2 hours"
  /^\W*(?:time-?out|duration|allowance|max.?(?:budget|cost|time))\W{0,2}[:=]\W{0,4}\d[\d.]* ?(?:h|hrs?|hours?|min\w*|usd)?\W*$/,
  // "You have until 5pm"
  /^\W*(?:you have until|(?:be done|finish|stop|wrap up) (?:by|before|at)) (?:\w+ )?\d\d?(?::\d\d| ?[ap]m)/,
  // "I only have $5 left in my account"
  /^\W*(?:i(?: only)? have|only)\b[^$]{0,12}\$\d[^$]{0,30}\b(?:left|remain)/,
  /^\W*(?:run for|you get) \$?\d[\d.]* ?(?:h|hrs?|hours?|min\w*)?\W*$/,
  // Spending in Spanish, Portuguese, French, German and Russian.
  /^.{0,30}(?:no gastes|não gaste|ne dépense|presupuesto|orçamento|бюджет|не трать).{0,20}\d|\d.{0,12} ausgeben/,
];

const NUMBER_WORDS = 'one two three four five six seven eight nine ten eleven twelve'.split(' ');
const REPLACEMENTS: Readonly<Record<string, string>> = {
  ...Object.fromEntries(NUMBER_WORDS.map((word, index) => [word, String(index + 1)])),
  ...{
    fifteen: '15',
    twenty: '20',
    thirty: '30',
    forty: '40',
    fifty: '50',
    'twenty-five': '25',
    'a hundred': '100',
    'a couple of': '2',
  },
  ...{ 'half an hour': '30 min', 'an hour and a half': '90 min', 'an hour': '1 h', 'a dollar': '$1' },
  ...{ 预算: ' budget ', 小时: ' h ', 分钟: ' min ', 美元: ' usd ', 花: ' spend ' },
  ...{ 最多: ' max ', 不要超过: ' max ', 不超过: ' max ', 予算は: ' budget ', ドル: ' usd ', まで: ' max ' },
};
const REPLACED = new RegExp(`(?<![a-z])(?:${Object.keys(REPLACEMENTS).join('|')})(?![a-z])`, 'g');
const AMOUNT = String.raw`(?:(?:us)?[$€£]|usd) ?\d(?:[\d.,]{0,12}\d)?k?(?: usd)?|\d(?:[\d.,]{0,12}\d)?[ -]?(?:[$€£]|(?:usd|dollars?|bucks|euros?|cents|h|hrs?|hours?|m|mins?|minutes?|days?|legs)(?![a-z]))|(?<=(?:budget:?|spend.{0,16} (?:than|most)) )\d+(?=[.!]?$)`;
const TOKEN = new RegExp(String.raw`(${AMOUNT})|([,;()|–—]| - )|[\p{L}\d][\p{L}\d'-]*|\x60`, 'gu');

/** Returns the limit in `sentence`, and whether it says nothing else. Throws `UsageError` if it may or may not be one. */
export function findLimit(sentence: string): { budget: BudgetAmounts; isWholeSentence: boolean } | undefined {
  const text = sentence
    .toLowerCase()
    .replace(/`[^`]*`|"[^"]*"|“[^”]*”/g, '`')
    .replace(REPLACED, (words) => REPLACEMENTS[words] ?? words)
    .replace(/^(?:<=|≤)/, 'max ')
    .replace(/ +/g, ' ');
  if (/(?:^|\s)(?:--|[–—])(?:(?:max-)?budget|max-legs)[ =]'?\$?\d/.test(text))
    throw new UsageError(
      'Flags have no effect in a task or a comment. Write a sentence: `Budget $5.` or `Max legs 3.`',
    );
  if (!/\d/.test(text) || REPORT.test(text)) return undefined;
  // `#` is an amount, `,` a separator, and a line break a word outside the vocabulary.
  const amounts: string[] = [];
  const shape = text
    .matchAll(TOKEN)
    .map(([token, amount, separator]) => {
      if (amount) return `#${amounts.push(amount) - 1}`;
      if (separator) return ',';
      return VOCABULARY.test(token) ? token : '\n';
    })
    .toArray();
  const phrases = shape.join(' ').split('\n');
  const isWholeSentence = phrases.length === 1;
  const mayBeRequirement = REQUIREMENT.test(text);
  const limits: string[] = [];
  for (const [index, phrase] of phrases.entries()) {
    if (!phrase.includes('#') || (EXCESS.test(phrase) && !NEGATION.test(phrase))) continue;
    const isAboutSpend = SPEND.test(phrase) || /\b(?:time|cost) (?:limit|cap)\b/.test(phrase);
    if (!isAboutSpend && !BOUND.test(phrase) && !EXCESS.test(phrase)) continue;
    const startsClause = index === 0 || /^ (?:[^#]* )?(?:,|but|and) .*[a-z]/.test(phrase);
    const endsClause = index === phrases.length - 1 || /#[^#]* (?:,|and|but|since|because) /.test(phrase);
    const hasObject = /\bspend\b.*#\d+ (?:[^,]* )?on (?:\w+ )?$/.test(phrase);
    const values = [...phrase.matchAll(/#(\d+)/g)].map(([, position]) => amounts[Number(position)] ?? '');
    // "Speed up the build. Keep it under 5 minutes." may describe the build.
    const mayBeSubject = /\b(?:keep it|it should|it must|it stays|it takes less)\b/.test(phrase)
      ? !parseAmounts(values.join(' '))?.usd
      : /^the (?:limit|cap|max\w*) is\b/.test(phrase);
    const isPlain = isWholeSentence && !mayBeSubject;
    const isDeadline =
      endsClause && /\b(?:within|(?:for|in) (?:under|less than)|in at most) #|# ?\d+ (?:max|tops)\b/.test(phrase);
    if (isPlain || (isAboutSpend && startsClause && (endsClause || hasObject))) limits.push(...values);
    else if (isWholeSentence || (startsClause && endsClause) || (!mayBeRequirement && (isAboutSpend || isDeadline)))
      limits.push('ambiguous');
  }
  if (limits.length === 0 && !POSSIBLE_LIMITS.some((pattern) => pattern.test(text))) return undefined;
  const budget = parseAmounts(limits.join(' ').replaceAll('-', ' '));
  if (budget) return { budget, isWholeSentence };
  throw new UsageError(
    "Is that the run's budget? If so, give it a sentence of its own, in dollars or hours: `Budget $20.` If not, put the amount in backticks.",
  );
}
