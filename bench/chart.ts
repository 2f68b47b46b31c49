import { readFile, writeFile } from "node:fs/promises";
import { program } from "commander";
import { messageOf } from "../src/kube/errors.ts";
import { ourPeer } from "./peers.ts";
import { short } from "./report.ts";
import type { Results } from "./results.ts";

const panels = [
  { workload: "adopt-delete", figure: "cpuSeconds", label: "Operator CPU", unit: "s" },
  { workload: "adopt-delete", figure: "wallSeconds", label: "Time", unit: "s" },
  { workload: "start", figure: "rssMB", label: "Peak memory", unit: "MB" },
];
const [pageWidth, margin, barsAt, longestBar, rowHeight] = [640, 16, 150, 410, 22];

/** It paints its own background, since a page's theme need not be the one that the browser reports. */
const styleSheet = `
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-weight: 600 } .page { fill: #fff } .peer { fill: #8c959f } .ours { fill: #2f81f7 }
@media (prefers-color-scheme: dark) { text { fill: #e6edf3 } .page { fill: #0d1117 } }
`;

const escaped = (text: string): string => text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const text = (x: number, y: number, words: string, more = ""): string =>
  `<text x="${x}" y="${y}"${more}>${escaped(words)}</text>`;

function chart({ workloads, scale }: Results): string {
  const marks: string[] = [];
  let y = 0;
  for (const { workload, figure, label, unit } of panels) {
    const { title, measured = {} } = workloads?.[workload] ?? {};
    const bars = Object.entries(measured).map(([peer, summary]) => ({ peer, value: summary[figure]!.median }));
    if (bars.length === 0) throw new Error(`it has no figures of ${workload}`);
    const most = Math.max(...bars.map(({ value }) => value));
    y += rowHeight + 8;
    marks.push(text(margin, y, `${label}: ${title}${scale === 1 ? "" : ` (at scale ${scale})`}`, ' class="title"'));
    for (const { peer, value } of bars.sort((a, b) => a.value - b.value)) {
      const width = Math.max(1, Math.round((longestBar * value) / most));
      y += rowHeight;
      marks.push(
        text(barsAt - 8, y, peer, ' text-anchor="end"'),
        `<rect class="${peer === ourPeer ? "ours" : "peer"}" x="${barsAt}" y="${y - 12}" width="${width}" height="15"/>`,
        text(barsAt + width + 6, y, `${short(value)} ${unit}`),
      );
    }
  }
  const height = y + margin;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${pageWidth}" height="${height}" viewBox="0 0 ${pageWidth} ${height}" role="img">`,
    "<title>CPU, time and memory of one operator on lastrites and its peers. Medians; shorter is better.</title>",
    `<style>${styleSheet}</style>`,
    `<rect class="page" width="${pageWidth}" height="${height}" rx="6"/>`,
    ...marks,
    "</svg>\n",
  ].join("\n");
}

await program
  .name("npx tsx bench/chart.ts")
  .description("Draws the headline's medians as bars.")
  .argument("<json>", "what the benchmark's --json wrote")
  .argument("<svg>", "the file to write")
  .action(async (json: string, svg: string) => {
    try {
      await writeFile(svg, chart(JSON.parse(await readFile(json, "utf8")) as Results));
    } catch (error) {
      program.error(`Cannot draw ${json}: ${messageOf(error)}`);
    }
  })
  .parseAsync();
