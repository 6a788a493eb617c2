// Sources of messages that cannot say when they are done: sockets, event streams, broadcast channels, and workers
// that the agent cannot enter. The clock stands still while a message is likely, and the page gets them one by one.
import { takeEvent } from "./jobs";
import { deliverMessages, type Peer } from "./messages";
import { listen, type Realm, wrap, wrapConstructor, wrapProperty } from "./natives";
import { page, settings } from "./run";
import { Deadline, noteProgress, Quota, streamWaitKind, type WaitKind, waitWhileLoading } from "./waiting";

/** In the order in which the page opened them. */
const feeds = new Set<Feed>();
const broadcasts = new Map<BroadcastChannel, { feed: Feed; owner: Document; owed: number }>();

export class Feed implements Peer {
  inbox: (() => void)[] = [];
  deadline: Deadline | undefined;
  cause = page.cause;
  /** Each message costs a frame. Beyond these, they come without frames between them. */
  readonly turns = new Quota(200, 8);
  private awaitsReply = false;
  /** A page that answers every reply with another message would stop time. */
  private readonly sends = new Quota(100, 1);

  /** Feeds with the same `subject` share what has been learnt about waiting for them. */
  constructor(private readonly subject: string) {
    feeds.add(this);
  }

  expect(kind: WaitKind | undefined): void {
    this.deadline = kind && new Deadline(kind, this.subject);
    noteProgress();
  }

  noteSent(): void {
    this.cause = page.cause;
    this.sends.take();
    if (this.sends.isSpent) return;
    this.awaitsReply = true;
    this.expect(streamWaitKind(page.cause));
  }

  receive(target: EventTarget, event: Event): void {
    this.deadline?.noteActivity();
    this.inbox.push(() => {
      if (this.awaitsReply && this.deadline) this.expect("sequel");
      this.awaitsReply = false;
      target.dispatchEvent(event);
    });
    noteProgress();
  }

  /** Takes a target's events of one type before the page sees them. */
  hold(target: EventTarget, type: string, onArrival?: () => void): void {
    listen(target, type, (event) => {
      if (!event.isTrusted) return;
      onArrival?.();
      this.receive(target, takeEvent(event));
    });
  }

  close(): void {
    feeds.delete(this);
    this.inbox = [];
  }
}

/** Those whose messages come faster than the page takes them get one turn at a time, unless they are waited for. */
const nextFeed = () => [...feeds].find(({ inbox, deadline, turns }) => deadline || (inbox.length && !turns.isSpent));

export const hasFeeds = () => feeds.size > 0 && !!nextFeed();

export async function tendFeeds(): Promise<void> {
  const feed = nextFeed() as Feed;
  do {
    const { deadline } = feed;
    if (deadline && !deadline.leftMs()) {
      deadline.noteTimeout();
      feed.deadline = undefined;
    } else if (deadline) await waitWhileLoading(() => !feed.inbox.length && feed.deadline === deadline, deadline);
    if (feed.inbox.length) feed.turns.take();
    for (let count = feed.turns.isSpent ? feed.inbox.length : 1; count > 0 && feed.inbox.length; count--) {
      page.worked = true;
      page.cause = feed.cause;
      feed.inbox.shift()?.();
      await deliverMessages();
    }
  } while (feed.turns.isSpent && feed.deadline && feeds.has(feed) && !page.leaving);
}

const subjectOf = (url: string) => new URL(url).pathname;

/** No edit ever comes in a replay. */
export const isHotReload = (args: unknown[]) => !!String(args).match(settings.hotReload as string);

/** Waits for a connection to open, and then for what its server says first. */
function awaitConnection(connection: WebSocket | EventSource, args: unknown[], lastEvent: string): Feed {
  const feed = new Feed(subjectOf(connection.url));
  const kind = isHotReload(args) ? undefined : streamWaitKind(page.cause);
  feed.expect("job");
  feed.hold(connection, "open", () => feed.expect(kind));
  feed.hold(connection, lastEvent, () => feed.expect(undefined));
  feed.hold(connection, "message");
  return feed;
}

function watchSockets(realm: Realm): void {
  const sockets = new WeakMap<WebSocket, Feed>();
  wrapConstructor<WebSocket>(realm, "WebSocket", (construct, args) => {
    const socket = construct(...args);
    const feed = awaitConnection(socket, args, "close");
    feed.hold(socket, "error");
    if (!isHotReload(args)) sockets.set(socket, feed);
    return socket;
  });
  wrap(realm.WebSocket.prototype, "send", (call, socket, args) => {
    call(...args);
    if (socket.readyState === socket.OPEN) sockets.get(socket)?.noteSent();
  });
  wrap(realm.WebSocket.prototype, "close", (call, socket, args) => {
    call(...args);
    if (socket.readyState === socket.CLOSING) sockets.get(socket)?.expect("answer");
  });
}

function watchEventSources(realm: Realm): void {
  const sources = new WeakMap<EventSource, { feed: Feed; types: Set<string> }>();
  wrapConstructor<EventSource>(realm, "EventSource", (construct, args) => {
    const source = construct(...args);
    sources.set(source, { feed: awaitConnection(source, args, "error"), types: new Set(["open", "message", "error"]) });
    // The browser may have met the end of the stream while the page has yet to hear its first event.
    for (const [type, state] of Object.entries({ open: source.OPEN, error: undefined })) {
      listen(source, type, () => states.set(source, state));
    }
    return source;
  });
  const states = new WeakMap<EventSource, number | undefined>();
  const { prototype } = realm.EventSource;
  wrapProperty<EventSource, number>(prototype, "readyState", { get: (source, get) => states.get(source) ?? get() });
  // The server names its own types of event.
  wrap(prototype, "addEventListener", (call, source, args) => {
    const known = sources.get(source);
    if (known && !known.types.has(args[0])) known.feed.hold(source, args[0]);
    known?.types.add(args[0]);
    call(...args);
  });
  wrap(prototype, "close", (call, source) => {
    call();
    states.delete(source);
    sources.get(source)?.feed.close();
  });
}

/** Only the page's own channels are known, so only they are waited for. */
function watchBroadcasts(realm: Realm): void {
  wrapConstructor<BroadcastChannel>(realm, "BroadcastChannel", (construct, args) => {
    const channel = construct(...args);
    const known = { feed: new Feed(channel.name), owner: realm.document, owed: 0 };
    broadcasts.set(channel, known);
    known.feed.hold(channel, "message", () => {
      known.owed = Math.max(0, known.owed - 1);
      if (!known.owed) known.feed.expect(undefined);
    });
    return channel;
  });
  wrap(realm.BroadcastChannel.prototype, "postMessage", (call, sender, args) => {
    call(...args);
    for (const [channel, known] of broadcasts) {
      if (channel === sender || channel.name !== sender.name || !known.owner.defaultView) continue;
      known.owed++;
      known.feed.cause = page.cause;
      if (!known.feed.turns.isSpent) known.feed.expect("job");
    }
  });
  wrap(realm.BroadcastChannel.prototype, "close", (call, channel) => {
    call();
    broadcasts.get(channel)?.feed.close();
    broadcasts.delete(channel);
  });
}

export function watchFeeds(realm: Realm): void {
  watchSockets(realm);
  watchEventSources(realm);
  watchBroadcasts(realm);
}
