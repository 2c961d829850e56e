import { describe, expect, test } from '@jest/globals';
import { parseCommand } from '../../../src/commands/parse.ts';
import { StateDriver } from './state-driver.ts';

const startRun = () => new StateDriver({ budget: '$20', mode: 'solo' });
const completeRun = () => startRun().endKickoff().completeRound([9, 9, 9]).endCi();

describe('a limit', () => {
  test('in a note lowers the budget', () => {
    const { state } = startRun().sendCommand(parseCommand("Use tabs. Don't spend more than $5."));
    expect(state.settings.budget.usd).toBe(5);
  });

  test('in a list does not raise the budget, and the reply says so', () => {
    const { state } = startRun().sendCommand(parseCommand('Use this form.\n- Budget: unlimited'));
    expect(state.settings.budget).toMatchObject({ usd: 20, hours: 12 });
    expect(state.posts.at(-1)).toMatchObject({ parts: [{ kind: 'settings-ignored', settings: ['budget'] }] });
  });

  test("in a follow-up is compared with the follow-up's budget", () => {
    const driver = startRun().sendCommand(parseCommand('budget $3')).endKickoff().completeRound([9, 9, 9]).endCi();
    const { state } = driver.sendCommand(parseCommand('Add tests. Max $5.'));
    expect(state).toMatchObject({ task: { number: 2 }, settings: { budget: { usd: 5 } } });
  });

  const readNote = (text: string, budget: object) =>
    startRun()
      .endKickoff()
      .sendCommand(parseCommand(text))
      .endStep('answer', { type: 'answered', answer: { file: 'a.md', excerpt: '' }, isRequest: true, budget }).state;

  test('that a model finds in a note lowers the budget, and the reply says so', () => {
    const state = readNote('Bleib bitte unter 5 Dollar.', { usd: 5 });
    expect(state.settings.budget.usd).toBe(5);
    expect(state.posts.at(-1)).toMatchObject({ parts: [{ kind: 'settings-changed' }] });
  });

  test("that is a note's subject changes nothing, and the note is kept once", () => {
    const state = readNote('Reject orders over $500.', { usd: 500 });
    expect(state.settings.budget.usd).toBe(20);
    expect(state.task.guidance.notes).toHaveLength(1);
    expect(state.posts.map(({ kind }) => kind)).toEqual(['kickoff']);
  });

  test('is not searched for in a note without an amount', () => {
    expect(startRun().endKickoff().sendCommand(parseCommand('Use 2 spaces.')).runningKinds).toEqual(['leg']);
  });

  test('from the kickoff only lowers the budget', () => {
    const { state } = startRun().endKickoff({ budget: { usd: 500, hours: 8 } });
    expect(state.settings.budget).toMatchObject({ usd: 20, hours: 8 });
  });
});

describe('a complete run', () => {
  test('gets no step and no reply for thanks', () => {
    const driver = completeRun();
    const posts = [...driver.state.posts];
    driver.sendCommand(parseCommand('looks good, thanks'));
    expect(driver.state).toMatchObject({ status: 'complete', running: [], posts, task: { number: 1 } });
  });

  test("stays complete if a follow-up's kickoff finds no task", () => {
    const driver = completeRun().sendNote().recordUsage(0.5).endStep('kickoff', { type: 'follow-up-dismissed' });
    expect(driver.state).toMatchObject({
      status: 'complete',
      earlierTasks: [],
      task: { number: 1, usage: { usd: 0.5 } },
    });
    expect(driver.state.posts).toContainEqual(expect.objectContaining({ parts: [{ kind: 'no-task' }] }));
  });

  test('posts no second memo after a dismissed follow-up', () => {
    const driver = completeRun();
    const listMemos = () => driver.state.posts.filter(({ kind }) => kind === 'stop');
    const [memo] = listMemos();
    driver.sendNote().endStep('kickoff', { type: 'follow-up-dismissed' });
    expect(listMemos()).toEqual([memo]);
  });

  test('keeps a follow-up that got a note during its kickoff', () => {
    const driver = completeRun().sendNote().sendNote().endStep('kickoff', { type: 'follow-up-dismissed' });
    expect(driver.state).toMatchObject({ status: 'running', task: { number: 2 } });
  });
});
