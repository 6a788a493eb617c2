// `XMLHttpRequest`, carried by the same held requests as `fetch`. A synchronous one is left to the browser.
// The browser's own object is opened but never sent. The steps are those of https://xhr.spec.whatwg.org/.
import { joinChunks } from "./jobs";
import { type Realm, wrap, wrapProperty } from "./natives";
import { exchange, type Result } from "./requests";
import { now } from "./run";
import { objectOf, outgoingBody, type Received, sizeOf, textOf } from "./xhrBodies";

const [UNSENT, OPENED, HEADERS_RECEIVED, LOADING, DONE] = [0, 1, 2, 3, 4];

/** What lasts from one `open` to the next. */
interface Transfer {
  realm: Realm;
  request: XMLHttpRequest;
  method: string;
  url: URL;
  headers: [string, string][];
  readyState: number;
  /** Present from `send` until the end. */
  sending?: { since: number; callOff: () => void; deadline?: number };
  /** Present while there is a body to upload. */
  uploadSize?: number;
  response?: Response;
  bytes: Uint8Array<ArrayBuffer>;
  /** The body in the forms in which it has been asked for. */
  read: { text?: string; object?: unknown };
}

const transfers = new WeakMap<XMLHttpRequest, Transfer>();
const overrides = new WeakMap<XMLHttpRequest, string>();

/** A handler of any event may abort the request, or open it again. */
const isSending = (transfer: Transfer) => transfers.get(transfer.request) === transfer && !!transfer.sending;

function fire({ realm }: Transfer, target: EventTarget, types: string[], loaded = 0, total = 0): void {
  for (const type of types) {
    target.dispatchEvent(new realm.ProgressEvent(type, { lengthComputable: total > 0, loaded, total }));
  }
}

function enter(transfer: Transfer, readyState: number): void {
  transfer.readyState = readyState;
  transfer.request.dispatchEvent(new transfer.realm.Event("readystatechange"));
}

function stop(transfer: Transfer): void {
  transfer.sending?.callOff();
  transfer.realm.clearTimeout(transfer.sending?.deadline);
  transfer.sending = undefined;
}

function fail(transfer: Transfer, type: "abort" | "error" | "timeout"): void {
  stop(transfer);
  transfer.response = undefined;
  enter(transfer, DONE);
  if (transfer.uploadSize !== undefined) fire(transfer, transfer.request.upload, [type, "loadend"]);
  fire(transfer, transfer.request, [type, "loadend"]);
}

function setDeadline(transfer: Transfer): void {
  const { realm, request, sending } = transfer;
  if (!sending) return;
  realm.clearTimeout(sending.deadline);
  if (!request.timeout) return;
  sending.deadline = realm.setTimeout(() => fail(transfer, "timeout"), sending.since + request.timeout - now());
}

function declaredSize({ response }: Transfer): number {
  return response?.headers.has("content-encoding") ? 0 : Number(response?.headers.get("content-length")) || 0;
}

function append(transfer: Transfer, chunk: Uint8Array): void {
  if (!chunk.length || !isSending(transfer)) return;
  const bytes = joinChunks(window, [transfer.bytes, chunk]);
  Object.assign(transfer, { bytes, read: {} });
  enter(transfer, LOADING);
  if (isSending(transfer)) fire(transfer, transfer.request, ["progress"], bytes.length, declaredSize(transfer));
}

function complete(transfer: Transfer): void {
  if (!isSending(transfer)) return;
  const [loaded, total] = [transfer.bytes.length, declaredSize(transfer)];
  stop(transfer);
  enter(transfer, DONE);
  fire(transfer, transfer.request, ["load", "loadend"], loaded, total);
}

async function follow(transfer: Transfer, body: ReadableStream<Uint8Array>): Promise<void> {
  const reader = body.getReader();
  if (transfer.sending) transfer.sending.callOff = () => reader.cancel().catch(() => {});
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) append(transfer, next.value);
    complete(transfer);
  } catch {
    if (isSending(transfer)) fail(transfer, "error");
  }
}

function receive(transfer: Transfer, result: Result): void {
  if ("error" in result) {
    fail(transfer, "error");
    return;
  }
  const { request, uploadSize } = transfer;
  transfer.uploadSize = undefined;
  if (uploadSize) fire(transfer, request.upload, ["progress", "load", "loadend"], uploadSize, uploadSize);
  if (!isSending(transfer)) return;
  transfer.response = result.response;
  enter(transfer, HEADERS_RECEIVED);
  if (!result.isWhole && result.response.body) {
    follow(transfer, result.response.body);
    return;
  }
  append(transfer, result.bytes);
  complete(transfer);
}

function requestOf({ realm, request, method, url, headers }: Transfer, body: BodyInit | null): Request {
  const credentials = request.withCredentials ? "include" : "same-origin";
  const address = Object.assign(new URL(url), { username: "", password: "" });
  const made = new realm.Request(address, { method, headers, credentials, body });
  // `fetch` takes no login in an address.
  if (url.username && !made.headers.has("authorization")) {
    made.headers.set("authorization", `Basic ${btoa(unescape(`${url.username}:${url.password}`))}`);
  }
  return made;
}

