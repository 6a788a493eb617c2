// A replay has nobody to close the dialog for printing, which in Firefox stops the page until then.
import { type Realm, wrap } from "./natives";

export function skipPrinting(realm: Realm): void {
  wrap(realm, "print", () => {
    for (const type of ["beforeprint", "afterprint"]) realm.dispatchEvent(new realm.Event(type));
  });
}
