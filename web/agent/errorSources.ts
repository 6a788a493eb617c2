// Every way in which a document shows that something went wrong. It needs nothing of a replay, so that a tab which
// the page opens can use it too.
import { listen, nextTask, type Realm, wrap, wrapConstructor } from "./natives";

export interface PageError {
  kind: "thrown" | "logged" | "response";
  message: string;
  /** It was a rejected promise that nothing handled. */
  rejection: boolean;
  /** The line and column at which it was made. */
  site: string;
  /** A sound page may do this on purpose, as when it logs a warning or its server refuses a form. */
  doubtful: boolean;
  /** The host of the failed request that it is a reaction to. */
  after?: string;
  status?: number;
}

/** Called when something begins that may go wrong. It gives the function that is told if that happens. */
export type ErrorListener = () => (error: PageError) => void;

/** What an engine throws at faulty code. A request that failed does not account for these. */
const MISTAKE = /^(Type|Reference|Range|Syntax)Error$/;
const ABOUT_THE_NETWORK = /network|fetch|load|request|connect|offline|fail|unable|could ?n.?t|object \w*Event/i;
const PLACEHOLDER = /%[sdifoOc]/g;
const STACK_LINES = /\n\s*(at |\S*@\S+:\d+).*/g;
const MAX_CHAIN_OF_CAUSES_LENGTH = 5;

/** The host behind each error or event with which the browser told of a failed request. */
const failedHosts = new WeakMap<object, string>();
/** The failure that the page is reacting to at this moment. */
let latestFailure: { host: string } | undefined;

const isObject = (value: unknown): value is object => typeof value === "object" && value !== null;

/** `instanceof` would miss an error from another frame. In WebKit, one that the browser made has no stack. */
function isError(value: unknown): value is Error {
  return isObject(value) && ("stack" in value || /Error|Exception/.test(Object.prototype.toString.call(value)));
}

function siteOf(error: unknown): string {
  return String((error as Error | null)?.stack).match(/:(\d+:\d+)\)?$/m)?.[1] ?? "";
}

/** What is not an error may hold the user's data, so only its kind is told. */
function textOf(value: unknown): string {
  if (isError(value)) return Error.prototype.toString.call(value);
  if (!isObject(value)) return typeof value === "function" ? "[function]" : String(value);
  const { message } = value as { message?: unknown };
  return typeof message === "string" ? message : Object.prototype.toString.call(value);
}

/** The text that a console shows: https://console.spec.whatwg.org/#formatter */
function formatLog([first, ...rest]: unknown[]): string {
  const fill = (placeholder: string) => {
    if (!rest.length) return placeholder;
    const value = rest.shift();
    return placeholder === "%c" ? "" : textOf(value);
  };
  const head = typeof first === "string" ? first.replace(PLACEHOLDER, fill) : textOf(first);
  return [head, ...rest.map(textOf)].join(" ").replace(STACK_LINES, "").replace(/\s+/g, " ").trim();
}

function noteFailure(url: string, ...tokens: unknown[]): void {
  const failure = { host: URL.canParse(url, location.href) ? new URL(url, location.href).hostname : "" };
  for (const token of tokens.filter(isObject)) failedHosts.set(token, failure.host);
  latestFailure = failure;
  // A browser reports an unhandled rejection in a task of its own, which it queues after the first of these.
  nextTask()
    .then(nextTask)
    .then(() => {
      if (latestFailure === failure) latestFailure = undefined;
    });
}

/** The host whose failure an error is, wraps, or was raised in answer to. */
function failedHostBehind(error: unknown, isLogged: boolean): string | undefined {
  let link = error;
  for (let depth = 0; isObject(link) && depth < MAX_CHAIN_OF_CAUSES_LENGTH; depth++) {
    if (failedHosts.has(link)) return failedHosts.get(link);
    link = (link as Error).cause;
  }
  if (isError(error) && MISTAKE.test(error.name)) return undefined;
  return isLogged || ABOUT_THE_NETWORK.test(textOf(error)) ? latestFailure?.host : undefined;
}

