import type { KubeObject } from "../../kube/object.ts";
import type { ProxiedRequest, Reply } from "../proxy/interception.ts";

/** A write that the API server stored. */
export interface Write {
  /** Such as `PUT buckets/status`. */
  label: string;
  /** The path of the object's collection. */
  collection: string;
  name: string;
  uid?: string;
}

const pathPattern = /^((?:\/api\/v1|\/apis\/[^/]+\/[^/]+)(?:\/namespaces\/[^/]+)?\/([^/]+))(?:\/([^/]+)(\/.+)?)?$/;
/** Reports, elections and questions: no later step rests on them. */
const noEffect = /^(events|leases|tokenreviews|\w*subject\w*reviews)$/;

export function writeIn(request: ProxiedRequest, { status, body }: Reply): Write | undefined {
  if (!request.write || status >= 300 || request.query.dryRun) return undefined;
  const [, collection, plural, name, subresource = ""] = pathPattern.exec(request.path) ?? [];
  if (!collection || noEffect.test(plural!)) return undefined;
  const { metadata } = JSON.parse(body.toString()) as Partial<KubeObject>;
  const label = `${request.method} ${plural}${subresource}`;
  return { label, collection, name: name ? decodeURIComponent(name) : (metadata?.name ?? ""), uid: metadata?.uid };
}
