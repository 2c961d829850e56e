import type { State } from '../run/state.ts';
import { renderScoresCsv, renderWorkersCsv } from './files/csv.ts';
import {
  formatJson,
  renderCharterFile,
  renderDecisionsFile,
  renderLegResult,
  renderPromptEntry,
  renderReviewFile,
  renderRunFile,
  renderStateFile,
} from './files/documents.ts';
import type { RenderContext } from './render-context.ts';
import { buildSummary } from './summary.ts';

interface StateFileStore {
  /** Reads a stored text. */
  read(file: string): Promise<Buffer>;
  /** Writes the file `name` under `.marathon/`. */
  write(name: string, content: string): Promise<void>;
}

/** A file is rendered and written only if `version` differs from the last written version. */
interface StateFile {
  name: string;
  version: string;
  render(): string | Promise<string>;
}

const createRenderedFile = (name: string, text: string): StateFile => ({ name, version: text, render: () => text });

function listGateFiles(state: State): StateFile[] {
  const { number } = state.task;
  const { charter, rounds } = state.task.gate;
  if (!charter) return [];
  const prefix = number > 1 ? `task-${number}-` : '';
  const reviews = rounds.flatMap((round) =>
    round.reviews.flatMap((review, reviewerIndex) => {
      if (!review) return [];
      const name = `audits/${prefix}round-${round.number}-reviewer-${reviewerIndex + 1}.md`;
      const version = `${round.commit} ${review.full} ${round.notes}`;
      return [{ name, version, render: () => renderReviewFile(round, reviewerIndex, review) }];
    }),
  );
  return [
    createRenderedFile('CHARTER.md', renderCharterFile(state)),
    createRenderedFile('DECISIONS.md', renderDecisionsFile(state)),
    createRenderedFile('audits/scores.csv', renderScoresCsv(state)),
    ...reviews,
  ];
}

function listLegFiles(state: State): StateFile[] {
  return state.legs
    .filter(({ ending }) => ending !== undefined)
    .map((leg) => ({
      name: `leg-${leg.number}-result.json`,
      version: `${leg.endedAt}`,
      render: () => renderLegResult(state, leg),
    }));
}

/** Removes command output from `state`: `.marathon/` is saved to a cache that fork pull requests can read. */
function withoutCommandOutput(state: State): State {
  const { stop, task } = state;
  return {
    ...state,
    stop: stop && { ...stop, output: undefined },
    task: {
      ...task,
      verification: {
        ...task.verification,
        latestResults: task.verification.latestResults.map((result) => ({ ...result, output: undefined })),
      },
    },
  };
}

const listStatusFiles = (state: State, renderContext: RenderContext): StateFile[] => [
  createRenderedFile('summary.json', formatJson(buildSummary(state))),
  createRenderedFile('run.json', renderRunFile(state)),
  { name: 'STATE.md', version: String(state.events), render: () => renderStateFile(state, renderContext) },
  createRenderedFile('workers.csv', renderWorkersCsv(state)),
];

/**
 * Returns a function that updates the files in `.marathon/`. Without `renderContext`, it skips the status files, which
 * change with every event and which no prompt names. Calls to it must not overlap.
 */
export function createStateFileWriter(
  store: StateFileStore,
): (state: State, renderContext?: RenderContext) => Promise<void> {
  const writtenVersions = new Map<string, string>();
  const prompts: string[] = [];

  function createPromptsFile({ start, commands }: State): StateFile {
    const messages = [{ ...start, text: start.task }, ...commands];
    const render = async (): Promise<string> => {
      for (const entry of messages.slice(prompts.length)) {
        prompts.push(renderPromptEntry(entry, (await store.read(entry.text.file)).toString()));
      }
      return ['# What people said, verbatim\n', ...prompts].join('\n');
    };
    return { name: 'PROMPTS.md', version: String(messages.length), render };
  }

  return async (state, renderContext) => {
    const files = [
      ...(renderContext ? listStatusFiles(withoutCommandOutput(state), renderContext) : []),
      ...listGateFiles(state),
      ...listLegFiles(state),
      createPromptsFile(state),
    ];
    // Render every file before the first `await`, because `state` can be mutated during one.
    const changed = files.filter(({ name, version }) => writtenVersions.get(name) !== version);
    const contents = await Promise.all(changed.map((file) => file.render()));
    for (const [index, { name, version }] of changed.entries()) {
      await store.write(name, contents[index] ?? '');
      writtenVersions.set(name, version);
    }
  };
}
