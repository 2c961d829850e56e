// Assigns the sandbox's homes. A worktree's agents have one and its checks another, and both start from the result of
// `setup`. What an agent installs in its home therefore reaches no check and no other worktree.

import type { Home, Launcher } from '../../process/launcher.ts';

/** `setupKey` identifies the commands and lockfiles of the last `setup` that passed in the home or its parent. */
interface PreparedHome {
  home: Home;
  setupKey: string | undefined;
}

interface WorktreeHomes {
  setup?: PreparedHome | undefined;
  agents?: PreparedHome | undefined;
  checks?: Home | undefined;
}

/** Runs `setup` in `home`, and resolves to whether it passed. */
type SetupRunner = (home: Home) => Promise<boolean>;

/** Every `root` parameter is the root directory of a worktree. */
export class HomeRegistry {
  readonly #launcher: Launcher;
  readonly #homesByRoot = new Map<string, WorktreeHomes>();
  #homeCount = 0;

  constructor(launcher: Launcher) {
    this.#launcher = launcher;
  }

  getAgentHome(root: string): Home {
    const homes = this.#getHomes(root);
    homes.agents ??= { home: this.#createHome(homes.setup?.home), setupKey: homes.setup?.setupKey };
    return homes.agents.home;
  }

  getCheckHome(root: string): Home {
    const homes = this.#getHomes(root);
    homes.checks ??= this.#createHome(homes.setup?.home);
    return homes.checks;
  }

  /** Starts the homes of `root` from the last `setup` of `sourceRoot`. Without this call they start from the seed. */
  inherit(root: string, sourceRoot: string): void {
    this.#homesByRoot.set(root, { setup: this.#getHomes(sourceRoot).setup });
  }

  /** Runs `setup` in a new home. If it passes, later checks start from that home, and so do agents that have none. */
  async prepareCheckHome(root: string, setupKey: string, runSetup: SetupRunner): Promise<void> {
    const homes = this.#getHomes(root);
    // Building on the first `setup` reuses its downloads, and keeps the number of layers constant.
    const home = this.#createHome(homes.setup?.home.parent ?? homes.setup?.home);
    if (!(await runSetup(home))) return this.#removeHome(home);
    this.#removeHome(homes.checks);
    Object.assign(homes, { setup: { home, setupKey }, checks: undefined });
  }

  /** Runs `setup` in the agents' home, if that was created before the `setup` that `setupKey` identifies. */
  async updateAgentHome(root: string, setupKey: string, runSetup: SetupRunner): Promise<void> {
    const { agents } = this.#getHomes(root);
    if (!this.#launcher.sandboxed || !agents || agents.setupKey === setupKey) return;
    agents.setupKey = (await runSetup(agents.home)) ? setupKey : undefined;
  }

  /** Keeps the homes of `setup`, from which other worktrees may have inherited. */
  remove(root: string): void {
    const { agents, checks } = this.#getHomes(root);
    this.#homesByRoot.delete(root);
    for (const home of [agents?.home, checks]) this.#removeHome(home);
  }

  #getHomes(root: string): WorktreeHomes {
    const homes = this.#homesByRoot.get(root) ?? {};
    this.#homesByRoot.set(root, homes);
    return homes;
  }

  #createHome(parent: Home | undefined): Home {
    return { name: `home-${++this.#homeCount}`, parent };
  }

  #removeHome(home: Home | undefined): void {
    if (home) this.#launcher.removeHome?.(home).catch(() => {});
  }
}
