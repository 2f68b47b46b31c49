import type { KubeObject, ObjectMeta } from "../core.ts";

export const referenceTo = ({
  apiVersion,
  kind,
  metadata: { name, uid },
}: KubeObject): NonNullable<ObjectMeta["ownerReferences"]>[number] => ({ apiVersion, kind, name, uid });

export const isDependentOf = (object: KubeObject, owner: KubeObject): boolean =>
  object.metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid) ?? false;
