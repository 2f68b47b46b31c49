import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { afterAll, describe, expect, test } from "vitest";
import { annotations, KubeEvent, Namespace, Secret } from "lastrites";
import { startHarness, until } from "lastrites/testing";
import { Database, dumpFile, postgresOperator, User } from "./operator.ts";
import { startPostgres } from "./server.ts";
import { addressIn, connect, presence, query, restore, stall, storeCredentials } from "./stage.ts";

const [harness, server] = await Promise.all([startHarness({ kinds: [Database, User] }), startPostgres()]);
afterAll(() => Promise.all([harness.stop(), server.stop()]));
const { client } = harness;
const [both, neither] = [true, false].map((there) => ({ database: there, role: there }));

async function scene({ onTestFinished }) {
  const [namespace, proxy] = [await harness.namespace(), await harness.proxy()];
  const backupDir = join(harness.cluster.dir, namespace);
  await storeCredentials(client, { name: "admin", namespace }, server);
  return {
    namespace,
    proxy,
    backupDir,
    start: async ({ binDir = server.binDir, proxied = false } = {}) => {
      const options = { namespaces: [namespace], proxy: proxied ? proxy : undefined };
      const running = await harness.run(postgresOperator({ backupDir, binDir }), options);
      onTestFinished(() => running.crash());
      return running;
    },
    create: (name, spec = {}) =>
      client.create(Database, {
        metadata: { name: "db", namespace },
        spec: { name, credentials: "admin", connectionSecret: "conn", ...spec },
      }),
    app: (name = "conn") => addressIn(client, { name, namespace }),
  };
}

const failing = (db, message) => harness.condition(Database, db, { type: "Synced", status: "False", message });
const remove = (db) => client.delete(Database, db).then(() => harness.gone(Database, db));

