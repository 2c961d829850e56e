export interface GroupMember {
  start(): void;
  cancel(reason: string): void;
}

/** Concurrency groups. Each has one running member and at most one waiting member, which a newer one replaces. */
export class ConcurrencyGroups {
  #groups = new Map<string, { running: GroupMember; waiting?: GroupMember }>();

  /** Adds `member` to the group `name`. Returns a function to call when the member ends. */
  join(name: string, member: GroupMember, cancelInProgress: boolean) {
    const key = name.toLowerCase();
    const group = this.#groups.get(key);
    if (group) {
      const replaced = group.waiting;
      const reason = `Canceling since a higher priority waiting request for ${name} exists`;
      group.waiting = member;
      replaced?.cancel(reason);
      if (cancelInProgress) group.running.cancel(reason);
    } else {
      this.#groups.set(key, { running: member });
      member.start();
    }
    return () => this.#leave(key, member);
  }

  #leave(key: string, member: GroupMember) {
    const group = this.#groups.get(key);
    if (group?.waiting === member) group.waiting = undefined;
    if (group?.running !== member) return;
    if (group.waiting) this.#groups.set(key, { running: group.waiting });
    else this.#groups.delete(key);
    group.waiting?.start();
  }
}
