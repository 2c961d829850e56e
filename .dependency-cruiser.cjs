/** The directories of `src/`, from top to bottom. Directories in one entry do not import each other. */
const SOURCE_LAYERS = [
  ['github', 'local'],
  ['auto'],
  ['project-state'],
  ['engine'],
  ['agents'],
  ['proxy'],
  ['workspace'],
  ['sandbox'],
  ['git'],
  ['process'],
  ['system'],
  ['prompts'],
  ['views'],
  ['run'],
  ['gate'],
  ['settings'],
  ['commands'],
  ['models'],
  ['secrets'],
  ['text'],
];
const GITHUB_LAYERS = [['jobs'], ['display'], ['inbox'], ['ci'], ['state'], ['repository'], ['actions'], ['api']];
const JOB_LAYERS = [['intake', 'relay', 'wake']];

const PURE_DIRECTORIES = 'prompts|views|run|gate|settings|commands|models|secrets|text';
const PURE_PACKAGES = 'zod|csv-stringify|string-width|wrap-ansi|mdast-util-[^/]+|micromark[^/]*|@types/mdast';

/** Returns one rule for each directory in `layers`: it imports no sibling of its own layer or of a layer above. */
function createLayerRules(root, layers) {
  return layers.flatMap((layer, index) =>
    layer.map((directory) => ({
      name: `${directory}-imports-only-from-below`,
      severity: 'error',
      from: { path: `^${root}/${directory}/` },
      to: {
        path: `^${root}/(${layers
          .slice(0, index + 1)
          .flat()
          .join('|')})/`,
        pathNot: `^${root}/${directory}/`,
      },
    })),
  );
}

module.exports = {
  forbidden: [
    ...createLayerRules('src', SOURCE_LAYERS),
    ...createLayerRules('src/github', GITHUB_LAYERS),
    ...createLayerRules('src/github/jobs', JOB_LAYERS),
    {
      name: 'shared-job-code-imports-no-job',
      severity: 'error',
      from: { path: '^src/github/jobs/[^/]+$' },
      to: { path: '^src/github/jobs/[^/]+/' },
    },
    {
      name: 'pure-directories-do-no-io',
      severity: 'error',
      from: { path: `^src/(${PURE_DIRECTORIES})/` },
      to: { pathNot: `^src/|^util$|^node_modules/(${PURE_PACKAGES})/` },
    },
    {
      name: 'hooks-start-fast',
      severity: 'error',
      from: { path: '^src/(auto/|hook\\.ts)' },
      to: { path: '^(src/engine|node_modules/zod)/', reachable: true },
    },
    { name: 'no-cycles', severity: 'error', from: { path: '^src/' }, to: { circular: true } },
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node', 'default'] },
  },
};
