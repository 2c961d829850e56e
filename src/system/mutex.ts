export type Mutex = <T>(task: () => Promise<T>) => Promise<T>;

/** Returns a function that runs tasks sequentially: each starts after the previous one resolves or rejects. */
export function createMutex(): Mutex {
  let previousTask: Promise<unknown> = Promise.resolve();
  return (task) => {
    const result = previousTask.then(() => task());
    previousTask = result.catch(() => {});
    return result;
  };
}
