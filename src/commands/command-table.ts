import { UsageError } from '../errors.ts';
import { inferProvider, MODEL_ALIASES, MODEL_PROFILES, parseGate, parseWorkers } from '../models/catalog.ts';
import { type Command, modeSchema, type SettingsOverrides } from './command.ts';
import { suggestSpelling } from './edit-distance.ts';
import { parseHostRule } from './host-rule.ts';
import { parseAmounts, parseBudget, parseBudgetIncrease } from './parse-budget.ts';

export interface CommandDefinition {
  /** The first words of the documented form. */
  name: string;
  /** Each matches a whole clause, and captures the value that `parse` receives. */
  patterns: RegExp[];
  /** Returns `undefined` if `value` is plain text. Throws `UsageError` if it is a malformed value. */
  parse(value: string, clause: string): Command | undefined;
  /** Beside plain text the clause describes the code, as in "Add a summariser. Use gpt-4o." */
  isStandalone?: boolean;
}

const MAX_CLAUSE_LENGTH = 200;
const MODEL_KEYWORDS = [...Object.keys(MODEL_ALIASES), ...Object.keys(MODEL_PROFILES)];
/** Words that may follow a control verb without giving it another object: "stop right now", but not "stop using it". */
const FILLER = String.raw`(?:[ ,!-]+(?:the|this|that|it|all|everything|current|whole|spending|money|run|job|task|marathon|pr|pull request|mission|agents?|work(?:ing)?|on|right|now|here|there|away|immediately|at once|asap|for|a (?:moment|bit|while)|today|and wait|what you(?:'re| are) doing|i'?ll take (?:it from here|over)|stop)\b)*`;
const STOP_PREFIX =
  "(?:(?:wait|no|immediately|thanks|please|(?:that(?:'s| is) )?enough|(?:you|we) (?:can|should|must)|i (?:want|need) you to|let's)[ ,]+)*";
const STOP_VERB =
  "(?:stop|halt|cancel|abort|pause|quit|terminate|hold o(?:n|ff)|shut (?:it )?down|(?:don'?t|do not) (?:continue|go on|proceed)|(?:kill|end)(?= it| the run))";
const FOREIGN_STOP =
  '请?(?:立即|马上|先)?(?:停止|暂停|停下|停|取消)(?:一下|吧)?|止めて|ストップ|중지|стоп|arrêtez?|detente|anhalten';
/** Matches a port, an IPv4 address, or a dotted name that is not a file's. */
const HOST_LIKE = /:\d+$|^\d+(?:\.\d+){3}$|\.(?![jt]sx?$|json$|md$|txt$|ya?ml$)[a-z]{2,}\/?$/i;

const matchClause = (source: string): RegExp => new RegExp(`^(?:${source})$`, 'i');
const matchSetting = (name: string): RegExp =>
  matchClause(
    `(?:(?:set|change|raise|increase|lower|reduce|cut|cap|limit|switch|turn|use|with) )?(?:the |a )?(?:${name})(?: ?[:=] ?| (?:to|is|of|at) | )(.+)`,
  );

const defineControl = (kind: 'progress' | 'help' | 'stop' | 'approve', source: string): CommandDefinition => ({
  name: kind,
  patterns: [matchClause(source)],
  parse: () => ({ kind }),
});

function defineSetting(
  name: string,
  patterns: RegExp[],
  parseValue: (value: string, clause: string) => SettingsOverrides | undefined,
): CommandDefinition {
  const parse: CommandDefinition['parse'] = (value, clause) => {
    const overrides = parseValue(value, clause);
    return overrides && { kind: 'configure', overrides };
  };
  return { name, patterns, parse };
}

function parseContinue(value: string): Command | undefined {
  const more = value === '' ? {} : parseBudgetIncrease(value.toLowerCase());
  if (!more) return undefined;
  // `unlimited` is not an increment, so it replaces the budget.
  const isUnlimited = more.usd === null || more.hours === null;
  return { kind: 'continue', more: isUnlimited ? {} : more, overrides: isUnlimited ? { budget: more } : {} };
}

/** Whether `value` lists models. Any id is accepted after `:`, `=` or "to"; otherwise ("workers crash") only known models are. */
function isModelList(value: string, clause: string): boolean {
  const names = value.split(/[\s,+&>]+/).filter((name) => !/^(?:plus|and|then)$/i.test(name));
  const suggestion = names.map((name) => name.length > 3 && suggestSpelling(name, MODEL_KEYWORDS)).find(Boolean);
  if (suggestion && names.length <= 2 && /\b(?:workers?|gate)\b/i.test(clause))
    throw new UsageError(`Did you mean the model \`${suggestion}\`?`);
  const isKnown = (name: string): boolean =>
    MODEL_KEYWORDS.includes(name.toLowerCase()) || (inferProvider(name) !== undefined && /\d/.test(name));
  const acceptsIds = /(?:workers?|gate|reviewers)(?: ?[:=]| to )/i.test(clause);
  return names.every((name) => isKnown(name) || (acceptsIds && /^[a-z][\w.:-]*[\d/][\w.:/-]*$/i.test(name)));
}

function parseWorkersValue(value: string, clause: string): SettingsOverrides | undefined {
  const models = value.replace(/^all[ -]| (?:only|workers)$/gi, '');
  return isModelList(models, clause) ? { workers: parseWorkers(models) } : undefined;
}

