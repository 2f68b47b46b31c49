import type { Kind } from "../core.ts";

/** A kind's identity, whatever the version, as in `StatefulSet.apps`. */
export const kindId = ({ apiVersion, kind }: Pick<Kind, "apiVersion" | "kind">): string =>
  apiVersion.includes("/") ? `${kind}.${apiVersion.split("/")[0]}` : kind;
