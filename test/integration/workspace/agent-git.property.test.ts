import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { COMMIT_OPTIONS, createManagedFixture, SECRET } from '../../harness/workspace-fixture.ts';

const AGENT_COMMANDS = [
  'echo $RANDOM >> a.txt',
  'echo $RANDOM > b.txt',
  'rm -rf x; mkdir x; echo $RANDOM > x/in',
  'rm -rf x; echo $RANDOM > x',
  'rm -rf x; ln -s a.txt x',
  'rm a.txt',
  'git mv b.txt c.txt',
  `echo ${SECRET} >> b.txt`,
  'echo lax >> kept/rule',
  'rm -rf kept; echo file > kept',
  'git add -A; git commit -qm Work',
  'git add -A; git commit -qm Work',
  'git commit -qa --amend -m Amended',
  'git checkout -qB side',
  'git checkout -q marathon/1',
  'git checkout -q origin/main',
  'git reset -q --hard HEAD~',
  'git stash -qu',
  'git merge -q --no-edit origin/main',
  'git rebase -q origin/main',
  'git cherry-pick origin/main',
  'git init -q x',
  'rm -rf .git',
];
const legsArbitrary = fc.array(fc.array(fc.constantFrom(...AGENT_COMMANDS), { minLength: 3, maxLength: 7 }), {
  minLength: 3,
  maxLength: 3,
});

test('preserves the history, filter and snapshot invariants for any sequence of agent commands', async () => {
  await fc.assert(
    fc.property(legsArbitrary, async (commandsByLeg) => {
      const { startJob, pushCommit, startCommit, repository, getFullLog, showFile } = await createManagedFixture({
        'a.txt': 'a\n',
        'b.txt': 'b\n',
        'kept/rule': 'strict',
      });
      const base = await pushCommit('echo theirs >> a.txt; echo theirs > d.txt');
      const { directory, runAsAgent } = await startJob({ base });
      const commitOptions = { ...COMMIT_OPTIONS, protect: ['kept/rule'] };
      const getTreeId = ({ commit, unfinished }) => repository.git(['rev-parse', `${unfinished ?? commit}^{tree}`]);
      let head = startCommit;
      for (const commands of commandsByLeg) {
        runAsAgent(`RANDOM=1\n${commands.map((command) => `{ ${command}; } >/dev/null 2>&1 || true`).join('\n')}`);
        const snapshot = await directory.snapshot();
        const { position } = await directory.commit(commitOptions);

        await repository.git(['merge-base', '--is-ancestor', head, position.commit]);
        head = position.commit;
        expect(await getFullLog(head)).not.toMatch(/<<<<<<<|\+lax|strictlax/);
        expect(await getFullLog(snapshot.unfinished ?? head)).not.toContain(SECRET);
        expect(await getFullLog(position.unfinished ?? head)).not.toContain(SECRET);
        expect(await showFile(head, 'kept/rule')).toBe('strict');
        expect(await getTreeId((await directory.commit(commitOptions)).position)).toBe(await getTreeId(position));
        const successor = await startJob({ base, position: snapshot });
        expect(await getTreeId((await successor.directory.commit(commitOptions)).position)).toBe(
          await getTreeId(position),
        );
      }
    }),
    { seed: 7, numRuns: 8, endOnFailure: true },
  );
});