function parseHosts(value: string): SettingsOverrides | undefined {
  const hosts = value.split(/,? and |[ ,]+/);
  const network = hosts.flatMap((host) => (HOST_LIKE.test(host) && parseHostRule(host)) || []);
  return network.length === hosts.length ? { network } : undefined;
}

/** Every command and setting that fits in one clause. The first entry that parses a clause wins. */
export const COMMAND_TABLE: readonly CommandDefinition[] = [
  defineControl(
    'progress',
    "(?:(?:show(?: me)?|what'?s|what is|any) )?(?:the )?(?:progress|status)(?: report| update)?|进度|状态|how(?:'?s| is) it going",
  ),
  defineControl('help', '-{0,2}help|help me|commands|帮助'),
  defineControl(
    'stop',
    `${STOP_PREFIX}${STOP_VERB}${FILLER}(?: (?:until (?:tomorrow|i |we |further)|before you ).*)?|${FOREIGN_STOP}`,
  ),
  defineControl('approve', '(?:i )?approved?(?: it| this| the (?:plan|removal))?|批准'),
  {
    name: 'continue',
    patterns: [
      matchClause(`(?:continue|resume|go on|go ahead|carry on|keep going|proceed|继续)${FILLER}(?![a-z])[ ,:]*(.*)`),
      matchClause('(?:(?:increase|raise|extend) (?:the )?budget by|give it(?=.* more)) (.+)'),
      matchClause(String.raw`(?=add |budget \+|.*\bmore\b)(.+)`),
    ],
    parse: parseContinue,
  },
  defineSetting(
    'budget',
    [matchSetting('(?:(?:total|max|maximum) )?budget'), matchClause('(?:with )?(unlimited) budget')],
    (value) => {
      // "Budget is tight" is plain text; "budget 20" is a malformed amount, for which `parseBudget` throws.
      const isAmount =
        parseAmounts(value) ?? /^(?:[$€£]? ?\d[\d.,]*(?: (?!max|tops|total)\w+)?|none|off)$/i.test(value);
      return isAmount ? { budget: parseBudget(value) } : undefined;
    },
  ),
  defineSetting('max legs', [matchSetting('max[ -]legs')], (value) =>
    /^\d+$/.test(value) ? { budget: parseBudget(`${value} legs`) } : undefined,
  ),
  defineSetting('pass mark', [matchSetting('pass[ -]?mark')], (value) => {
    const passMark = Number(/^(\d+(?:\.\d+)?) ?(?:%|\/100)?$/.exec(value)?.[1]);
    if (passMark < 1 || passMark > 100) throw new UsageError('Write a pass mark from 1 to 100.');
    return passMark ? { passMark } : undefined;
  }),
  defineSetting(
    'mode',
    [matchSetting('mode'), matchClause(`(?:(?:switch to|use|in) )?(${modeSchema.options.join('|')}) mode`)],
    (value) => {
      const suggestion = suggestSpelling(value, modeSchema.options);
      if (suggestion) throw new UsageError(`Did you mean \`mode ${suggestion}\`?`);
      const { data: mode } = modeSchema.safeParse(value.toLowerCase());
      return mode && { mode };
    },
  ),
  defineSetting('workers', [matchSetting('workers?')], parseWorkersValue),
  defineSetting('switch to all', [matchClause('(?:switch to|use) (all[ -].+)')], parseWorkersValue),
  {
    ...defineSetting('use', [matchClause('(?:switch to |use |model(?: ?: ?| to | ))(.+)')], parseWorkersValue),
    isStandalone: true,
  },
  defineSetting(
    'gate',
    [matchSetting('gate|reviewers'), matchClause('(no) gate|turn (off) the gate')],
    (value, clause) =>
      /^(?:off|none|no|on)$/i.test(value) || isModelList(value, clause) ? { gate: parseGate(value) } : undefined,
  ),
  defineSetting('plan first', [matchClause('(?:show (?:me )?)?(?:the |a |your )?plan first')], () => ({
    approvePlan: true,
  })),
  defineSetting('drop target', [matchClause(String.raw`(?:drop|remove) targets? (#?\d.*)`)], (value) => {
    const numbers = value.split(/(?:[\s,&#]|and)+/i).filter(Boolean);
    return numbers.every((number) => /^[1-9]\d?$/.test(number)) ? { dropTargets: numbers.map(Number) } : undefined;
  }),
  defineSetting('allow', [matchClause(String.raw`allow:? (.+\.(?:com|org|net|io|dev|ai)(?::\d+|/)?)`)], parseHosts),
  // In a task, another dotted name is more likely code, as in "Allow os.environ."
  { ...defineSetting('allow', [matchClause('allow:? (.+)')], parseHosts), isStandalone: true },
];

/** Returns the command that the whole of `clause` is, with its table entry. Throws `UsageError` for a malformed one. */
export function matchCommand(clause: string): { command: Command; definition: CommandDefinition } | undefined {
  if (clause.length > MAX_CLAUSE_LENGTH) return undefined;
  for (const definition of COMMAND_TABLE) {
    for (const pattern of definition.patterns) {
      const captures = pattern.exec(clause)?.slice(1);
      const command = captures && definition.parse(captures.join('').trim(), clause);
      if (command) return { command, definition };
    }
  }
  return undefined;
}
