import { execFile } from "node:child_process";
import { mkdir, readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

/**
 * An operator of widgets. It finds its cluster in `KUBECONFIG` and prints `cleanup NAME` as its clean-up call.
 * For the start-up workloads it also prints `reconciled COUNT`, at the first reconcile and at each hundredth.
 */
export interface Peer {
  name: string;
  version: string;
  command: [string, ...string[]];
}

/** A peer cannot be built here. Any other failure of a build is an error. */
export class MissingToolchain extends Error {}

export const ourPeer = "lastrites";
export const goPeer = "controller-runtime";

const source = (path: string): string => fileURLToPath(new URL(`peers/${path}`, import.meta.url));
const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "lastrites", "bench");

/** Runs a script of peers/ as a user would: no loader and no flags. */
export const node = (script: string): Peer["command"] => [process.execPath, source(script)];

/** The `lastrites` command, as built. */
export const cli = (...args: string[]): Peer["command"] => [...node("../../dist/cli.js"), ...args];

async function run([file, ...args]: Peer["command"], cwd?: string): Promise<string> {
  await mkdir(cache, { recursive: true });
  return (await promisify(execFile)(file, args, { cwd })).stdout.trim();
}

const toolchain = (name: string, probe: Peer["command"]): Promise<string> =>
  run(probe).catch((cause: unknown) => Promise.reject(new MissingToolchain(`${name} is not installed`, { cause })));

async function packageVersion(dir: string): Promise<string> {
  const { version } = JSON.parse(await readFile(source(`../../${dir}/package.json`), "utf8")) as { version: string };
  return `${version}, Node ${process.version}`;
}

/** How each peer is made ready. What is built goes to the user's cache. */
export const builders: Record<string, () => Promise<Omit<Peer, "name">>> = {
  [ourPeer]: async () => ({ version: await packageVersion("."), command: node("lastrites/plain.js") }),

  [goPeer]: async () => {
    const go = await toolchain("Go", ["go", "env", "GOVERSION"]);
    const binary = join(cache, goPeer);
    await run(["go", "build", "-buildvcs=false", "-o", binary, "."], source(goPeer));
    const version = await run(["go", "list", "-m", "-f", "{{.Version}}", `sigs.k8s.io/${goPeer}`], source(goPeer));
    return { version: `${version}, ${go}`, command: [binary] };
  },

  kopf: async () => {
    const probe = "import ensurepip, platform; print(platform.python_version())";
    const version = await toolchain("Python 3 with venv", ["python3", "-c", probe]);
    const venv = join(cache, `kopf-python-${version}`);
    const python = join(venv, "bin", "python");
    const requirements = source("kopf/requirements.txt");
    await run(["python3", "-m", "venv", venv]);
    await run([python, "-m", "pip", "install", "--quiet", "--requirement", requirements]);
    return {
      version: `${await run([python, "-c", "import kopf; print(kopf.__version__)"])}, Python ${version}`,
      command: [python, "-B", "-m", "kopf", "run", "--standalone", "-A", "--quiet", source("kopf/widgets.py")],
    };
  },

  "client-node": async () => ({
    version: await packageVersion("node_modules/@kubernetes/client-node"),
    command: node("client-node.js"),
  }),

  floor: () => Promise.resolve({ version: `Node ${process.version}`, command: node("floor.js") }),
};