describe.concurrent("the PostgreSQL operator", () => {
  const names = [`a"; DROP ROLE postgres; --'\\`, "dbname=postgres", "postgresql:///postgres", "--version", "Größe $1"];
  test.for(names)("the name %s is only a name", async (name, t) => {
    const { start, create, app, backupDir } = await scene(t);
    await start();
    const db = await harness.ready(Database, await create(name));
    await query(await app(), "CREATE TABLE note AS SELECT current_database()::text AS name");
    await remove(db);
    expect(await presence(server, name)).toEqual(neither);
    const restored = await restore(server, dumpFile(backupDir, db), `restored${names.indexOf(name)}`);
    expect(await query(restored, "TABLE note")).toEqual([{ name }]);
  });

  test("a name that PostgreSQL would cut short is refused, as is a change of name", async (t) => {
    const { start, create } = await scene(t);
    await start();
    const db = await failing(await create("é".repeat(32)), /longer than 63 bytes/);
    await expect(client.patch(Database, db, { spec: { name: "other" } })).rejects.toThrow("cannot be changed");
    await remove(db);
  });

  test.for(["DATABASE", "ROLE"])("a %s that exists is neither adopted nor dropped", async (what, t) => {
    const { start, create, backupDir, namespace } = await scene(t);
    await query(server, `CREATE ${what} ${pg.escapeIdentifier(namespace)}`);
    await start();
    await remove(await failing(await create(namespace), /this object did not create it/));
    expect(await presence(server, namespace)).toEqual({ database: what === "DATABASE", role: what === "ROLE" });
    expect(existsSync(backupDir)).toBe(false);
  });

  describe.for(["role", "database"])("a crash around CREATE of the %s", (part) => {
    const marking = (mark) => (request) =>
      request.write &&
      JSON.parse(request.body).metadata?.annotations?.[`external.lastrites.dev/${part}`]?.includes(mark);

    test("just after it: the operator knows its own", async (t) => {
      const { start, create, proxy, namespace, app } = await scene(t);
      const record = proxy.holdRequest(marking('"created"'));
      const first = await start({ proxied: true });
      const db = await create(namespace);
      await record.hit;
      await first.crash();
      expect(await presence(server, namespace)).toMatchObject({ [part]: true });
      await start();
      await harness.ready(Database, db);
      expect(await query(await app(), "SELECT 1 AS one")).toEqual([{ one: 1 }]);
      await remove(db);
      expect(await presence(server, namespace)).toEqual(neither);
    });

    test("just before it: what a stranger made meanwhile is spared", async (t) => {
      const { start, create, proxy, namespace } = await scene(t);
      const mark = proxy.holdReply(marking('"pending"'));
      const first = await start({ proxied: true });
      const db = await create(namespace);
      await mark.hit;
      await first.crash();
      await query(server, `CREATE ${part} ${pg.escapeIdentifier(namespace)}`);
      await start();
      await remove(await failing(db, /this object did not create it/));
      expect(await presence(server, namespace)).toEqual({ ...neither, [part]: true });
    });
  });

  test("a dump that cannot be read back holds the database, and no password shows anywhere", async (t) => {
    const { start, create, app, backupDir, namespace } = await scene(t);
    const binDir = `${backupDir}-bin`;
    await mkdir(binDir);
    await symlink(join(server.binDir, "pg_restore"), join(binDir, "pg_restore"));
    const cutShort = `#!/bin/sh\necho "$@" >>"$0.args"\n"${server.binDir}/pg_dump" --format=custom | head -c 9000 >"\${3#--file=}"`;
    await writeFile(join(binDir, "pg_dump"), cutShort, { mode: 0o755 });
    const { log } = await start({ binDir });
    const db = await harness.ready(Database, await create(namespace));
    const address = await app();
    await query(address, "CREATE TABLE big AS SELECT md5(n::text) FROM generate_series(1, 5000) n");
    await client.delete(Database, db);
    const held = await failing(db, /pg_restore.*end of file/s);
    expect(await presence(server, namespace)).toEqual(both);
    expect(existsSync(dumpFile(backupDir, db))).toBe(false);

    const args = await readFile(join(binDir, "pg_dump.args"), "utf8");
    await rm(join(binDir, "pg_dump"));
    await symlink(join(server.binDir, "pg_dump"), join(binDir, "pg_dump"));
    await harness.gone(Database, db);
    expect(await readdir(backupDir)).toEqual([`${db.metadata.uid}.dump`]);
    const shown = JSON.stringify([log, held, args, await client.list(KubeEvent, { namespace })]);
    for (const { password } of [server, address]) expect(shown).not.toContain(password);
  });

  describe("writers", () => {
    const keep = ["Observe", "Create", "Update"];
    const atGate = (db) => harness.condition(Database, db, { type: "Deleting", message: /example\.com\/audit/ });
    const letGo = (db) => client.patch(Database, db, [{ op: "remove", path: "/metadata/finalizers/1" }]);
    async function audited(t, spec = {}) {
      const stage = await scene(t);
      const running = await stage.start();
      const db = await harness.ready(Database, await stage.create(stage.namespace, { connectionLimit: 9, ...spec }));
      await client.patch(Database, db, [{ op: "add", path: "/metadata/finalizers/-", value: "example.com/audit" }]);
      const address = await stage.app();
      await query(address, "CREATE TABLE entry (n int)");
      const restored = async () =>
        query(await restore(server, dumpFile(stage.backupDir, db), `${stage.namespace}-copy`), "TABLE entry");
      return { ...stage, running, db, address, restored };
    }

    test("lose no row that was acknowledged, though they keep trying", async (t) => {
      const { db, address, restored } = await audited(t);
      const acknowledged = [];
      let writing = true;
      const writer = (async () => {
        for (let n = 0; writing;) {
          const sql = await connect(address).catch(() => sleep(50));
          const insert = () => sql.query("INSERT INTO entry VALUES ($1)", [++n]).catch(() => undefined);
          while (sql && writing && (await insert())) {
            acknowledged.push({ n });
            await sleep(5);
          }
          await sql?.end();
        }
      })();
      await until(() => acknowledged.length > 0);
      await client.delete(Database, db);
      await atGate(db);
      await letGo(db);
      await harness.gone(Database, db);
      writing = false;
      await writer;
      expect(await restored()).toEqual(expect.arrayContaining(acknowledged));
    });

    test("stay in while the policies say to keep, and their rows are dumped if that changes", async (t) => {
      const { db, address, restored } = await audited(t, { managementPolicies: keep });
      const sql = await connect(address);
      await client.delete(Database, db);
      await atGate(db);
      await sql.query("INSERT INTO entry VALUES (1)");
      await client.patch(Database, db, { spec: { managementPolicies: ["*"] } });
      await letGo(db);
      await harness.gone(Database, db);
      expect(await restored()).toEqual([{ n: 1 }]);
    });

    test.for(["kept", "skipped"])("are let in again after a crash, if the database is %s after all", async (how, t) => {
      const { db, address, running, start, namespace } = await audited(t);
      await client.delete(Database, db);
      await atGate(db);
      await query(address, "SELECT");
      const unlock = await stall({ ...server, database: namespace }, "entry");
      await letGo(db);
      await until(() =>
        query(address, "SELECT").then(
          () => false,
          ({ code }) => code === "53300",
        ),
      );
      await running.crash();
      await unlock();
      const skips = Object.fromEntries(["database", "role"].map((step) => [annotations.skip(step), db.metadata.uid]));
      await client.patch(
        Database,
        db,
        how === "kept" ? { spec: { managementPolicies: keep } } : { metadata: { annotations: skips } },
      );
      await start();
      await harness.gone(Database, db);
      const text = "SELECT datconnlimit FROM pg_database WHERE datname = current_database()";
      expect(await query(address, text)).toEqual([{ datconnlimit: 9 }]);
    });
  });

  test("credentials that lead to another server hold the object, until they go back or it is accepted", async (t) => {
    const { start, create, namespace } = await scene(t);
    const other = await startPostgres();
    t.onTestFinished(() => other.stop());
    const pointAt = ({ port, password }) =>
      client.patch(Secret, { name: "admin", namespace }, { stringData: { port: String(port), password } });
    await start();
    for (const accepted of [false, true]) {
      const db = await harness.ready(Database, await create(namespace, { connectionSecret: `conn-${accepted}` }));
      await pointAt(other);
      await client.delete(Database, db);
      const held = await harness.condition(Database, db, { type: "Deleting", message: /another server/ });
      const [, key, value] = /annotation (\S+)=(\d+)/.exec(JSON.stringify(held.status));
      await (accepted ? client.patch(Database, db, { metadata: { annotations: { [key]: value } } }) : pointAt(server));
      await harness.gone(Database, db);
      expect([await presence(server, namespace), await presence(other, namespace)]).toEqual([
        accepted ? both : neither,
        neither,
      ]);
    }
  });

  test("the limit is late-initialised and updated, and an edited password takes effect", async (t) => {
    const { start, create, app, namespace } = await scene(t);
    await start();
    const db = await harness.ready(Database, await create(namespace));
    expect(db.spec.connectionLimit).toBe(-1);
    await harness.ready(Database, await client.patch(Database, db, { spec: { connectionLimit: 7 } }));
    await client.patch(Secret, { name: "conn", namespace }, { stringData: { password: "it's new" } });
    const text = "SELECT datconnlimit FROM pg_database WHERE datname = current_database()";
    expect(await until(async () => query(await app(), text))).toEqual([{ datconnlimit: 7 }]);
  });

  test("with wrong credentials nothing is created, and the object can go", async (t) => {
    const { start, create, namespace } = await scene(t);
    await storeCredentials(client, { name: "wrong", namespace }, { ...server, password: "not the password" });
    await start();
    await remove(await failing(await create(namespace, { credentials: "wrong" }), /authentication failed/));
  });

  test("the sample: deleting its namespace drops the User, then backs up and drops the Database", async (t) => {
    const { start, app, namespace, backupDir } = await scene(t);
    await harness.cluster.kubectl(["apply", "-n", namespace, "-f", join(import.meta.dirname, "database.yaml")]);
    // As `kubectl create secret --from-file` would store them.
    const stringData = { host: `${server.host}\n`, port: `${server.port}\r\n`, password: `${server.password}\n` };
    await client.patch(Secret, { name: "postgres-admin", namespace }, { stringData });
    const { log } = await start();
    await harness.ready(User, { name: "reports", namespace });
    const db = await harness.ready(Database, { name: "shop", namespace });
    await query(await app("reports-connection"), "CREATE TABLE report AS SELECT 42 AS answer");

    await client.delete(Namespace, { name: namespace });
    await harness.gone(Namespace, { name: namespace });
    const dropped = log
      .filter(({ change }) => change === "Delete")
      .map((line) => [line.step, line.externalName].join(" "));
    expect(dropped).toEqual(["role reports", "database shop", "role shop"]);
    expect([await presence(server, "shop"), await presence(server, "reports")]).toEqual([neither, neither]);
    expect(await query(await restore(server, dumpFile(backupDir, db), "sample"), "TABLE report")).toEqual([
      { answer: 42 },
    ]);
  });
});
