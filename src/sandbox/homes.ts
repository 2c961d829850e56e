// Each home has its own version of the seed directory, which holds HOME, /tmp and the copied caches and toolchains.

import { mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { captureOutput } from '../process/capture-output.ts';
import type { Home } from '../process/launcher.ts';
import { removeRecursively } from '../system/remove.ts';
import { createNamespaces, type NamespaceOptions, type Namespaces } from './namespaces.ts';

/** A directory of the host that each home shows at `target`, relative to its root. Writes stay in the home. */
export interface CacheLayer {
  source: string;
  target: string;
}

/** Mounts an overlay for each pair of arguments, which are its options and its mount point. */
const MOUNT_SCRIPT =
  'cd "$0" || exit; while [ $# -gt 0 ]; do mount -t overlay overlay -o "$1,userxattr,index=off" "$2"; result=$?; shift 2; done; exit $result';

export interface HomeStoreOptions extends NamespaceOptions {
  cacheLayers?: CacheLayer[];
  seedDirectory: string;
  /** The parent directory of all homes. */
  directory: string;
  /** `PATH` for `mount` and `cp`. */
  searchPath: string;
}

export interface OpenHome {
  /** The home's version of the seed directory. Valid only inside `namespaces`. */
  root: string;
  namespaces: Namespaces;
}

interface StoredHome {
  directory: string;
  /** The directories whose overlay is the home's content, topmost first. A home that was copied has one. */
  layers: string[] | undefined;
  opening: Promise<OpenHome> | undefined;
}

export class HomeStore {
  readonly #options: HomeStoreOptions;
  readonly #homes = new Map<string, StoredHome>();
  #homeCount = 0;
  #supportsOverlay: boolean | undefined;

  constructor(options: HomeStoreOptions) {
    this.#options = options;
  }

  /** Creates `home` on first use, and starts its namespaces unless they are running. */
  open(home: Home): Promise<OpenHome> {
    const stored = this.#homes.get(home.name) ?? {
      directory: join(this.#options.directory, String(++this.#homeCount)),
      layers: undefined,
      opening: undefined,
    };
    this.#homes.set(home.name, stored);
    if (stored.opening) return stored.opening;
    const opening = this.#start(stored, home.parent);
    stored.opening = opening;
    const resetOpening = (): void => {
      if (stored.opening === opening) stored.opening = undefined;
    };
    opening.then(({ namespaces }) => namespaces.closed).then(resetOpening, resetOpening);
    return opening;
  }

  /** Never rejects: the post step removes any files that remain. */
  async remove({ name }: Home): Promise<void> {
    const stored = this.#homes.get(name);
    if (!stored) return;
    this.#homes.delete(name);
    await this.#stop(stored);
    await removeRecursively(stored.directory).catch(() => {});
  }

  async close(): Promise<void> {
    await Promise.all([...this.#homes.values()].map((stored) => this.#stop(stored)));
  }

  async #stop({ opening }: StoredHome): Promise<void> {
    await opening?.then(({ namespaces }) => namespaces.close()).catch(() => {});
  }

  async #start(stored: StoredHome, parent: Home | undefined): Promise<OpenHome> {
    const storedParent = parent && this.#homes.get(parent.name);
    // A parent runs no more commands, and a layer must not be mounted as writable elsewhere.
    if (storedParent) await this.#stop(storedParent);
    const namespaces = await createNamespaces(this.#options);
    try {
      const parentLayers = storedParent?.layers ?? [this.#options.seedDirectory];
      return { namespaces, root: await this.#createRoot(stored, parentLayers, namespaces) };
    } catch (error) {
      await namespaces.close();
      throw error;
    }
  }

  /** Creates the directories of the caches' overlays, and returns their arguments for `MOUNT_SCRIPT`. */
  #prepareCacheMounts({ directory }: StoredHome, parentLayers: string[]): string[] {
    // The last layer is the seed. Each other one is in the directory of an ancestor.
    const ancestors = parentLayers.slice(0, -1).map((layer) => relative(directory, dirname(layer)));
    return (this.#options.cacheLayers ?? []).flatMap(({ source, target }, index) => {
      const name = `cache-${index}`;
      for (const part of ['upper', 'work']) mkdirSync(join(directory, name, part), { recursive: true });
      rmSync(join(directory, name, 'source'), { force: true });
      symlinkSync(source, join(directory, name, 'source'));
      const lower = [...ancestors.map((ancestor) => `${ancestor}/${name}/upper`), `${name}/source`].join(':');
      return [`lowerdir=${lower},upperdir=${name}/upper,workdir=${name}/work`, join('root', target)];
    });
  }

  /** Mounts an overlay, in constant time. Copies the parent instead if the kernel or file system does not allow that. */
  async #createRoot(stored: StoredHome, parentLayers: string[], { enterCommand }: Namespaces): Promise<string> {
    const [root = '', upper = '', work = ''] = ['root', 'upper', 'work'].map((name) => join(stored.directory, name));
    for (const directory of [root, upper, work]) mkdirSync(directory, { recursive: true });
    const run = (command: string[]): Promise<unknown> =>
      captureOutput(command, { env: { PATH: this.#options.searchPath } });

    if (this.#supportsOverlay !== false) {
      // Relative paths contain no character that mount options would have to escape.
      const lower = parentLayers.map((layer) => relative(stored.directory, layer)).join(':');
      const mountOverlays = (args: string[]): Promise<unknown> =>
        run([...enterCommand, '/bin/sh', '-c', MOUNT_SCRIPT, stored.directory, ...args]);
      try {
        await mountOverlays([`lowerdir=${lower},upperdir=upper,workdir=work`, 'root']);
        this.#supportsOverlay = true;
        stored.layers = [upper, ...parentLayers];
        const cacheArgs = this.#prepareCacheMounts(stored, parentLayers);
        // A cache that cannot be mounted starts empty.
        if (cacheArgs.length > 0) await mountOverlays(cacheArgs).catch(() => {});
        return root;
      } catch (error) {
        if (this.#supportsOverlay) throw error;
        this.#supportsOverlay = false;
      }
    }
    if (!stored.layers) await run([...enterCommand, 'cp', '-aT', '--reflink=auto', ...parentLayers, root]);
    stored.layers = [root];
    return root;
  }
}
