import { createHash } from "node:crypto";
import { constants } from "node:fs";
import { access, rename, writeFile } from "node:fs/promises";
import { delimiter, join, resolve } from "node:path";

const pinnedRelease = "2.9.0-0";

/** By Node's name for the platform: conda's name for it, and the SHA-256 of the binary. */
const builds: Record<string, [string, string]> = {
  "linux-x64": ["linux-64", "366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3"],
  "linux-arm64": ["linux-aarch64", "9f93b974adcb4d166996af969b6cd371287d1a3e52733704727884d9b74cb7a7"],
  "darwin-x64": ["osx-64", "1e71054bb3ac9a076e21f7ec48acfef536f9b3f1408f371a942784bf5ef83d8a"],
  "darwin-arm64": ["osx-arm64", "ec2a072f028e1a7cf20f3e2e74d5a8127cf5a5f27636375b5359811565f4e5be"],
};

const advice = "Install micromamba, or point LASTRITES_BIN_DIR at your own binaries.";

/** The micromamba on PATH, or else the official release, kept in `cacheDir`. The caller holds that directory's lock. */
export async function micromamba(cacheDir: string, onProgress: (message: string) => void): Promise<string> {
  const cached = join(cacheDir, `micromamba-${pinnedRelease}`);
  const onPath = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  for (const path of [...onPath.map((dir) => resolve(dir, "micromamba")), cached]) {
    if (
      await access(path, constants.X_OK).then(
        () => true,
        () => false,
      )
    )
      return path;
  }
  const platform = `${process.platform}-${process.arch}`;
  const build = builds[platform];
  if (!build) throw new Error(`No micromamba release is pinned for ${platform}. ${advice}`);
  const [name, sha256] = build;
  onProgress(`Downloading micromamba ${pinnedRelease}`);
  const url = `https://github.com/mamba-org/micromamba-releases/releases/download/${pinnedRelease}/micromamba-${name}`;
  await downloadProgram(url, sha256, cached);
  return cached;
}

/** Nothing appears at `path` unless it is whole and has that checksum. */
export async function downloadProgram(url: string, sha256: string, path: string): Promise<void> {
  const { EnvHttpProxyAgent, fetch } = await import("undici");
  const dispatcher = new EnvHttpProxyAgent();
  let bytes: Buffer;
  try {
    const response = await fetch(url, { dispatcher });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    bytes = Buffer.from(await response.arrayBuffer());
  } catch (cause) {
    throw new Error(`Could not download ${url} (${(cause as Error).message}). ${advice}`, { cause });
  } finally {
    await dispatcher.destroy();
  }
  const actual = createHash("sha256").update(bytes).digest("hex");
  if (actual !== sha256) throw new Error(`${url} has the checksum ${actual}, not ${sha256}. ${advice}`);
  await writeFile(`${path}.partial`, bytes, { mode: 0o755 });
  await rename(`${path}.partial`, path);
}
