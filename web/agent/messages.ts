// Messages that a page sends to itself, as React's scheduler does. Holding them fixes their order among
// timers and frames, and tells the stepper when a framework has nothing left to do.
import { takeEvent } from "./jobs";
import { listen, microtasksDone, type Realm, wrap, wrapConstructor } from "./natives";
import { escaped, page } from "./run";
import { holdScheduler } from "./scheduler";

/** A worker, as the ports that lead to it know it. */
export interface Peer {
  noteSent(): void;
  /** The page has yet to see the event. */
  receive(target: EventTarget, event: Event): void;
}

type Transfer = Transferable[] | StructuredSerializeOptions | undefined;

const MAX_IN_A_ROW = 200;
const twins = new WeakMap<MessagePort, MessagePort>();
const started = new WeakSet<MessagePort>();
const peers = new WeakMap<EventTarget, Peer>();
/** How many messages a port sent while nothing listened on its twin, which may yet be handed to a worker. */
const unheard = new WeakMap<MessagePort, number>();
const orders = new WeakMap<EventTarget, number>();
const held: (() => void)[] = [];
let lastOrder = 0;

/** Workers and ports are numbered as the page comes to have them. */
export const orderOf = (target: EventTarget) => orders.get(target) ?? 0;
export const hasMessages = () => held.length > 0;
export const holdTask = (task: () => void) => held.push(task);

const isPort = (value: unknown): value is MessagePort =>
  Object.prototype.toString.call(value) === "[object MessagePort]";
const listOf = (given: Transfer) => [...(given && Symbol.iterator in given ? given : (given?.transfer ?? []))];

/** The other ends of the ports in the second argument of a `postMessage`. */
export function twinsOf(transfer: Transfer): MessagePort[] {
  return listOf(transfer).flatMap((each) => twins.get(each as MessagePort) ?? []);
}

function divert(target: EventTarget): void {
  orders.set(target, ++lastOrder);
  for (const type of ["message", "messageerror"]) {
    listen<MessageEvent>(target, type, (event) => {
      const peer = peers.get(target);
      if (!event.isTrusted) return;
      if (!peer) return noteHeard(twins.get(target as MessagePort));
      for (const port of event.ports) connect(port, peer);
      peer.receive(target, takeEvent(event));
    });
  }
}

/** From now on the peer is told of what a worker or a port of its own sends, and takes what that receives. */
export function connect(target: EventTarget, peer: Peer): void {
  peers.set(target, peer);
  divert(target);
}

export function postToPeer(target: EventTarget, call: (...args: unknown[]) => void, args: unknown[]): void {
  const peer = peers.get(target);
  call(...args);
  if (!peer) return;
  peer.noteSent();
  for (const twin of twinsOf(args[1] as Transfer)) {
    peers.set(twin, peer);
    for (let count = unheard.get(twin) ?? 0; count > 0; count--) peer.noteSent();
  }
}

function pair(one: MessagePort, other: MessagePort): void {
  twins.set(one, other).set(other, one);
}

function postWithin(realm: Realm, twin: MessagePort, message: unknown, given: Transfer): void {
  const transfer = listOf(given);
  const sent = transfer.filter(isPort);
  const [data, ports] = realm.structuredClone([message, sent] as const, { transfer });
  for (const [place, port] of ports.entries()) {
    const [other, peer] = [twins.get(sent[place] as MessagePort), peers.get(sent[place] as MessagePort)];
    if (other) pair(port, other);
    if (peer) peers.set(port, peer);
    divert(port);
  }
  held.push(() => twins.has(twin) && twin.dispatchEvent(new realm.MessageEvent("message", { data, ports })));
}

export function holdMessages(realm: Realm): void {
  wrapConstructor<MessageChannel>(realm, "MessageChannel", (construct) => {
    const channel = construct();
    pair(channel.port1, channel.port2);
    // Now, so as to come before the page's listeners.
    divert(channel.port1);
    divert(channel.port2);
    return channel;
  });
  const { prototype } = realm.MessagePort;
  wrap(prototype, "postMessage", (call, port, args) => {
    if (peers.has(port)) return postToPeer(port, call, args);
    const twin = twins.get(port);
    // A port that nothing listens on here may have been handed to a frame, and earlier messages must keep their lead.
    const isHeard = twin && (twin.onmessage || started.has(twin)) && !unheard.has(port);
    if (isHeard && args.length && !listOf(args[1]).includes(port)) return postWithin(realm, twin, args[0], args[1]);
    call(...args);
    unheard.set(port, (unheard.get(port) ?? 0) + 1);
  });
  wrap(prototype, "start", (call, port) => {
    call();
    started.add(port);
  });
  wrap(prototype, "close", (call, port) => {
    twins.delete(port);
    call();
  });
  listen(realm, "message", () => {
    page.worked = true;
  });
  holdScheduler(realm);
}

function noteHeard(sender: MessagePort | undefined): void {
  page.worked = true;
  if (!sender) return;
  const left = (unheard.get(sender) ?? 0) - 1;
  if (left > 0) unheard.set(sender, left);
  else unheard.delete(sender);
}

/** Runs the page's microtasks and held messages until none is left. An endless chain goes on in the next step. */
export async function deliverMessages(): Promise<void> {
  await microtasksDone();
  for (let delivered = 0; held.length; delivered++) {
    if (delivered === MAX_IN_A_ROW) return escaped("message-loop");
    page.worked = true;
    held.shift()?.();
    await microtasksDone();
  }
}
