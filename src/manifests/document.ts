import type { Client } from "../kube/client.ts";
import { kindOf, type Kind } from "../kube/kind.ts";
import type { ObjectMeta } from "../kube/object.ts";
import { operatorLabel } from "../runtime/election.ts";

/** One object to apply. */
export interface Document {
  apiVersion: string;
  kind: string;
  metadata?: Partial<ObjectMeta>;
}

export const documentOf = <Body extends object>({ apiVersion, kind }: Kind, body: Body): Document => ({
  apiVersion,
  kind,
  ...body,
});

/** Applies documents in order, as their only author. */
export async function applyAll(client: Client, documents: Document[]): Promise<void> {
  for (const document of documents) await client.apply(kindOf(document) as Kind, document, { force: true });
}

/** An operator's name as a namespace or a Pod may have it. */
export const shortName = (operator: string): string => operator.replaceAll(".", "-");

export const labelsOf = (operator: string): Record<string, string> => ({
  "app.kubernetes.io/name": shortName(operator),
  [operatorLabel]: operator,
});
