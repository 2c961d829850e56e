// Spare checkouts, which are prepared in the background or recycled after use. They hold no work, so any failure only
// discards the spare.
import { statfs } from 'node:fs/promises';
import { removeRecursively } from '../../system/remove.ts';
import type { WorkspaceContext } from '../context.ts';
import { Checkout, type CheckoutContent } from './checkout.ts';

export interface SpareKind {
  /** Identifies the content. A spare with the requested key is not updated in the background. */
  key: string;
  /** No agent has ever had access to the directory. */
  isAgentFree: boolean;
}

export interface SpareRequest extends SpareKind {
  count: number;
  getContent(): Promise<CheckoutContent>;
}

interface Spare extends SpareKind {
  /** Resolves to `undefined` if the preparation failed. */
  checkout: Promise<Checkout | undefined>;
  isReady: boolean;
}

export interface AcquiredCheckout extends Awaited<ReturnType<Checkout['update']>> {
  checkout: Checkout;
}

export class CheckoutPool {
  readonly #context: WorkspaceContext;
  readonly #spares = new Set<Spare>();
  readonly #backgroundTasks = new Set<Promise<unknown>>();
  readonly #closeController = new AbortController();
  readonly #initialCleanup: Promise<unknown>;
  #initialFreeBlocks: number | undefined;
  #directoryCount = 0;
  /** Incremented to end the running `prepare` call after its current spare. */
  #generation = 0;

  constructor(context: WorkspaceContext) {
    this.#context = context;
    this.#initialCleanup = this.#runInBackground(removeRecursively(context.copiesDir));
  }

  /** Returns a checkout of `content`, made from a spare if a suitable one exists. */
  async acquire(content: CheckoutContent, request: SpareKind): Promise<AcquiredCheckout> {
    this.#generation++;
    const { signal } = this.#closeController;
    const spare = await this.#takeSpare(request, [...this.#spares])?.checkout;
    const result = await spare?.update(content, signal).catch(() => this.#discard(spare));
    if (spare && result) return { checkout: spare, ...result };
    const checkout = await this.#createCheckout();
    const initialResult = await checkout.update(content, signal);
    await checkout.recordPristineState();
    return { checkout, ...initialResult };
  }

  /** Makes a spare of `checkout`, in which no process may be running. Its old path is gone when this resolves. */
  async release(checkout: Checkout, kind: SpareKind): Promise<void> {
    const { content } = checkout;
    const move = checkout.move(this.#createName());
    this.#addSpare(kind, () =>
      this.#prepareSpare(checkout, async () => {
        await move;
        if (!(await this.#hasFreeSpace())) throw new Error('There is too little disk space for a spare checkout.');
        await checkout.removeChanges();
        return content as CheckoutContent;
      }),
    );
    await move.catch(() => {});
  }

  /** Prepares the spares of `requests` one at a time, until the next call of this method or of `acquire`. */
  prepare(requests: readonly SpareRequest[]): void {
    const generation = ++this.#generation;
    const prepareAll = async (): Promise<void> => {
      for (const request of requests) {
        while (this.#countSpares(request.key) < request.count) {
          const [content, hasFreeSpace] = await Promise.all([request.getContent(), this.#hasFreeSpace()]);
          if (generation !== this.#generation || this.#closeController.signal.aborted) return;
          const isUnrequested = ({ key }: Spare): boolean => !requests.some((other) => other.key === key);
          const unrequested = this.#takeSpare(request, [...this.#spares].filter(isUnrequested));
          if (!unrequested && !hasFreeSpace) return;
          const spare = this.#addSpare({ ...request, isAgentFree: unrequested?.isAgentFree ?? true }, async () =>
            this.#prepareSpare((await unrequested?.checkout) ?? (await this.#createCheckout()), async () => content),
          );
          if (!(await spare.checkout)) return;
        }
      }
    };
    this.#runInBackground(prepareAll()).catch(() => {});
  }

  /** Ends the background work, and removes every checkout. */
  async close(): Promise<void> {
    this.#closeController.abort();
    while (this.#backgroundTasks.size > 0) await Promise.all(this.#backgroundTasks);
    await Promise.all([...this.#spares].map(async ({ checkout }) => (await checkout)?.remove()));
    await this.#runInBackground(removeRecursively(this.#context.copiesDir));
  }

  #countSpares(key: string): number {
    return [...this.#spares].filter((spare) => spare.key === key).length;
  }

  /** Prefers a spare with the same key, then a ready one that verification cannot use, then a ready one, then the oldest. */
  #takeSpare(request: SpareKind, candidates: Spare[]): Spare | undefined {
    const getRank = ({ key, isReady, isAgentFree }: Spare): number =>
      4 * Number(key === request.key) + 2 * Number(isReady) + Number(isReady && !isAgentFree);
    const [spare] = candidates
      .filter(({ isAgentFree }) => isAgentFree || !request.isAgentFree)
      .sort((a, b) => getRank(b) - getRank(a));
    if (spare) this.#spares.delete(spare);
    return spare;
  }

  #addSpare({ key, isAgentFree }: SpareKind, create: () => Promise<Checkout | undefined>): Spare {
    const checkout = this.#runInBackground(create()).then((created) => {
      spare.isReady = true;
      if (!created) this.#spares.delete(spare);
      return created;
    });
    const spare: Spare = { key, isAgentFree, checkout, isReady: false };
    this.#spares.add(spare);
    return spare;
  }

  /** Updates `checkout` to the result of `getContent`. Removes it if either step rejects. */
  async #prepareSpare(checkout: Checkout, getContent: () => Promise<CheckoutContent>): Promise<Checkout | undefined> {
    const { signal } = this.#closeController;
    try {
      await checkout.update(await getContent(), signal);
      signal.throwIfAborted();
      await checkout.recordPristineState();
      return checkout;
    } catch {
      return this.#discard(checkout);
    }
  }

  #discard(checkout: Checkout): undefined {
    this.#runInBackground(checkout.remove()).catch(() => {});
  }

  async #createCheckout(): Promise<Checkout> {
    await Promise.all([this.#initialCleanup, this.#hasFreeSpace()]);
    return Checkout.create(this.#context, this.#createName());
  }

  #createName(): string {
    return `copy-${++this.#directoryCount}`;
  }

  /** Spares are kept only while half of the space that was free before the first checkout is still free. */
  async #hasFreeSpace(): Promise<boolean> {
    // The git directory is beside `copiesDir`, which may not exist yet.
    const { bavail } = await statfs(this.#context.repository.gitDir);
    this.#initialFreeBlocks ??= bavail;
    return bavail > this.#initialFreeBlocks / 2;
  }

  /** Resolves to `undefined` if `task` rejects. */
  #runInBackground<T>(task: Promise<T>): Promise<T | undefined> {
    const settled: Promise<T | undefined> = task
      .catch(() => undefined)
      .finally(() => this.#backgroundTasks.delete(settled));
    this.#backgroundTasks.add(settled);
    return settled;
  }
}
