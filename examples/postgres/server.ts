import { randomBytes } from "node:crypto";
import { chown, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { onFreePort, programs, Sandbox } from "lastrites/testing";

export interface Postgres {
  host: string;
  port: number;
  /** The superuser. */
  user: string;
  password: string;
  /** Where psql, pg_dump and pg_restore are. */
  binDir: string;
  stop(): Promise<void>;
}

const nobodyUid = 65534;

/** Starts a throwaway PostgreSQL server on loopback. It and its data go at `stop()`, or when this process ends. */
export async function startPostgres(): Promise<Postgres> {
  // PostgreSQL refuses to run as root, and the user that it runs as instead cannot enter root's home.
  const root = process.getuid?.() === 0;
  const binDir = await programs(["postgresql=18.6"], { cacheDir: root ? "/var/cache/lastrites" : undefined });
  const options = { env: { LC_ALL: "C" }, ...(root && { uid: nobodyUid, gid: nobodyUid }) };
  const [host, user, password] = ["127.0.0.1", "postgres", randomBytes(24).toString("hex")];

  const sandbox = new Sandbox("postgres");
  const run = (name: string, args: string[], stopSignal?: NodeJS.Signals) =>
    sandbox.start(join(binDir, name), args, { ...options, stopSignal });
  try {
    const passwordFile = join(sandbox.dir, "password");
    await writeFile(passwordFile, password, { mode: 0o600 });
    if (root) await Promise.all([sandbox.dir, passwordFile].map((path) => chown(path, nobodyUid, nobodyUid)));
    const auth = ["--auth=scram-sha-256", `--username=${user}`, `--pwfile=${passwordFile}`];
    // Neither program may get SIGKILL, which would leave its shared memory behind.
    await run("initdb", ["--pgdata=data", "--encoding=UTF8", "--no-sync", ...auth], "SIGTERM").succeeded();
    await rm(passwordFile);

    const port = await onFreePort(async (port) => {
      const settings = {
        listen_addresses: host,
        port,
        unix_socket_directories: "",
        fsync: "off",
        max_prepared_transactions: 8,
      };
      const flags = Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
      const server = run("postgres", ["-D", "data", ...flags], "SIGQUIT");
      await server.ready(() => server.output.includes("ready to accept connections"));
      return port;
    });
    return { host, port, user, password, binDir, stop: () => sandbox.close() };
  } catch (error) {
    await sandbox.close();
    throw error;
  }
}
