import type { RefUpdate, Remote } from '../../src/github/state/remote.ts';
import type { Job } from '../harness/actions/job.ts';
import type { SimulationEnvironment } from './environment.ts';
import type { MemoryClone } from './git.ts';
import { getChangedPaths } from './git.ts';
import type { ProcessClock } from './virtual-clock.ts';

const NO_COMMIT = '0'.repeat(40);
const UNREACHABLE = 'fatal: unable to access the repository: Connection reset by peer';

/** Creates the in-memory `Remote` of `job`, with the environment's injected faults. */
export function createMemoryRemote(
  simulation: SimulationEnvironment,
  job: Job,
  clock: ProcessClock,
  clone: MemoryClone,
): Remote {
  const { git, github, random } = simulation;
  const simulateLatency = () => clock.sleep(random.between(20, 300));
  const connect = async () => {
    await simulateLatency();
    if (simulation.shouldInjectFault('fetch')) throw new Error(UNREACHABLE);
  };

  function getRejection(updates: readonly RefUpdate[]) {
    if (updates.some(({ ref, expected }) => git.listRefs().get(ref) !== expected)) return '! [rejected] (stale info)';
    const added = updates.flatMap(({ ref, commit, expected }) =>
      ref.startsWith('refs/heads/') && commit && expected ? git.listCommitsBetween(expected, commit) : [],
    );
    const hasRejectedPath = added.some(({ sha }) => git.getTree(sha).has(simulation.rejectedPath));
    const [path] = hasRejectedPath ? [simulation.rejectedPath] : updates.flatMap(listOutdatedWorkflows);
    return (
      path &&
      `! [remote rejected] (refusing to allow a GitHub App to create or update workflow \`${path}\` without \`workflows\` permission)`
    );
  }

  /** Lists the workflow files that a branch update changes to a content that no branch has now. */
  function listOutdatedWorkflows({ ref, commit, expected }: RefUpdate) {
    if (!ref.startsWith('refs/heads/') || !commit || !expected) return [];
    const tips = [...git.listRefs()].filter(([name]) => name.startsWith('refs/heads/')).map(([, tip]) => tip);
    return getChangedPaths(git.getTree(expected), git.getTree(commit))
      .filter((path) => path.startsWith('.github/workflows/') && git.getTree(commit).has(path))
      .filter((path) => !tips.some((tip) => git.readFile(tip, path) === git.readFile(commit, path)));
  }

  return {
    async fetch(ref, depth) {
      await connect();
      const tip = git.listRefs().get(ref);
      if (tip) clone.receive(tip, depth);
      await simulateLatency();
      return tip;
    },
    async fetchShallow(commit, ref) {
      const tip = await this.fetch(ref, 'history');
      if (!simulation.pushedCommits.has(commit) && !clone.has(commit)) return undefined;
      clone.receive(commit);
      return tip;
    },
    // `fetchShallow` receives the whole history, since the simulated workspace runs no git.
    async completeHistory() {},
    abortHistoryFetch() {},
    async fetchAll(prefix) {
      await connect();
      const tips = new Map([...git.listRefs()].filter(([ref]) => ref.startsWith(prefix)));
      for (const tip of tips.values()) clone.receive(tip, 'tip');
      return tips;
    },
    async fetchCommit(commit) {
      if (!clone.has(commit)) await connect();
      if (simulation.pushedCommits.has(commit)) clone.receive(commit);
      return clone.has(commit);
    },
    async push(updates) {
      await simulateLatency();
      if (simulation.shouldInjectFault('push')) return UNREACHABLE;
      const rejection = getRejection(updates);
      if (rejection) return rejection;
      const before = updates.map(({ ref }) => git.listRefs().get(ref));
      for (const { ref, commit } of updates) git.setRef(ref, commit);
      for (const [index, { ref, commit }] of updates.entries()) {
        github.handleRefUpdate(
          { kind: 'job', login: 'github-actions[bot]', permissions: {} },
          ref,
          before[index] ?? NO_COMMIT,
          commit ?? NO_COMMIT,
        );
        simulation.recordPush(job, ref, before[index], commit);
      }
      await simulateLatency();
      return simulation.shouldInjectFault('push') ? UNREACHABLE : undefined;
    },
    async readFiles(commit, paths) {
      const files = [...clone.getTree(commit)].filter(([file]) =>
        paths.some((path) => `${file}/`.startsWith(`${path}/`)),
      );
      return new Map(files.map(([file, text]) => [file, Buffer.from(text)]));
    },
    async commitFiles(parent, changes, message) {
      const tree = new Map(parent ? clone.getTree(parent) : []);
      for (const [path, content] of changes) {
        if (content !== undefined)
          tree.set(path, typeof content === 'string' ? content : Buffer.from(content).toString());
        else for (const file of [...tree.keys()]) if (`${file}/`.startsWith(`${path}/`)) tree.delete(file);
      }
      return clone.commit(parent ? [parent] : [], tree, message);
    },
    createEmptyCommit: async (parent, message) => clone.commit([parent], clone.getTree(parent), message),
    isAncestor: async (ancestor, commit) => git.getAncestors(commit).has(ancestor),
    async createBundle(commits, known) {
      for (const commit of commits) clone.getTree(commit);
      return Buffer.from(JSON.stringify({ commits, known }));
    },
    async unbundle(bundle) {
      const { commits, known } = JSON.parse(bundle.toString());
      if (!(await this.fetchCommit(known))) return false;
      for (const commit of commits) clone.receive(commit);
      return true;
    },
  };
}
