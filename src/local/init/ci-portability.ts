// Decides whether the commands of a CI job still work when they run in shells of their own, in another checkout.
import type { CiJob } from './ci-jobs.ts';
import type { Toolchain } from './toolchain.ts';

/** Variables that a hosted runner or a toolchain action defines. */
const PREDEFINED_VARIABLE = /^(?:HOME|PWD|PATH|USER|CI|TMPDIR|RUNNER_\w+|\w+_(?:HOME|ROOT))$/;
/** `${NAME:-default}` does not match, since it needs no definition. */
const VARIABLE_REFERENCE = /\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})/g;
/** These are shell functions of the runner's login shell, which neither setup nor a check has. */
const SHELL_FUNCTION = /\b(?:nvm|sdk|rvm) (?:install|use)\b|\bconda activate\b/;

function hasUndefinedVariable({ steps, setup, check, env = {} }: Toolchain): boolean {
  const exportedText = steps.flatMap((step) => ('run' in step && step.run.includes('GITHUB_ENV') ? step.run : []));
  return [...setup, ...check].some((command) =>
    command.matchAll(VARIABLE_REFERENCE).some(([, bareName, name = bareName ?? '']) => {
      const definition = new RegExp(String.raw`\b${name}(?:=| in )`);
      const isAssigned = [command, ...exportedText].some((text) => definition.test(text));
      return !isAssigned && !(name in env) && !PREDEFINED_VARIABLE.test(name);
    }),
  );
}

/** `toolchain` is what was derived from `job`. */
export const isPortable = (job: CiJob, toolchain: Toolchain): boolean =>
  !job.steps.some((step) =>
    'uses' in step ? step.uses.includes('/download-artifact@') : SHELL_FUNCTION.test(step.run),
  ) && !hasUndefinedVariable(toolchain);
