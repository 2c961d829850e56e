// Manifests and Makefiles define checks beside dependencies and build rules. Only the former are restored.

import { listWords } from './lines.ts';
import { getFileName, VERIFICATION_WORD } from './paths.ts';

export interface DefinitionEdit {
  /** The script, target or section. Undefined for a whole file. */
  name: string | undefined;
  syntax: 'commands' | 'config';
  before: string;
  after: string;
}

export interface RestoredDefinitions {
  /** The new file with the original check definitions. */
  text: string;
  edits: DefinitionEdit[];
}

type Restorer = (before: string, after: string, commandWords: Set<string>) => RestoredDefinitions;

const PACKAGE_CONFIG_KEYS = ['jest', 'mocha', 'ava', 'tap', 'c8', 'nyc', 'xo', 'eslintConfig', 'eslintIgnore'];
const NPM_PLACEHOLDER = 'no test specified';

type PackageJson = Record<string, unknown> & { scripts?: Record<string, unknown> };

function parsePackageJson(text: string): PackageJson | undefined {
  try {
    return Object(JSON.parse(text.trim()));
  } catch {
    return undefined;
  }
}

const isNamedBy = (commandWords: Set<string>, name: string): boolean =>
  listWords(name).length > 0 && listWords(name).every((word) => commandWords.has(word));

const restorePackageJson: Restorer = (before, after, commandWords) => {
  const [original, manifest] = [parsePackageJson(before), parsePackageJson(after)];
  const edits: DefinitionEdit[] = [];
  if (!original || !manifest) return { text: after, edits };
  const originalScripts = new Map(Object.entries(original.scripts ?? {}));
  const scripts = { ...manifest.scripts };
  for (const name of new Set([...originalScripts.keys(), ...Object.keys(scripts)])) {
    // npm runs an added `pretest` with `test`. Any other added script cannot affect the original ones.
    const owner = originalScripts.has(name) ? name : name.replace(/^(pre|post)/, '');
    const ownerScript = String(originalScripts.get(owner) ?? NPM_PLACEHOLDER);
    const isCheck = VERIFICATION_WORD.test(`${owner} ${ownerScript}`) || isNamedBy(commandWords, owner);
    const script = originalScripts.get(name);
    if (!isCheck || ownerScript.includes(NPM_PLACEHOLDER) || script === scripts[name]) continue;
    edits.push({ name, syntax: 'commands', before: String(script ?? ''), after: String(scripts[name] ?? '') });
    scripts[name] = script;
  }
  for (const name of PACKAGE_CONFIG_KEYS) {
    const [originalConfig = '', config = ''] = [original, manifest].map((json) => JSON.stringify(json[name], null, 1));
    if (originalConfig !== config) edits.push({ name, syntax: 'config', before: originalConfig, after: config });
    manifest[name] = original[name];
  }
  return { text: `${JSON.stringify({ ...manifest, scripts }, null, 2)}\n`, edits };
};

interface SectionFormat {
  syntax: DefinitionEdit['syntax'];
  /** Matches the empty string before each section. */
  boundary: RegExp;
  getName(section: string): string;
  /** `original` is undefined for an added section. */
  isCheck(name: string, original: string | undefined, commandWords: Set<string>): boolean;
}

function createSectionRestorer({ syntax, boundary, getName, isCheck }: SectionFormat): Restorer {
  const splitSections = (text: string): string[] => `${text.trimEnd()}\n`.split(boundary);
  const joinByName = (sections: string[]): Map<string, string> =>
    new Map(Array.from(Map.groupBy(sections, getName), ([name, group]) => [name, group.join('')]));

  return (before, after, commandWords) => {
    const [originals, sections] = [joinByName(splitSections(before)), joinByName(splitSections(after))];
    const edits = [...new Set([...originals.keys(), ...sections.keys()])]
      .filter((name) => isCheck(name, originals.get(name), commandWords))
      .map((name) => ({ name, syntax, before: originals.get(name) ?? '', after: sections.get(name) ?? '' }))
      .filter((edit) => edit.before.trim() !== edit.after.trim());
    const pending = new Map(edits.map((edit) => [edit.name, edit.before]));
    const restored = splitSections(after).map((section) => {
      const original = pending.get(getName(section));
      if (original !== undefined) pending.set(getName(section), '');
      return original ?? section;
    });
    return { text: [...restored, ...pending.values()].join(''), edits };
  };
}

const restoreMakefile = createSectionRestorer({
  syntax: 'commands',
  boundary: /^(?=[^\s#])/m,
  getName: (section) => section.split(/[:?+]?=|:|\n/, 1)[0]?.trim() ?? '',
  isCheck(name, original, commandWords) {
    if (/^(\.IGNORE|\.ONESHELL|SHELL|\.SHELLFLAGS|MAKEFLAGS)$/.test(name)) return true;
    if (original === undefined || name === '.PHONY' || name.startsWith('#')) return false;
    return VERIFICATION_WORD.test(original) || isNamedBy(commandWords, name);
  },
});

const CHECK_TABLE =
  /^(tool[.:])?(pytest|coverage|mypy|pyright|ruff|flake8|pylint|tox)\b|^(workspace\.)?lints\b|^test$|^profile\.test/;
const CARGO_TEST_KEY = '(?:test|doctest|autotests) *=';

/** Cargo's switches for tests stand in `[package]` and `[lib]`, so each is a section of its own. */
const restoreTables = createSectionRestorer({
  syntax: 'config',
  boundary: new RegExp(String.raw`^(?=\[|${CARGO_TEST_KEY} *false)|(?<=^${CARGO_TEST_KEY} *false\r?\n)`, 'm'),
  getName: (section) => /^\[+([^\]\n]*)/.exec(section)?.[1] ?? section.split('\n', 1)[0]?.trim() ?? '',
  isCheck: (name) => CHECK_TABLE.test(name) || new RegExp(`^${CARGO_TEST_KEY} *false`).test(name),
});

const restoreJvmSwitches = createSectionRestorer({
  syntax: 'config',
  boundary: /^/m,
  getName: (line) => line.trim(),
  isCheck: (line, original) =>
    original === undefined &&
    /skipTests|maven\.test\.(skip|failure)|testFailureIgnore|ignoreFailures|excludeTestsMatching|test\.enabled/.test(
      line,
    ),
});

const RESTORERS: ReadonlyArray<[fileName: RegExp, restore: Restorer]> = [
  [/^package\.json$/, restorePackageJson],
  [/^([Mm]akefile|[Jj]ustfile|.*\.mk)$/, restoreMakefile],
  [/^(pyproject\.toml|setup\.cfg|Cargo\.toml)$/, restoreTables],
  [/^(pom\.xml|build\.gradle(\.kts)?)$/, restoreJvmSwitches],
];

/** Returns the function that restores the check definitions in `path`, if that file also defines other things. */
export function findSectionRestorer(path: string): Restorer | undefined {
  return RESTORERS.find(([fileName]) => fileName.test(getFileName(path)))?.[1];
}
