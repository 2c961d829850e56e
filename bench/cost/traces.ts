// Reads the sizes of tool results from Claude Code traces in the format of callanjfox/kv-cache-tester.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

interface TracedRequest {
  model: string;
  in: number;
  out: number;
  input_types?: string[];
}

/** A tool result is what a request's input has beyond the previous request's input and output. */
function listResultSizes(requests: TracedRequest[]): number[] {
  return requests.flatMap((request, index) => {
    const previous = requests[index - 1];
    if (previous?.model !== request.model || request.input_types?.join() !== 'tool_result') return [];
    const tokenCount = request.in - previous.in - previous.out;
    return tokenCount > 0 ? tokenCount : [];
  });
}

/** Returns the tokens of every tool result in the traces in `directory`, in ascending order. */
export function readResultSizes(directory: string): number[] {
  const sizes = readdirSync(directory)
    .filter((name) => name.endsWith('.json'))
    .flatMap((name) => listResultSizes(JSON.parse(readFileSync(join(directory, name), 'utf8')).requests));
  if (sizes.length === 0) throw new Error(`--traces: ${directory} has no trace with a tool result.`);
  return sizes.sort((a, b) => a - b);
}
