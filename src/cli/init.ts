import type { Command } from "commander";

export function registerInit(program: Command): void {
  program
    .command("init")
    .description("start a project: a kind, an operator, a test and a Dockerfile")
    .argument("<dir>", "the project's folder; nothing in it is overwritten")
    .option("--kind <Kind>", "the kind to define", "Bucket")
    .option("--group <domain>", "its API group, a domain of yours", "example.com")
    .action(async (dir: string, names: { kind: string; group: string }) => {
      const { scaffold } = await import("./init/scaffold.ts");
      const files = await scaffold(dir, names);
      console.log(`Wrote ${files.length} files to ${dir}. There, run:

  npm install
  npm test
  npm run dev`);
    });
}