function send(transfer: Transfer, given: unknown): void {
  const { realm, request } = transfer;
  const body = /^(GET|HEAD)$/i.test(transfer.method) ? null : outgoingBody(realm, given);
  const outgoing = requestOf(transfer, body);
  const sending = { since: now(), callOff: () => {} };
  transfer.sending = sending;
  transfer.uploadSize = body === null ? undefined : sizeOf(body);
  fire(transfer, request, ["loadstart"]);
  if (body !== null && isSending(transfer)) fire(transfer, request.upload, ["loadstart"], 0, transfer.uploadSize);
  if (!isSending(transfer)) return;
  sending.callOff = exchange(realm, outgoing, (result) => receive(transfer, result));
  setDeadline(transfer);
}

function receivedBy({ request, response, bytes }: Transfer): Received {
  return { bytes, contentType: response?.headers.get("content-type") ?? null, override: overrides.get(request) };
}

function readText(transfer: Transfer): string {
  if (!transfer.response || transfer.readyState < LOADING) return "";
  transfer.read.text ??= textOf(receivedBy(transfer), transfer.request.responseType);
  return transfer.read.text;
}

function readObject(transfer: Transfer): unknown {
  if (!transfer.response || transfer.readyState < DONE) return null;
  transfer.read.object ??= objectOf(transfer.realm, receivedBy(transfer), transfer.request.responseType);
  return transfer.read.object;
}

function showResponse({ prototype }: typeof XMLHttpRequest): void {
  const properties: Record<string, (transfer: Transfer) => unknown> = {
    readyState: ({ readyState }) => readyState,
    status: ({ response }) => response?.status ?? 0,
    statusText: ({ response }) => response?.statusText ?? "",
    responseURL: ({ response }) => response?.url ?? "",
    responseText: readText,
    responseXML: readObject,
    response: (transfer) => (/^(text)?$/.test(transfer.request.responseType) ? readText : readObject)(transfer),
  };
  for (const [name, read] of Object.entries(properties)) {
    wrapProperty(prototype, name, {
      get: (request, get) => {
        // The browser's getter throws if the `responseType` does not fit.
        const unheld = get();
        const transfer = transfers.get(request);
        return transfer ? read(transfer) : unheld;
      },
    });
  }
  const headersOf = (request: XMLHttpRequest) => [...(transfers.get(request)?.response?.headers ?? [])];
  wrap(prototype, "getResponseHeader", (call, request, args) => {
    const unheld = call(...args);
    return headersOf(request).find(([name]) => name === `${args[0]}`.toLowerCase())?.[1] ?? unheld;
  });
  wrap(prototype, "getAllResponseHeaders", (call, request) => {
    const lines = headersOf(request).map(([name, value]) => `${name}: ${value}\r\n`);
    return lines.join("") || call();
  });
}

export function holdXhr(realm: Realm): void {
  const { prototype } = realm.XMLHttpRequest;
  const refuse = (why: string) => {
    throw new realm.DOMException(`The XMLHttpRequest ${why}.`, "InvalidStateError");
  };
  const requireUnsent = (request: XMLHttpRequest, earliest = OPENED) => {
    const { readyState = OPENED, sending } = transfers.get(request) ?? {};
    if (sending || readyState > OPENED || readyState < earliest) refuse("must be opened, and not yet sent");
  };
  const requireNoBody = (request: XMLHttpRequest) => {
    if ((transfers.get(request)?.readyState ?? UNSENT) >= LOADING) refuse("is already loading or done");
  };

  showResponse(realm.XMLHttpRequest);
  wrap(prototype, "open", (call, request, args) => {
    const [method, address, isAsynchronous, username, password] = args;
    const earlier = transfers.get(request);
    const url = URL.canParse(address, realm.document.baseURI) && new URL(address, realm.document.baseURI);
    if (earlier) stop(earlier);
    transfers.delete(request);
    if (url && (args.length < 3 || isAsynchronous)) {
      Object.assign(url, { username: username ?? url.username, password: password ?? url.password });
      const empty = { headers: [], bytes: new Uint8Array(), read: {} };
      transfers.set(request, { realm, request, method, url, readyState: OPENED, ...empty });
    }
    try {
      call(...args);
    } catch (error) {
      transfers.delete(request);
      throw error;
    }
    // The browser takes it to have been open all along.
    if (earlier && earlier.readyState !== OPENED) request.dispatchEvent(new realm.Event("readystatechange"));
  });
  wrap(prototype, "setRequestHeader", (call, request, args) => {
    requireUnsent(request);
    call(...args);
    transfers.get(request)?.headers.push([args[0], args[1]]);
  });
  wrap(prototype, "overrideMimeType", (call, request, args) => {
    requireNoBody(request);
    call(...args);
    overrides.set(request, `${args[0]}`);
  });
  wrapProperty(prototype, "responseType", {
    set: (request, value, set) => {
      requireNoBody(request);
      set(value);
    },
  });
  wrapProperty(prototype, "withCredentials", {
    set: (request, value, set) => {
      requireUnsent(request, UNSENT);
      set(value);
    },
  });
  wrapProperty(prototype, "timeout", {
    set: (request, value, set) => {
      set(value);
      const transfer = transfers.get(request);
      if (transfer) setDeadline(transfer);
    },
  });
  wrap(prototype, "send", (call, request, args) => {
    const transfer = transfers.get(request);
    if (!transfer) return call(...args);
    requireUnsent(request);
    send(transfer, args[0]);
  });
  wrap(prototype, "abort", (call, request) => {
    const transfer = transfers.get(request);
    if (!transfer) return call();
    if (transfer.sending) fail(transfer, "abort");
    if (transfer.readyState === DONE) Object.assign(transfer, { readyState: UNSENT, response: undefined });
  });
}
