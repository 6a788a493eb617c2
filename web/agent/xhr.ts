// `XMLHttpRequest`, carried by the same held requests as `fetch`. A synchronous one is left to the browser.
import { type Realm, wrap } from "./natives";
import { exchange, type Result } from "./requests";

interface Opened {
  method: string;
  url: string;
  headers: [string, string][];
  /** Present from `send` until the end. */
  callOff?: () => void;
}

const SHADOWED = `readyState status statusText response responseText responseXML responseURL getResponseHeader
  getAllResponseHeaders`.split(/\s+/);
const opened = new WeakMap<XMLHttpRequest, Opened>();

function show(request: XMLHttpRequest, members: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(members))
    Object.defineProperty(request, name, { value, configurable: true });
}

function parsed(realm: Realm, { responseType }: XMLHttpRequest, bytes: ArrayBuffer, type: string) {
  const responseText = new TextDecoder(type.match(/charset="?([\w-]+)/i)?.[1]).decode(bytes);
  const markup = type.includes("html") ? "text/html" : "text/xml";
  const isMarkup = responseType === "document" || (!responseType && type.includes("xml"));
  const responseXML = isMarkup ? new realm.DOMParser().parseFromString(responseText, markup) : null;
  const readers: Record<string, () => unknown> = {
    json: () => realm.JSON.parse(responseText),
    arraybuffer: () => bytes,
    blob: () => new realm.Blob([bytes], { type }),
    document: () => responseXML,
  };
  try {
    return {
      responseText,
      responseXML,
      response: readers[responseType]?.() ?? (responseType === "json" ? null : responseText),
    };
  } catch {
    return { responseText, responseXML, response: null };
  }
}

function finish(realm: Realm, request: XMLHttpRequest, state: Opened, ending: Result | "abort" | "timeout"): void {
  state.callOff?.();
  state.callOff = undefined;
  const isAnswer = typeof ending !== "string" && "response" in ending;
  const size = isAnswer ? ending.bytes.byteLength : 0;
  const fire = (type: string) =>
    request.dispatchEvent(new realm.ProgressEvent(type, { lengthComputable: isAnswer, loaded: size, total: size }));
  if (isAnswer) {
    const { status, statusText, url, headers } = ending.response;
    show(request, {
      ...{ status, statusText, responseURL: url, getResponseHeader: (name: string) => headers.get(name) },
      getAllResponseHeaders: () => [...headers].map(([name, value]) => `${name}: ${value}\r\n`).join(""),
      ...parsed(realm, request, ending.bytes, headers.get("content-type") ?? ""),
    });
  }
  for (const readyState of isAnswer ? [request.HEADERS_RECEIVED, request.LOADING, request.DONE] : [request.DONE]) {
    // A handler may have opened it again.
    if (opened.get(request) !== state) return;
    show(request, { readyState });
    request.dispatchEvent(new realm.Event("readystatechange"));
    if (readyState === request.LOADING) fire("progress");
  }
  fire(isAnswer ? "load" : typeof ending === "string" ? ending : "error");
  fire("loadend");
}

export function holdXhr(realm: Realm): void {
  const { prototype } = realm.XMLHttpRequest;
  wrap(prototype, "open", (call, request, args) => {
    opened.get(request)?.callOff?.();
    opened.delete(request);
    for (const name of SHADOWED) Reflect.deleteProperty(request, name);
    const [method, url, isAsynchronous] = args;
    if (args.length < 3 || isAsynchronous) opened.set(request, { method, url, headers: [] });
    return call(...args);
  });
  wrap(prototype, "setRequestHeader", (call, request, [name, value]) => {
    call(name, value);
    opened.get(request)?.headers.push([name, value]);
  });
  wrap(prototype, "send", (call, request, [body]) => {
    const state = opened.get(request);
    if (!state) return call(body);
    const { method, url, headers } = state;
    const credentials = request.withCredentials ? "include" : "same-origin";
    const sent = new realm.Request(url, {
      method,
      headers,
      credentials,
      body: /^(GET|HEAD)$/i.test(method) ? null : body,
    });
    const callOff = exchange(realm, sent, (result) => finish(realm, request, state, result));
    const deadline =
      request.timeout && realm.setTimeout(() => finish(realm, request, state, "timeout"), request.timeout);
    state.callOff = () => {
      callOff();
      realm.clearTimeout(deadline);
    };
    request.dispatchEvent(new realm.ProgressEvent("loadstart"));
  });
  wrap(prototype, "abort", (call, request) => {
    const state = opened.get(request);
    if (!state?.callOff) return call();
    finish(realm, request, state, "abort");
    if (opened.get(request) === state) show(request, { readyState: request.UNSENT });
  });
}
