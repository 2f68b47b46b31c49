import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { downloadProgram } from "./micromamba.ts";
import { programs } from "./programs.ts";
import { Sandbox } from "./sandbox.ts";

let sandbox;
beforeEach(() => {
  sandbox = new Sandbox("test");
  vi.stubEnv("LASTRITES_BIN_DIR", "");
});
afterEach(async () => {
  vi.unstubAllEnvs();
  await sandbox.close();
});

test("callers share one installation, an unfinished one is redone, and a finished one is silent", async () => {
  const onProgress = vi.fn();
  const install = () => programs(["etcd=3.4.16"], { cacheDir: sandbox.dir, onProgress });
  const [bin, same] = await Promise.all([install(), install()]);
  expect(same).toBe(bin);
  expect(onProgress).toHaveBeenCalledWith(expect.stringContaining("etcd=3.4.16"));

  rmSync(join(bin, "../.installed"));
  writeFileSync(join(bin, "etcd"), "half a file");
  await install();
  expect(execFileSync(join(bin, "etcdctl"), ["version"], { encoding: "utf8" })).toContain("3.4.16");
  expect(execFileSync(join(bin, "etcd"), ["--version"], { encoding: "utf8" })).toContain("3.4.16");

  onProgress.mockClear();
  await install();
  expect(onProgress).not.toHaveBeenCalled();
}, 300_000);

test("LASTRITES_BIN_DIR replaces the installation, and must exist", async () => {
  const own = join(sandbox.dir, "bin");
  vi.stubEnv("LASTRITES_BIN_DIR", own);
  await expect(programs(["etcd=3.4.16"])).rejects.toThrow("does not exist");
  mkdirSync(own);
  expect(await programs(["etcd=3.4.16"])).toBe(own);
});

test("a package must be pinned", async () => {
  await expect(programs(["etcd"])).rejects.toThrow("NAME=VERSION");
});

test("a downloaded program is kept only if its checksum is right", async () => {
  const program = "#!/bin/sh\necho hello\n";
  const sha256 = createHash("sha256").update(program).digest("hex");
  const server = createServer(({ url }, response) => {
    if (url === "/release") response.writeHead(302, { location: "/asset" }).end();
    else if (url === "/missing") response.writeHead(404).end();
    else response.end(url === "/asset" ? program : "something else");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  vi.stubEnv("no_proxy", "127.0.0.1");
  const path = join(sandbox.dir, "program");
  const download = (from) => downloadProgram(`http://127.0.0.1:${server.address().port}${from}`, sha256, path);

  await expect(download("/other")).rejects.toThrow(`not ${sha256}`);
  await expect(download("/missing")).rejects.toThrow("HTTP 404");
  expect(readdirSync(sandbox.dir)).toEqual([]);

  await download("/release");
  expect(execFileSync(path, { encoding: "utf8" })).toBe("hello\n");
  expect(existsSync(`${path}.partial`)).toBe(false);
});
