/** Names that are stored on objects. They are formats: see docs/hooks.md before changing one. */

export const operatorName = "hooks.lastrites.dev";

export const finalizers = {
  /** On a hook, until it protects nothing. */
  hook: "lastrites.dev/hook",
  target: (hook: string): string => `${operatorName}/${hook}`,
  /** On a Crossplane ProviderConfigUsage, until its managed resource is gone. */
  usage: (hook: string): string => `usage.lastrites.dev/${hook}`,
};

/** On receipts, and on what steps create. */
export const labels = {
  hook: "lastrites.dev/hook",
  step: "lastrites.dev/step",
  targetUid: "lastrites.dev/target-uid",
};

/** On what a step creates: the target's `namespace/name`. */
export const targetAnnotation = "lastrites.dev/target";

/** On a hook: `"true"` lets its live objects go, destroying nothing. */
export const releaseAnnotation = "lastrites.dev/release";

/** On an AppliedHook: holds for a Crossplane provider may have been placed. */
export const providerAnnotation = "lastrites.dev/provider-holds";

/** A name of at most 63 characters, which suits any kind: as much of `prefix` as fits, then all of `suffix`. */
export function nameFrom(prefix: string, suffix: string): string {
  const readable = prefix
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .slice(0, 62 - suffix.length)
    .replace(/^-|-$/g, "");
  return `${readable || "hook"}-${suffix}`;
}
