/** The operator that is soaked, as a process. On SIGUSR2 it collects its garbage and prints the size of its data. */
import { getHeapCodeStatistics } from "node:v8";
import { done, managed, need, NotCreated, Operator, Secret, secretData, step, wait } from "lastrites";
import { Disk } from "./kinds.ts";

const [cloudUrl, namespace] = process.argv.slice(2);
const credentials = need(Secret, (disk) => disk.spec.credentials);

async function ask(token, action, args) {
  const response = await fetch(`${cloudUrl}/${action}`, { method: "POST", body: JSON.stringify({ ...args, token }) });
  const text = await response.text();
  if (!response.ok) throw new (response.status === 503 ? NotCreated : Error)(`the cloud answered ${response.status}`);
  return JSON.parse(text);
}

// The cloud picks the names, so a create whose answer is lost can only be found by its tag.
const volume = managed("volume", {
  needs: [credentials],
  createGrace: "1s",
  connect: async (_, ctx) => secretData(await ctx.need(credentials)).token,
  observe: async ({ session, name }) => ((await ask(session, "observe", { name })).exists ? {} : undefined),
  create: ({ session, tag, object }) => ask(session, "create", { tag, owner: object.metadata.uid }),
  find: async ({ session, tag }) => (await ask(session, "find", { tag })).name,
  delete: ({ session, name }) => ask(session, "destroy", { name }),
});

const backup = step("backup", (disk, ctx) =>
  volume.using(disk, ctx, async ({ session, name }) => {
    const { finished } = await ask(session, "backUp", { name, key: ctx.key });
    return finished ? done() : wait("the backup is running", { after: 100 });
  }),
);

process.on("SIGUSR2", () => {
  globalThis.gc();
  // Compiled code is on the heap too, and grows for as long as rare paths keep becoming hot.
  const { code_and_metadata_size: code, bytecode_and_metadata_size: bytecode } = getHeapCodeStatistics();
  console.log(`heap ${process.memoryUsage().heapUsed - code - bytecode}`);
});

const operator = new Operator({ name: "soak.example.com", namespaces: [namespace], probes: false, metrics: false });
operator.control(Disk, { beforeDelete: [backup], parts: [volume] });
await operator.start({ leaderElection: false });
console.log("started");
