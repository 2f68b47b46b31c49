import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

/** Bundles the operator, so that a restart costs what it does in production, and gives the file. */
export async function bundleInto(dir) {
  const outfile = join(dir, "operator.mjs");
  await build({
    entryPoints: [fileURLToPath(new URL("operator.ts", import.meta.url))],
    outfile,
    bundle: true,
    platform: "node",
    format: "esm",
    banner: { js: 'const require = (await import("node:module")).createRequire(import.meta.url);' },
    logLevel: "error",
  });
  return outfile;
}

export async function launch(sandbox, args, kubeconfig) {
  // The logger is required at run time, and so is not in the bundle.
  const NODE_PATH = fileURLToPath(new URL("../../../node_modules", import.meta.url));
  const env = { NODE_PATH, KUBECONFIG: kubeconfig, LOG_LEVEL: "silent" };
  const program = sandbox.start(process.execPath, ["--expose-gc", ...args], { env });
  await program.ready(() => program.output.includes("started"));
  return program;
}

/** In MiB, after a full collection and without compiled code. */
export async function heapOf(program) {
  program.output = "";
  program.signal("SIGUSR2");
  await program.ready(() => /heap \d+\n/.test(program.output));
  return Number(/heap (\d+)/.exec(program.output)[1]) / 2 ** 20;
}
