import type { z } from "zod";

/** Reads JSON that anyone may have edited, such as an annotation. What is absent, damaged or does not fit gives nothing. */
export function parseStored<V>(schema: z.ZodType<V>, text: string | undefined): V | undefined {
  try {
    return text === undefined ? undefined : schema.safeParse(JSON.parse(text)).data;
  } catch {
    return undefined;
  }
}
