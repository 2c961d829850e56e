// The invariant of docs/files.md: every path that an agent changed is committed, or is named and kept.
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { COMMAND_LIMITS, COMMIT_OPTIONS, createManagedFixture, SECRET } from '../../harness/workspace-fixture.ts';

const COMMIT_ALL = 'git add -A; git commit -q --allow-empty -m Work';
const write = (path: string) => `mkdir -p "$(dirname ${path})"; echo $MARK > ${path}`;

/** Each script writes `$MARK` to one new path. `outcome` is what must become of it. */
const AGENT_ACTIONS = {
  write: { outcome: 'kept', script: write('src/$MARK.js') },
  commit: { outcome: 'committed', script: `${write('src/$MARK.js')}; ${COMMIT_ALL}` },
  amend: { outcome: 'committed', script: `${write('src/$MARK.js')}; git add -A; git commit -q --amend -m Amended` },
  writeIgnored: { outcome: 'named', script: write('src/lib/$MARK.js') },
  forceAdd: { outcome: 'committed', script: `${write('dist/$MARK.js')}; git add -f dist/$MARK.js; ${COMMIT_ALL}` },
  writeLog: { outcome: 'named', script: write('$MARK.log') },
  writeProtected: { outcome: 'kept', script: write('rules/$MARK') },
  writeSecret: { outcome: 'unstored', script: `mkdir -p src/lib; echo $MARK ${SECRET} > src/lib/$MARK.js` },
  install: { outcome: 'unlisted', script: write('node_modules/x/$MARK.js') },
  stash: { outcome: 'named', script: `${write('src/$MARK.js')}; git stash -qu` },
  commitOnSideBranch: {
    outcome: 'named',
    script: `git checkout -qb $MARK; ${write('src/$MARK.js')}; ${COMMIT_ALL}; git checkout -q marathon/1`,
  },
  nestRepository: {
    outcome: 'kept',
    script: `git init -q app; git -C app commit -q --allow-empty -m In; ${COMMIT_ALL}; ${write('app/$MARK.js')}`,
  },
  linkWorktree: {
    outcome: 'named',
    script: `git worktree add -q --detach .worktrees/$MARK; ${write('.worktrees/$MARK/$MARK.js')}`,
  },
  writeGuide: { outcome: 'kept', script: String.raw`printf '<<<<<<< HEAD\n%s\n=======\n>>>>>>> b\n' $MARK > $MARK.md` },
};
const legsArbitrary = fc.array(
  fc.record({
    actions: fc.array(fc.constantFrom('snapshot', ...Object.keys(AGENT_ACTIONS)), { minLength: 3, maxLength: 6 }),
    ending: fc.constantFrom('check', 'new job', 'killed job'),
    preparedIndex: fc.nat(6),
  }),
  { minLength: 3, maxLength: 3 },
);

test.each([1, 2, 3])(
  'commits or names every file for any sequence of actions, checks and jobs (seed %i)',
  async (seed) => {
    await fc.assert(
      fc.property(legsArbitrary, async (legs) => {
        const { startJob, repository } = await createManagedFixture({ 'a.txt': 'a\n', '.gitignore': 'lib/\ndist/\n' });
        let job = await startJob();
        const records = new Map();
        const outcomes = new Map();
        async function report(includeUpdates: boolean) {
          const { changes, resolved } = await job.directory.reportUncommitted({
            recorded: [...records.values()],
            includeUpdates,
            isAfterCommit: includeUpdates,
          });
          for (const id of resolved) records.delete(id);
          for (const change of changes) records.set(change.id, change);
        }
        async function takeSnapshot() {
          const position = await job.directory.snapshot();
          await report(false);
          return position;
        }

        for (const { actions, ending, preparedIndex } of legs) {
          for (const [index, name] of actions.entries()) {
            if (index === preparedIndex) await job.directory.prepareCommit();
            if (name === 'snapshot') {
              await takeSnapshot();
              continue;
            }
            const mark = `mark${outcomes.size}x`;
            outcomes.set(mark, AGENT_ACTIONS[name].outcome);
            job.runAsAgent(`MARK=${mark}; ${AGENT_ACTIONS[name].script}`);
          }
          if (preparedIndex >= actions.length) await job.directory.prepareCommit();
          if (ending === 'killed job') job = await startJob({ position: await takeSnapshot() });
          const { position } = await job.directory.commit({ ...COMMIT_OPTIONS, protect: ['rules/'] });
          await report(true);

          expect(position.unfinished).toBeUndefined();
          const committedText = await repository.git(['grep', '-h', '', position.commit]);
          const actual = outcomes.keys().map((mark) => {
            const named = [...records.values()].filter(({ path }) => path.includes(mark));
            if (committedText.includes(mark)) return 'committed';
            if (named.some(({ patch }) => patch?.includes(`+${mark}`))) return 'named';
            return named.length > 0 ? 'unstored' : 'unlisted';
          });
          const expected = outcomes
            .values()
            .map((outcome) => expect.stringMatching(outcome === 'kept' ? /committed|named/ : outcome));
          expect([...actual]).toEqual([...expected]);

          if (ending === 'check')
            await job.directory.run('mkdir -p lib; date > lib/built.js; date > result.txt', COMMAND_LIMITS);
          if (ending === 'new job') job = await startJob({ position });
        }
      }),
      { seed, numRuns: 4, endOnFailure: true },
    );
  },
  300_000,
);