function describeThrown(error: unknown, rejection: boolean): PageError {
  const after = failedHostBehind(error, false);
  // An object with no prototype cannot be made text.
  const message = isObject(error) && !("toString" in error) ? textOf(error) : String(error);
  return { kind: "thrown", message, rejection, site: siteOf(error), doubtful: false, after };
}

/** An exception that was caught and logged is a crash, as behind an error boundary, unless a request caused it. */
function describeLogged(values: unknown[]): PageError {
  const error = values.find(isError);
  const after = failedHostBehind(error ?? values.find(isObject), true);
  const doubtful = !error || after !== undefined;
  return { kind: "logged", message: formatLog(values), rejection: false, site: siteOf(error), doubtful, after };
}

function watchRequests(realm: Realm, listener: ErrorListener): void {
  function beginRequest(method: string, url: string): (status: number, token?: unknown) => void {
    const report = listener();
    return (status, token) => {
      if (status && status < 400) return;
      noteFailure(url, token);
      if (!status) return;
      // The query may hold a token or typed text, and a port differs between the builds.
      const { origin, hostname, pathname } = new URL(url, realm.document.baseURI);
      const message = `${method.toUpperCase()} ${origin === location.origin ? "" : hostname}${pathname} answered ${status}`;
      report({ kind: "response", message, rejection: false, site: "", doubtful: status < 500, status });
    };
  }

  wrap(realm, "fetch", (call, _, args) => {
    const [input, options] = args;
    const endRequest = beginRequest(String(options?.method ?? input?.method ?? "GET"), String(input?.url ?? input));
    return call(...args).then(
      (response: Response) => {
        // An opaque response has the status 0, and is no failure.
        if (response.status) endRequest(response.status);
        return response;
      },
      (error: unknown) => {
        if (isError(error) && error.name === "TypeError") endRequest(0, error);
        throw error;
      },
    );
  });

  const endings = new WeakMap<XMLHttpRequest, (status: number) => void>();
  wrap(realm.XMLHttpRequest.prototype, "open", (call, request, args) => {
    if (!endings.has(request)) {
      listen(request, "readystatechange", () => {
        if (request.readyState === request.DONE) endings.get(request)?.(request.status);
      });
    }
    endings.set(request, beginRequest(String(args[0]), String(args[1])));
    return call(...args);
  });

  for (const name of ["WebSocket", "EventSource"]) {
    wrapConstructor<WebSocket>(realm, name, (construct, args) => {
      const connection = construct(...args);
      listen(connection, "error", (event) => noteFailure(connection.url, event));
      return connection;
    });
  }
}

/** Call it after the clock has taken over `fetch`, so that it sees each response when the page does. */
export function watchErrors(realm: Realm, listener: ErrorListener): void {
  // WebKit hides an error with no stack that the clock reports for a timer, as if it came from another origin.
  let beingReported: unknown;
  wrap(realm, "reportError", (call, _, args) => {
    [beingReported] = args;
    call(...args);
    beingReported = undefined;
  });
  listen<Event>(realm, "error", (event) => {
    if (event instanceof realm.ErrorEvent) {
      listener()(describeThrown(event.error ?? beingReported ?? event.message, false));
      return;
    }
    const { src, href } = event.target as HTMLScriptElement & HTMLLinkElement;
    if (src || href) noteFailure(String(src || href), event);
  });
  listen<PromiseRejectionEvent>(realm, "unhandledrejection", (event) => listener()(describeThrown(event.reason, true)));
  wrap(realm.console, "error", (call, _, values) => {
    try {
      if (values.length) listener()(describeLogged(values));
    } catch {
      // A value that cannot be looked at, such as another origin's window, must not make logging throw.
    }
    return call(...values);
  });
  watchRequests(realm, listener);
}
