#!/usr/bin/env node
import { stripVTControlCharacters } from "node:util";
import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { messageOf } from "../kube/errors.ts";
import { registerCluster } from "./cluster.ts";
import { registerDev } from "./dev.ts";
import { registerHooks } from "./hooks.ts";
import { registerInit } from "./init.ts";
import { registerManifests } from "./manifests.ts";
import { registerAbandon } from "./oncall/abandon.ts";
import { registerDelete } from "./oncall/delete.ts";
import { registerDrain } from "./oncall/drain.ts";
import { registerSteering } from "./oncall/steer.ts";
import { registerWhy } from "./oncall/why.ts";
import { registerTypes } from "./types.ts";

const program = new Command("lastrites").description(manifest.description).version(manifest.version);

// An error can quote a server or an object, which must not get to steer the terminal.
program.configureOutput({
  outputError: (text, write) =>
    write(
      `${stripVTControlCharacters(text)
        .replace(/\p{Cc}+/gu, " ")
        .trim()}\n`,
    ),
});

// A command imports what it needs inside its action, so that --help stays quick.
const groups = {
  "On call:": [registerWhy, registerDelete, registerSteering, registerAbandon, registerDrain],
  "Writing an operator:": [registerInit, registerDev, registerTypes, registerManifests, registerCluster],
  "Hooks without code:": [registerHooks],
};
for (const [heading, registers] of Object.entries(groups)) {
  for (const register of registers) register(program.commandsGroup(heading));
}

await program.parseAsync().catch((error: unknown) => program.error(`error: ${messageOf(error)}`));
