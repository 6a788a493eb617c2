// The calls with which a page or a worker gives the browser a job that takes real time.
//
// A worker gets these functions as source text, so they may use only each other and what worker-script.ts lists.
import { type Listen, type Realm, wrap, wrapConstructor, wrapProperty } from "./natives";

/** Ends a job. The page is told of its outcome by `deliver`, when the job's turn has come. */
export type EndJob = (deliver?: () => void) => void;

export interface JobHost {
  realm: Realm;
  /** `channel` is what is said to have escaped the clock, should the job take too long. */
  begin: (channel: string) => EndJob;
  listen: Listen;
  /** The responses whose bodies had not ended when they were handed over, with what had come by then. */
  partial: WeakMap<object, Uint8Array<ArrayBuffer>>;
  /** Waits for more of such a body, for which no bound can be given. */
  readLive: <Value>(reading: Promise<Value>) => Promise<Value>;
}

/** Keeps an event from all other listeners, and gives a copy to dispatch later. The event itself would stay stopped. */
export function takeEvent(event: Event): Event {
  event.stopImmediatePropagation();
  return new (event.constructor as typeof Event)(event.type, event);
}

export function holdPromise<Value>(realm: Realm, promise: Promise<Value>, end: EndJob): Promise<Value> {
  return new realm.Promise((resolve, reject) => {
    promise.then(
      (value) => end(() => resolve(value)),
      (error) => end(() => reject(error)),
    );
  });
}

export function holdCalls({ realm, begin }: JobHost, owner: object | undefined, names: string, channel: string): void {
  for (const name of names.split(" ")) {
    wrap(owner, name, (call, _, args) => holdPromise(realm, call(...args), begin(channel)));
  }
}

/** The events of a database must not be held, since a transaction ends as soon as its handlers have returned. */
export function awaitEvent<Target extends EventTarget>(host: JobHost, target: Target, types: string, channel: string) {
  const end = host.begin(channel);
  for (const type of types.split(" ")) host.listen(target, type, () => end());
  return target;
}

export function joinChunks(realm: Realm, chunks: Uint8Array[]): Uint8Array<ArrayBuffer> {
  const joined = new realm.Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let filled = 0;
  for (const chunk of chunks) {
    joined.set(chunk, filled);
    filled += chunk.length;
  }
  return joined;
}

/**
 * How a body is cut up on its way depends on timing. So it is cut anew, as a server sends it: an event or a line of
 * JSON at a time, and anything else in one piece.
 */
export function splitRecords(bytes: Uint8Array<ArrayBuffer>, contentType: string): Uint8Array<ArrayBuffer>[] {
  const [LINE_FEED, CARRIAGE_RETURN] = [10, 13];
  const isEventStream = contentType.startsWith("text/event-stream");
  if (!isEventStream && !/ndjson|jsonl|json-seq|stream\+json/.test(contentType)) return [bytes];
  const records = [];
  let start = 0;
  for (let end = bytes.indexOf(LINE_FEED); end >= 0; end = bytes.indexOf(LINE_FEED, end + 1)) {
    const isBlankLine = bytes[end - (bytes[end - 1] === CARRIAGE_RETURN ? 2 : 1)] === LINE_FEED;
    if (isEventStream && !isBlankLine) continue;
    records.push(bytes.slice(start, end + 1));
    start = end + 1;
  }
  return [...records, bytes.slice(start)];
}

/** The same bytes, read as jobs. `response` is what they are the body of, if anything. */
export function holdStream(host: JobHost, source: () => ReadableStream, response?: Response) {
  const arrived = response && host.partial.get(response);
  const { realm } = host;
  let reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
  let [offset, isDone] = [0, false];

  async function readUpTo(size: number): Promise<Uint8Array<ArrayBuffer>> {
    reader ??= source().getReader();
    const chunks: Uint8Array[] = [];
    while (offset < size && !isDone) {
      const { done, value } = await reader.read();
      isDone = done;
      if (value) chunks.push(value);
      offset += value?.length ?? 0;
    }
    return joinChunks(realm, chunks);
  }

  async function readNext(): Promise<Uint8Array<ArrayBuffer>> {
    if (arrived && offset >= arrived.length) return host.readLive(readUpTo(offset + 1));
    const reading = readUpTo(arrived?.length ?? Infinity).catch((error) => {
      // A broken connection takes the chunks that had come with it. The next read fails again.
      if (!arrived || !(error instanceof realm.TypeError)) throw error;
      offset = arrived.length;
      return new realm.Uint8Array(arrived);
    });
    return holdPromise(realm, reading, host.begin("slow-request"));
  }

  const underlying: UnderlyingByteSource = {
    // WebKit has no byte streams.
    type: (realm.ReadableByteStreamController ? "bytes" : undefined) as "bytes",
    async pull(controller) {
      const records = splitRecords(await readNext(), response?.headers.get("content-type") ?? "");
      for (const record of records) if (record.length) controller.enqueue(record);
      if (!isDone) return;
      controller.close();
      controller.byobRequest?.respond(0);
    },
    cancel(reason) {
      // It would wait for the other branch of a body that has been cloned.
      (reader ?? source()).cancel(reason).catch(() => {});
    },
  };
  return new realm.ReadableStream(underlying, { highWaterMark: 0 });
}

