import { readFile } from "node:fs/promises";
import type { Plugin } from "esbuild";
import ts from "typescript";

/** Where object literals begin with a spread and go on. A pattern never does, since its rest comes last. */
function leadingSpreads(node: ts.Node): number[] {
  const [first, second] = ts.isObjectLiteralExpression(node) ? node.properties : [];
  const found = first && second && ts.isSpreadAssignment(first) ? [first.pos] : [];
  node.forEachChild((child) => void found.push(...leadingSpreads(child)));
  return found;
}

/**
 * In Node 20 each `{ ...a, b }` gets a hidden class of its own, which slows all code that reads the result.
 * `{ ...null, ...a, b }` means the same and does not.
 */
export const sharedShapes: Plugin = {
  name: "shared-shapes",
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      const source = await readFile(path, "utf8");
      const cuts = leadingSpreads(ts.createSourceFile(path, source, ts.ScriptTarget.Latest));
      return {
        loader: "ts",
        contents: [0, ...cuts].map((at, index) => source.slice(at, cuts[index])).join("...null,"),
      };
    });
  },
};
