import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { statfs, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Admin } from "./admin.ts";
import { newPrivateKey, newServerTls, type ServerTls } from "./certificates.ts";
import { apiServerFlags, controllerManagerFlags, etcdFlags, fileNames, controlPlanePackages } from "./control-plane.ts";
import { writeKubeconfig } from "./kubeconfig.ts";
import { onFreePort } from "./programs/ports.ts";
import { programs } from "./programs/programs.ts";
import { Sandbox, type Program } from "./programs/sandbox.ts";

export interface ClusterOptions {
  /** Run kube-controller-manager: garbage collection, namespace deletion, workloads. Default: true. */
  controllers?: boolean;
  /** Installed before the controllers start, so that the garbage collector knows these kinds at once. */
  crds?: object[];
  /** More flags for kube-apiserver. */
  apiServerFlags?: string[];
  /** Hears of the first run's download. Default: lines on stderr. */
  onProgress?: (message: string) => void;
}

/** A real control plane on loopback. It has no nodes, so Pods never run. */
export interface Cluster {
  readonly url: string;
  /** The path of the administrator's kubeconfig. */
  readonly kubeconfig: string;
  /** The administrator's bearer token. */
  readonly token: string;
  readonly tls: ServerTls;
  /** A private directory that goes with the cluster. */
  readonly dir: string;
  readonly kubectlPath: string;
  /** Runs kubectl as the administrator. Gives its stdout, or throws with its stderr. */
  kubectl(args: string[], options?: { input?: string }): Promise<string>;
  /** The path of a kubeconfig for a ServiceAccount, which is created if it is missing. */
  kubeconfigFor(account: { namespace: string; name: string }): Promise<string>;
  /** Kills the API server. */
  stopApiServer(): Promise<void>;
  /** Starts it again, on the same port and with the same data. */
  startApiServer(): Promise<void>;
  /** Freezes the controllers, as if the garbage collector were very slow. */
  pauseControllers(): void;
  resumeControllers(): void;
  /** Makes the garbage collector see new CRDs now. By itself it looks every 30 s. */
  restartControllers(): Promise<void>;
  /** Ends every process and removes every file. That also happens when this process ends, however it does. */
  stop(): Promise<void>;
}

/**
 * Starts etcd, kube-apiserver and kube-controller-manager, and resolves once they work.
 *
 *     const cluster = await startCluster();
 *     await cluster.kubectl(["create", "namespace", "shop"]);
 *     await cluster.stop();
 */
export async function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  const binDir = await programs(controlPlanePackages, { onProgress: options.onProgress });
  const needed = [
    "etcd",
    "kube-apiserver",
    "kubectl",
    ...(options.controllers === false ? [] : ["kube-controller-manager"]),
  ];
  const missing = needed.filter((name) => !existsSync(join(binDir, name)));
  if (missing.length > 0) throw new Error(`${binDir} lacks ${missing.join(", ")}.`);
  const sandbox = new Sandbox("cluster", await fastestTempDir());
  try {
    return await boot(sandbox, binDir, options);
  } catch (error) {
    await sandbox.close();
    throw error;
  }
}

/** This etcd cannot be told to skip fsync, so its data is best kept in memory, where there is room. */
async function fastestTempDir(): Promise<string> {
  const memory = await statfs("/dev/shm").catch(() => undefined);
  return memory && memory.bavail * memory.bsize > 4 * 1024 ** 3 ? "/dev/shm" : tmpdir();
}

async function boot(sandbox: Sandbox, binDir: string, options: ClusterOptions): Promise<Cluster> {
  const { dir } = sandbox;
  // An empty environment: a user's ETCD_* or proxy settings must not redirect these programs.
  const run = (name: string, flags: string[]) => sandbox.start(join(binDir, name), flags, { env: { HOME: dir } });
  // etcd 3.4 wants to be told that it may run on Arm.
  const etcdEnv = process.arch === "arm64" ? { ETCD_UNSUPPORTED_ARCH: "arm64" } : {};
  const etcd = sandbox.start(join(binDir, "etcd"), etcdFlags(), { env: etcdEnv });
  const { tls, token } = await writeCredentials(dir);
  await etcd.ready(() => etcd.output.includes("ready to serve client requests"));

  let apiServer: Program | undefined;
  const serve = async (port: number) => {
    const admin = new Admin({ url: `https://127.0.0.1:${port}`, ca: tls.ca, token });
    if (!apiServer?.running)
      apiServer = run("kube-apiserver", [...apiServerFlags(port), ...(options.apiServerFlags ?? [])]);
    await apiServer.ready(() => admin.isReady());
    return { port, admin };
  };
  const { port, admin } = await onFreePort(serve);
  const kubeconfig = await writeKubeconfig(dir, admin.access);
  await Promise.all((options.crds ?? []).map((crd) => admin.installCrd(crd, apiServer!)));

  let controllers: Program | undefined;
  const restartControllers = async () => {
    await controllers?.stop();
    controllers = run("kube-controller-manager", controllerManagerFlags(kubeconfig));
    await admin.awaitCollection(controllers);
  };
  if (options.controllers !== false) await restartControllers();

  const kubectlPath = join(binDir, "kubectl");
  return {
    url: admin.access.url,
    kubeconfig,
    token,
    tls,
    dir,
    kubectlPath,
    kubectl: (args, { input } = {}) => kubectl(kubectlPath, args, { HOME: dir, KUBECONFIG: kubeconfig }, input),
    kubeconfigFor: async ({ namespace, name }) =>
      writeKubeconfig(dir, { ...admin.access, namespace, token: await admin.tokenFor(namespace, name) }),
    stopApiServer: async () => apiServer?.stop(),
    startApiServer: async () => void (await serve(port)),
    pauseControllers: () => controllers?.signal("SIGSTOP"),
    resumeControllers: () => controllers?.signal("SIGCONT"),
    restartControllers,
    stop: () => sandbox.close(),
  };
}

async function writeCredentials(dir: string): Promise<{ tls: ServerTls; token: string }> {
  const tls = await newServerTls();
  const token = randomBytes(32).toString("hex");
  const files = {
    [fileNames.ca]: tls.ca,
    [fileNames.cert]: tls.cert,
    [fileNames.key]: tls.key,
    [fileNames.signingKey]: await newPrivateKey(),
    [fileNames.tokens]: `${token},admin,admin,system:masters\n`,
  };
  await Promise.all(Object.entries(files).map(([name, text]) => writeFile(join(dir, name), text, { mode: 0o600 })));
  return { tls, token };
}

function kubectl(path: string, args: string[], env: NodeJS.ProcessEnv, input?: string): Promise<string> {
  return new Promise((resolve, reject) => {
    const options = { env: { PATH: process.env.PATH, ...env }, maxBuffer: Infinity };
    const child = execFile(path, args, options, (error, stdout, stderr) => {
      // The arguments stay out of the message: they can hold a secret.
      if (error) reject(new Error(`kubectl failed (${error.code ?? error.signal}): ${stderr.trim()}`));
      else resolve(stdout);
    });
    // kubectl can fail before it reads its input; the callback reports why.
    child.stdin?.on("error", () => {}).end(input);
  });
}
