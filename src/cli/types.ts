import type { Command } from "commander";
import { withClient, withConnectionFlags, type ConnectionFlags } from "./connect.ts";

const examples = `
Examples:
  lastrites types crds/ > src/kinds.ts
  helm show crds ./chart | lastrites types - > src/kinds.ts
  lastrites types --crd backups.velero.io restores.velero.io > src/velero.ts`;

export function registerTypes(program: Command): void {
  const command = program
    .command("types")
    .description("print TypeScript kinds for existing CRDs, from files or a cluster")
    .argument("[paths...]", "YAML or JSON files, folders of them, or - for stdin")
    .option("--crd <names...>", "read these CRDs from the cluster")
    .addHelpText("after", examples);
  withConnectionFlags(command).action(
    async (paths: string[], { crd: names = [], ...flags }: ConnectionFlags & { crd?: string[] }) => {
      if (paths.length + names.length === 0) throw new Error("give a file, a folder, - for stdin, or --crd NAME");
      const { crdNamed, crdsAt } = await import("./types/sources.ts");
      const { typesModule } = await import("./types/module.ts");
      const crds = [];
      for (const path of new Set(paths)) crds.push(...(await crdsAt(path)));
      if (names.length > 0) {
        const installed = await withClient(flags, (client) => Promise.all(names.map((name) => crdNamed(client, name))));
        crds.push(...installed);
      }
      process.stdout.write(typesModule(crds));
    },
  );
}
