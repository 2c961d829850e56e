import { expect } from '@jest/globals';
import { execa } from 'execa';
import { testIfAvailable } from '../harness/conditional-test.ts';

const scenarioPath = `${import.meta.dirname}/act-scenario.ts`;
// `unshare` arguments for a network namespace with only a loopback interface, so act cannot reach the network.
const offlineArguments = ['--map-root-user', '--net', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];

testIfAvailable('act --version', 'unshare --map-root-user --net ip link')(
  'act runs the example workflow from a comment to a ready pull request',
  async () => {
    const { stdout } = await execa('unshare', [...offlineArguments, process.execPath, scenarioPath]);
    const { jobs, pull, file, board } = JSON.parse(stdout);

    expect(jobs.map(({ event, conclusion }) => `${event} ${conclusion}`)).toEqual([
      'issue_comment success',
      'workflow_dispatch success',
      'workflow_dispatch success',
    ]);
    expect(jobs[1].log).toContain('status=complete');
    expect(pull).toMatchObject({ draft: false, title: 'Add the answer' });
    expect(file).toBe('42');
    expect(board).toContain('npm test');
  },
);
