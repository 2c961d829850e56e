import { renameSync, writeFileSync } from 'node:fs';
import type { Clock } from '../github/ports.ts';

/** A signal that any process without a handler ignores. */
export const CLOCK_ADVANCED_SIGNAL = 'SIGURG';

/** Returns a module, preloaded into an action, that applies the clock offset in `file`. `Date` is unpatched at offset 0. */
const buildPreloadSource = (file: string) => `
  const RealDate = Date;
  const longTimers = new Map();
  globalThis.setTimeout = new Proxy(setTimeout, {
    apply(start, _, [callback, ms, ...args]) {
      const timer = start(callback, ms, ...args);
      for (const other of longTimers.keys()) if (other._destroyed) longTimers.delete(other);
      if (ms > 5000) longTimers.set(timer, { due: Date.now() + ms, fire: () => callback(...args) });
      return timer;
    },
  });
  function follow() {
    const { aheadMs, timers } = JSON.parse(process.getBuiltinModule('fs').readFileSync(${JSON.stringify(file)}));
    if (aheadMs === 0) return;
    const now = () => RealDate.now() + aheadMs;
    globalThis.Date = new Proxy(RealDate, {
      construct: (_, args) => new RealDate(...(args.length > 0 ? args : [now()])),
      get: (_, key) => (key === 'now' ? now : RealDate[key]),
    });
    for (const [timer, { due, fire }] of timers ? [...longTimers] : []) {
      if (timer._destroyed || due > now()) continue;
      clearTimeout(timer);
      fire();
    }
  }
  process.on('${CLOCK_ADVANCED_SIGNAL}', follow);
  follow();`;

/** Real time plus an adjustable offset, so that a test reaches a job's deadline at a chosen point on any hardware. */
export class OffsetClock implements Clock {
  /** Node arguments that make a child process use this clock. */
  nodeArguments: string[];
  #offsetMs = 0;
  #file: string;

  constructor(file: string) {
    this.#file = file;
    this.nodeArguments = ['--import', `data:text/javascript,${encodeURIComponent(buildPreloadSource(file))}`];
    this.advance(0);
  }

  now() {
    return Date.now() + this.#offsetMs;
  }

  after(ms: number, callback: () => void) {
    const timer = setTimeout(callback, ms).unref();
    return () => clearTimeout(timer);
  }

  advance(ms: number, timers = false) {
    this.#offsetMs += ms;
    writeFileSync(`${this.#file}.next`, JSON.stringify({ aheadMs: this.#offsetMs, timers }));
    renameSync(`${this.#file}.next`, this.#file);
  }
}
