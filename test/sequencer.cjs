const { default: Sequencer } = require('@jest/test-sequencer');

const SLOWEST_FIRST = ['simulation', 'e2e', 'integration'];

function getRank({ path }) {
  const index = SLOWEST_FIRST.findIndex((directory) => new RegExp(`test.${directory}`).test(path));
  return index < 0 ? SLOWEST_FIRST.length : index;
}

/** Runs slow directories first. Without cached timings Jest sorts by file size, and the simulation's file is small. */
module.exports = class extends Sequencer {
  sort(tests) {
    return super.sort(tests).sort((a, b) => getRank(a) - getRank(b));
  }
};