export function holdBodies(host: JobHost): void {
  const { realm, begin, partial } = host;
  const { Response } = realm;
  /** Those made from a stream of the page's own, which may be waiting for the clock. */
  const streamed = new WeakSet<Response>();
  /** The stream that the page has been given in place of each body. */
  const bodies = new WeakMap<Response, ReadableStream>();
  const isLocked = (response: Response) => !!bodies.get(response)?.locked;
  const refusal = () => new realm.TypeError("The body is locked, or has already been read.");

  async function buffer(response: Response): Promise<Response> {
    if (response.bodyUsed) throw refusal();
    const reader = (response.body as ReadableStream).getReader();
    const chunks: BlobPart[] = [];
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      const isBytes = Object.prototype.toString.call(next.value) === "[object Uint8Array]";
      if (!isBytes) throw new realm.TypeError("A chunk of the body is not a Uint8Array.");
      chunks.push(next.value.slice());
    }
    return new Response(new realm.Blob(chunks), response);
  }

  /** A job begins only once the page has given all of its input. */
  function holdReading<Value>(response: Response, read: (whole: Response) => Promise<Value>, channel: string) {
    if (isLocked(response)) return realm.Promise.reject(refusal());
    const hold = (whole: Response) => holdPromise(realm, read(whole), begin(channel));
    return streamed.has(response) ? buffer(response).then(hold) : hold(response);
  }

  wrapConstructor<Response>(realm, "Response", (construct, args) => {
    const response = construct(...args);
    if (args[0] instanceof realm.ReadableStream) streamed.add(response);
    return response;
  });
  wrap(Response.prototype, "clone", (call, response) => {
    if (isLocked(response)) throw refusal();
    const copy = call();
    const arrived = partial.get(response);
    if (arrived) partial.set(copy, arrived);
    if (streamed.has(response)) streamed.add(copy);
    return copy;
  });
  wrapProperty<Response, ReadableStream | null>(Response.prototype, "body", {
    get: (response, get) => {
      const body = get();
      if (!body || streamed.has(response)) return body;
      const source = () => get() as ReadableStream;
      if (!bodies.has(response)) bodies.set(response, body.locked ? body : holdStream(host, source, response));
      return bodies.get(response) as ReadableStream;
    },
  });
  wrap(realm.Blob.prototype, "stream", (call) => holdStream(host, call));

  const readers = "arrayBuffer blob bytes formData json text";
  for (const name of readers.split(" ")) {
    const original = Response.prototype[name as "text"];
    wrap(Response.prototype, name, (_, response) =>
      holdReading(response, (whole) => original.call(whole), "slow-request"),
    );
  }
  for (const { prototype } of [realm.Request, realm.Blob]) holdCalls(host, prototype, readers, "slow-request");
  for (const name of ["compileStreaming", "instantiateStreaming"]) {
    wrap(realm.WebAssembly, name, async (call, _, [source, ...rest]) =>
      holdReading(await source, (whole) => call(whole, ...rest), "wasm"),
    );
  }
  wrap(realm.Cache?.prototype, "put", (call, _, [request, response]) =>
    holdReading(response, (whole) => call(request, whole), "storage"),
  );
}

/** How many `progress` events come depends on timing, so the page gets only the last. */
export function holdFileReaders({ realm, begin, listen }: JobHost): void {
  const reads = new WeakMap<FileReader, { events: Map<string, Event>; end: EndJob }>();

  /** The browser may have been done before the page, which had not been told, called the read off. */
  const aborted = new WeakSet<FileReader>();

  /** Each event has a turn of its own, so that the page's microtasks run between them. */
  function announce(reader: FileReader, events: Map<string, Event>): void {
    const [event] = events.values();
    if (!event || (event.type === "loadend" ? reads.has(reader) : reads.get(reader)?.events !== events)) return;
    events.delete(event.type);
    if (event.type === "load" || event.type === "error") reads.delete(reader);
    reader.dispatchEvent(event);
    if (events.size) begin("slow-request")(() => announce(reader, events));
  }

  wrapConstructor<FileReader>(realm, "FileReader", (construct) => {
    const reader = construct();
    for (const type of ["loadstart", "progress", "load", "error", "abort", "loadend"]) {
      listen(reader, type, (event) => {
        if (!event.isTrusted) return;
        const copy = takeEvent(event);
        const read = reads.get(reader);
        read?.events.set(type, copy);
        if (type === "loadend") read?.end(() => announce(reader, read.events));
      });
    }
    return reader;
  });
  const { prototype } = realm.FileReader;
  for (const name of ["readAsArrayBuffer", "readAsBinaryString", "readAsDataURL", "readAsText"]) {
    wrap(prototype, name, (call, reader, args) => {
      if (reads.has(reader)) throw new realm.DOMException("The reader is busy.", "InvalidStateError");
      call(...args);
      aborted.delete(reader);
      reads.set(reader, { events: new Map(), end: begin("slow-request") });
    });
  }
  wrap(prototype, "abort", (call, reader) => {
    const read = reads.get(reader);
    reads.delete(reader);
    call();
    if (!read) return;
    aborted.add(reader);
    read.end();
    reader.dispatchEvent(new realm.ProgressEvent("abort"));
    if (!reads.has(reader)) reader.dispatchEvent(new realm.ProgressEvent("loadend"));
  });
  wrapProperty<FileReader, number>(prototype, "readyState", {
    get: (reader, get) => (reads.has(reader) ? reader.LOADING : get()),
  });
  wrapProperty<FileReader, unknown>(prototype, "result", {
    get: (reader, get) => (reads.has(reader) || aborted.has(reader) ? null : get()),
  });
}

