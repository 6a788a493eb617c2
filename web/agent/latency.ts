// For `perf`: how long each input waits for its handlers, for the next published state, and for the next frame.
import { listen, type Realm, realNow, realOrigin, requestRealFrame } from "./natives";
import { emit, run } from "./run";

let uncommitted: { type: string; at: number; action: number }[] = [];

function note(stage: string, type: string, at: number): void {
  emit("latency", stage, { type, ms: Math.round((realNow() - at) * 10) / 10 });
}

/** An input that changed no state is not kept waiting for a later action's change. */
export function noteCommit(): void {
  for (const { type, at, action } of uncommitted) if (action === run.action) note("commit", type, at);
  uncommitted = [];
}

export function timeInput(realm: Realm): void {
  for (const type of ["pointerdown", "pointerup", "keydown", "click"]) {
    listen(realm, type, (event) => {
      if (!run.started || !event.isTrusted) return;
      const at = event.timeStamp + realm.performance.timeOrigin - realOrigin;
      note("handler", type, at);
      uncommitted.push({ type, at, action: run.action });
      requestRealFrame(() => {
        const { port1, port2 } = new MessageChannel();
        port1.onmessage = () => note("render", type, at);
        port2.postMessage(null);
      });
    });
  }
}
