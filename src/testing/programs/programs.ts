import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { micromamba } from "./micromamba.ts";
import { Sandbox } from "./sandbox.ts";

export interface ProgramsOptions {
  /** Hears of an installation as it goes, and nothing when all is cached. Default: lines on stderr. */
  onProgress?: (message: string) => void;
  /** Default: `lastrites` in `XDG_CACHE_HOME`, or in `~/.cache`. */
  cacheDir?: string;
}

const pinnedSpec = /^\w[\w.-]*=[\w.]+$/;
const progressMs = 5_000;

/**
 * Installs pinned conda-forge packages, once for each user, and gives the directory of their programs.
 * If `LASTRITES_BIN_DIR` is set, gives that and installs nothing.
 *
 *     const helm = join(await programs(["kubernetes-helm=3.19.0"]), "helm");
 */
export async function programs(packages: string[], options: ProgramsOptions = {}): Promise<string> {
  const loose = packages.find((spec) => !pinnedSpec.test(spec));
  if (loose !== undefined) throw new Error(`Give the package ${JSON.stringify(loose)} as NAME=VERSION.`);
  const own = process.env.LASTRITES_BIN_DIR;
  if (own) {
    if (!existsSync(own)) throw new Error(`LASTRITES_BIN_DIR is ${own}, which does not exist.`);
    return resolve(own);
  }

  const { onProgress = (message: string) => console.error(message) } = options;
  const cacheDir = resolve(
    options.cacheDir ?? join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "lastrites"),
  );
  const id = createHash("sha256").update([process.platform, process.arch, ...packages.toSorted()].join(" "));
  const prefix = join(cacheDir, id.digest("hex").slice(0, 12));
  // Packages have their prefix written into them, so one cannot be built aside and renamed: a last file marks it whole.
  const whole = join(prefix, ".installed");
  if (existsSync(whole)) return join(prefix, "bin");

  onProgress(`Installing ${packages.join(", ")} from conda-forge into ${cacheDir} (first run only)`);
  const started = Date.now();
  const ticker = setInterval(
    () => onProgress(`Still installing (${Math.round((Date.now() - started) / 1000)} s)`),
    progressMs,
  );
  try {
    await exclusively(cacheDir, async () => {
      if (existsSync(whole)) return;
      await install(await micromamba(cacheDir, onProgress), packages, prefix);
      await writeFile(whole, `${packages.join("\n")}\n`);
    });
  } finally {
    clearInterval(ticker);
  }
  return join(prefix, "bin");
}

/** The lock of a process that was killed goes stale by itself. */
async function exclusively(dir: string, work: () => Promise<void>): Promise<void> {
  const { default: lockfile } = await import("proper-lockfile");
  await mkdir(dir, { recursive: true });
  const release = await lockfile.lock(dir, {
    lockfilePath: join(dir, "lock"),
    stale: 20_000,
    update: 2_000,
    retries: { retries: 7_200, factor: 1, minTimeout: 250 },
  });
  try {
    await work();
  } finally {
    await release();
  }
}

async function install(micromamba: string, packages: string[], prefix: string): Promise<void> {
  await rm(prefix, { recursive: true, force: true });
  // Downloads go in the sandbox, so an interrupted one is never used; beside the prefix, so they can be hard-linked.
  const sandbox = new Sandbox("install", join(prefix, ".."));
  const env = {
    ...process.env,
    MAMBA_ROOT_PREFIX: sandbox.dir,
    CONDA_PKGS_DIRS: join(sandbox.dir, "pkgs"),
    XDG_CACHE_HOME: sandbox.dir,
  };
  const args = ["create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"];
  try {
    await sandbox.start(micromamba, [...args, ...packages], { env }).succeeded();
  } finally {
    await sandbox.close();
  }
}