/** A lock may be held until the clock moves on, so a request is awaited only until the browser has it in its queue. */
export function holdLocks({ realm, begin }: JobHost): void {
  if (!realm.LockManager) return;
  const { query } = realm.LockManager.prototype;
  const unanswered = new Set<{ name: string }>();

  function awaitGrants(manager: LockManager): void {
    const end = begin("storage");
    const look = async () => {
      const { pending = [] } = await query.call(manager);
      const count = (all: { name?: string }[], name: string) => all.filter((each) => each.name === name).length;
      const asked = [...unanswered];
      if (asked.some(({ name }) => count(asked, name) > count(pending, name))) await look();
    };
    look().then(
      () => end(),
      () => end(),
    );
  }

  wrap(realm.LockManager.prototype, "request", (call, manager, args) => {
    const callback = args.at(-1);
    if (args.length < 2 || typeof callback !== "function") return call(...args);
    const request = { name: `${args[0]}` };
    let endRelease: EndJob | undefined;
    const onGrant = async (lock: Lock | null) => {
      unanswered.delete(request);
      await holdPromise(realm, Promise.resolve(), begin("storage"));
      try {
        return await callback(lock);
      } finally {
        endRelease = begin("storage");
      }
    };
    const released: Promise<unknown> = call(...args.slice(0, -1), onGrant);
    unanswered.add(request);
    awaitGrants(manager);
    return released.finally(() => {
      unanswered.delete(request);
      awaitGrants(manager);
      return holdPromise(realm, Promise.resolve(), endRelease ?? begin("storage"));
    });
  });
}

export function holdJobs(host: JobHost): void {
  const { realm } = host;
  const interfaces: Record<string, Record<string, string>> = {
    crypto: {
      SubtleCrypto:
        "decrypt deriveBits deriveKey digest encrypt exportKey generateKey importKey sign unwrapKey verify wrapKey",
    },
    storage: {
      Cache: "add addAll delete keys match matchAll",
      CacheStorage: "delete has keys match open",
      CookieStore: "delete get getAll set",
      FileSystemDirectoryHandle: "getDirectoryHandle getFileHandle removeEntry resolve",
      FileSystemFileHandle: "createSyncAccessHandle createWritable getFile",
      FileSystemWritableFileStream: "close seek truncate write",
      LockManager: "query",
      StorageManager: "estimate getDirectory persisted",
    },
    "indexed-db": { IDBFactory: "databases" },
    clipboard: { Clipboard: "read readText writeText" },
    image: { ImageDecoder: "decode", OffscreenCanvas: "convertToBlob" },
    media: { MediaCapabilities: "decodingInfo encodingInfo", OfflineAudioContext: "startRendering" },
    device: { NavigatorUAData: "getHighEntropyValues", Permissions: "query" },
  };
  holdLocks(host);
  const members = realm as unknown as Record<string, { prototype: object } | undefined>;
  for (const [channel, methods] of Object.entries(interfaces)) {
    for (const [name, names] of Object.entries(methods)) holdCalls(host, members[name]?.prototype, names, channel);
  }
  holdCalls(host, realm, "createImageBitmap", "image");
  holdCalls(host, realm.WebAssembly, "compile instantiate", "wasm");
  holdBodies(host);
  holdFileReaders(host);
  for (const name of ["open", "deleteDatabase"]) {
    wrap(realm.IDBFactory.prototype, name, (call, _, args) =>
      awaitEvent(host, call(...args), "success error blocked", "indexed-db"),
    );
  }
  wrap(realm.IDBDatabase.prototype, "transaction", (call, _, args) =>
    awaitEvent(host, call(...args), "complete abort", "indexed-db"),
  );
}
