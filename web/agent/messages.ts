// Messages that a page sends to itself, as React's scheduler does. Holding them fixes their order among
// timers and frames, and tells the stepper when a framework has nothing left to do.
import { listen, microtasksDone, type Realm, wrap, wrapConstructor } from "./natives";
import { escaped, page } from "./run";

const MOST_IN_A_ROW = 200;
const twins = new WeakMap<MessagePort, MessagePort>();
const held: (() => void)[] = [];

export const hasMessages = () => held.length > 0;

export function holdMessages(realm: Realm): void {
  wrapConstructor<MessageChannel>(realm, "MessageChannel", (construct) => {
    const channel = construct();
    twins.set(channel.port1, channel.port2).set(channel.port2, channel.port1);
    return channel;
  });
  wrap(realm.MessagePort.prototype, "postMessage", (call, port, args) => {
    const twin = twins.get(port);
    // A port with no handler here has probably been handed to a worker.
    if (!twin?.onmessage || args.length !== 1) return call(...args);
    const data = realm.structuredClone(args[0]);
    held.push(() => twins.has(twin) && twin.dispatchEvent(new realm.MessageEvent("message", { data })));
  });
  wrap(realm.MessagePort.prototype, "close", (call, port) => {
    twins.delete(port);
    call();
  });
  listen(realm, "message", () => {
    page.worked = true;
  });
}

/** Runs the page's microtasks and held messages until none is left. An endless chain goes on in the next step. */
export async function deliverMessages(): Promise<void> {
  await microtasksDone();
  for (let delivered = 0; held.length; delivered++) {
    if (delivered === MOST_IN_A_ROW) return escaped("message-loop");
    page.worked = true;
    held.shift()?.();
    await microtasksDone();
  }
}
