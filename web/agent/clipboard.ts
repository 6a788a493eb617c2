// The clipboard belongs to the browser, which serves many replays. None may read what an earlier one left there.
import { listen, type Realm, wrap } from "./natives";
import { run } from "./run";

const WRITTEN = "clipboard written";

export function guardClipboard(realm: Realm): void {
  const clipboard = realm.Clipboard?.prototype;
  // The run's state outlasts a navigation.
  const noteWritten = () => Object.assign(run.latest, { [WRITTEN]: "true" });
  for (const type of ["copy", "cut"]) listen(realm, type, noteWritten);
  for (const name of ["write", "writeText"]) {
    wrap(clipboard, name, (call, _, args) => {
      noteWritten();
      return call(...args);
    });
  }
  for (const [name, empty] of Object.entries({ read: [], readText: "" })) {
    wrap(clipboard, name, (call, _, args) => (run.latest[WRITTEN] ? call(...args) : realm.Promise.resolve(empty)));
  }
}
