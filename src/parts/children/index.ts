export { child, children } from "./children.ts";
export type { ChildManifest, ChildOptions } from "./options.ts";
export { volumeClaims, type VolumeClaimsOptions, type WhenDeleted } from "./volume-claims.ts";
