import { keyOf, Pending, type KubeObject } from "../../core.ts";
import { annotatedBinding, keys } from "./binding.ts";
import type { Values } from "./reference.ts";
import { quoted, type Resource } from "./resource.ts";

/**
 * Judges a binding that came with the manifest and was made for another UID. It never passes the resource on. Under
 * another name the object is a copy, and gets its own. Under the same name it is a restore, and a person must choose:
 * a new, empty resource would hide the loss of the old one.
 *
 * It must run before anything is saved, since that overwrites the annotation.
 */
export async function checkInheritance<T extends KubeObject, Session, Refs extends Values>(
  resource: Resource<T, Session, Refs>,
): Promise<void> {
  const { object, part, wanted, store } = resource;
  const inherited = annotatedBinding(object, part);
  if (!inherited || inherited.uid === object.metadata.uid) return;
  const { name, pending, of, chosen, values = {} } = inherited;
  const [bindingKey, importKey] = [keys.binding(part), keys.import(part)];

  if (of !== keyOf(object)) {
    if (!wanted || wanted !== name) return;
    throw new Error(
      `this is a copy of ${of}, which has ${quoted(name)}. ` +
        `Remove the annotation ${importKey} to create another, or ${bindingKey} to import it all the same`,
    );
  }
  resource.references = values;
  if (!wanted && (name ? await resource.connected(() => resource.observe(name)) : pending)) {
    throw new Error(
      `this object was restored, and the original's resource ${name ? "still exists" : "may exist"}. Annotate ` +
        `${importKey}=${name ?? "<its name>"} to take it over, or remove the annotation ${bindingKey} to create another`,
    );
  }
  if (!wanted || !chosen) return;
  await store.save({ chosen });
  throw new Pending("what the original's selectors chose must be held first", { after: 0 });
}
