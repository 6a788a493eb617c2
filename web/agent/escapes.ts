// What the clock cannot hold. Each is noted when the page uses it.

import { isHotReload } from "./feeds";
import { listen, type Realm, wrap, wrapConstructor } from "./natives";
import { onRoot } from "./roots";
import { escaped } from "./run";

/** Notes what is already on the page when recording starts. */
export function noteEscapesAtStart(elements: Element[]): void {
  for (const element of elements) {
    const { localName } = element;
    if (localName === "iframe" && !(element as HTMLIFrameElement).contentDocument) escaped("cross-origin-frame");
    if (localName?.startsWith("animate")) escaped("svg-animation");
  }
}

export function watchEscapes(realm: Realm): void {
  const constructors = { WebSocket: "socket", EventSource: "socket", AudioContext: "media" };
  for (const [name, channel] of Object.entries(constructors)) {
    wrapConstructor(realm, name, (construct, args) => {
      if (channel !== "socket" || !isHotReload(args)) escaped(channel);
      return construct(...args);
    });
  }
  const methods: [object | undefined, string, string][] = [
    [realm.Crypto.prototype, "getRandomValues", "crypto-random"],
    [realm.Crypto.prototype, "randomUUID", "crypto-random"],
    [realm.Document.prototype, "startViewTransition", "view-transition"],
  ];
  for (const [owner, name, channel] of methods) {
    wrap(owner, name, (call, _, args) => {
      escaped(channel);
      return call(...args);
    });
  }
  listen(realm, "play", () => escaped("media"));
  wrap(realm.HTMLMediaElement.prototype, "play", (call) => {
    // The events of one that is in no document reach no listener of ours.
    escaped("media");
    return call();
  });
  listen(realm, "beginEvent", () => escaped("svg-animation"));
  // A `load` event does not go on to the window.
  if (realm === window) onRoot((root) => listen(root, "load", ({ target }) => noteEscapesAtStart([target as Element])));
}
