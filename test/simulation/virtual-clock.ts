import { setImmediate } from 'node:timers/promises';

interface Timer {
  at: number;
  callback: () => void;
}

/** A clock that advances to the next timer only when no other work is pending. */
export class VirtualClock {
  #now = Date.UTC(2027, 0, 4);
  /** Sorted by due time, latest first. */
  #timers: Timer[] = [];

  now = () => this.#now;

  after = (ms: number, callback: () => void) => {
    const timer = { at: this.#now + Math.max(Math.ceil(ms), 0), callback };
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer);
    return () => {
      const index = this.#timers.indexOf(timer);
      if (index >= 0) this.#timers.splice(index, 1);
    };
  };

  /** Fires timers until none remain. Returns false if `maxDurationMs` or `maxTimerCount` is reached first. */
  async runUntilIdle(maxDurationMs: number, maxTimerCount = 100_000) {
    const end = this.#now + maxDurationMs;
    for (let fired = 0; fired < maxTimerCount && this.#now < end; fired++) {
      // The next tick follows all pending microtasks. A turn of the event loop is slower, so only a long pause gets one.
      await new Promise((resolve) => process.nextTick(resolve));
      if ((this.#timers.at(-1)?.at ?? Infinity) - this.#now > 1000) await setImmediate();
      const timer = this.#timers.pop();
      if (!timer) return true;
      this.#now = timer.at;
      timer.callback();
    }
    return false;
  }
}

/** The clock of one simulated process. Once `alive` is false, its timers never fire. */
export class ProcessClock {
  alive = true;
  virtualClock: VirtualClock;

  constructor(virtualClock: VirtualClock) {
    this.virtualClock = virtualClock;
  }

  now = () => this.virtualClock.now();

  after = (ms: number, callback: () => void) =>
    this.alive ? this.virtualClock.after(ms, () => this.alive && callback()) : () => {};

  sleep = (ms: number, signal?: AbortSignal) =>
    new Promise<void>((resolve, reject) => {
      signal?.throwIfAborted();
      const abort = () => {
        cancel();
        reject(signal?.reason);
      };
      const cancel = this.after(ms, () => {
        signal?.removeEventListener('abort', abort);
        resolve();
      });
      signal?.addEventListener('abort', abort);
    });
}
