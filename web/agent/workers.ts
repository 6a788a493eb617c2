// Workers on the clock. Each is started through a script of ours, worker-script.ts, which keeps its time and says when
// it has nothing left to do. The clock stands still until then, and the page gets the answers in a fixed order.
import { Feed } from "./feeds";
import { connect, deliverMessages, orderOf, type Peer, postToPeer } from "./messages";
import { listen, type Realm, realNow, realOrigin, wrap, wrapConstructor } from "./natives";
import { errorMessage } from "./privacy";
import { emit, escaped, page, run, settings } from "./run";
import { heldDate } from "./time";
import { cancel, scheduleResponse, type Timer } from "./timers";
import { Deadline, noteProgress, Quota, streamWaitKind, waitWhile, waitWhileLoading } from "./waiting";
import { type Report, type Start, type Tick, type WorkerError, workerScript } from "./workerScript";

/** These would keep a worker from starting at a `blob:` address, or would come to bind it there. */
const BINDING_POLICY = /(default|script|worker|child|connect)-src|trusted-types/i;
/** How long a message may take from one thread to another before the page is given what has come so far. */
const TRANSIT_MS = 100;
/** A worker that sends this many without a pause may go on until the page ends it, and would fill the memory. */
const MAX_MESSAGES = 10_000;

const RealBroadcastChannel = BroadcastChannel;
const { postMessage: broadcast, close: closeChannel } = BroadcastChannel.prototype;
const RealRequest = XMLHttpRequest;
const { open, send, getAllResponseHeaders } = XMLHttpRequest.prototype;
const responseText = Object.getOwnPropertyDescriptor(XMLHttpRequest.prototype, "responseText")?.get as () => string;
const { createObjectURL } = URL;

/** In the order in which the page made them. */
const workers = new Set<HeldWorker>();
/** A page may well ask a worker a hundred things in a row. One that never stops is running a loop. */
const rounds = new Quota(200, 4);
const hasBindingPolicy = new WeakMap<Document, boolean>();
let made = 0;

class HeldWorker implements Peer {
  readonly address: string;
  /** The page's handles on it. A shared worker may have several. */
  readonly handles: EventTarget[] = [];
  /** It has been sent something, or one of its timers is due. */
  isStirred = true;
  /** It was too slow, or is blocked, and is not waited for. */
  isLoose: boolean;
  state: Report["state"] | "starting" = "starting";
  /** The messages to and from it that are on their way. Those between two workers count for one and against the other. */
  balance = 0;
  handled = 0;
  inbox: { target: EventTarget; event: Event }[] = [];
  errors: WorkerError[] = [];
  /** It may answer from work that it cannot see itself. */
  mayAnswerLate = false;
  /** It has been asked something since it last said anything. */
  owesAnswer = true;
  cause = page.cause;
  readonly subject: string;
  private readonly control: BroadcastChannel;
  private readonly owner: Document;
  private readonly bornAt = run.time;
  private serials = { sent: 0, done: 0 };
  private timer: Timer | undefined;

  constructor(
    private readonly realm: Realm,
    url: URL,
    private readonly isModule: boolean,
    private readonly isShared: boolean,
  ) {
    made++;
    // A shared worker of an earlier replay may still be listening.
    const channel = `twintrace worker ${realOrigin + realNow()} ${made}`;
    const source = url.protocol.startsWith("http") ? url.href : addressOf(readLocal(url));
    const start: Start = { url: url.href, source, channel, timeOrigin: heldDate(), random: settings.seed + made };
    const imports = () => [addressOf(workerScript(start)), source].map((each) => `import ${JSON.stringify(each)};`);
    this.address = addressOf(isModule ? imports().join("") : `${workerScript(start)}()`);
    this.subject = subjectOf(url);
    this.isLoose = run.slow.includes(this.subject);
    this.owner = realm.document;
    this.control = new RealBroadcastChannel(channel);
    listen<MessageEvent<Report>>(this.control, "message", ({ data }) => this.takeReport(data));
    workers.add(this);
  }

  get isGone(): boolean {
    return !this.owner.defaultView;
  }

  get isBusy(): boolean {
    if (this.isLoose || this.isGone || !workers.has(this) || this.state === "failed") return false;
    return this.state === "starting" || this.serials.done < this.serials.sent;
  }

  get hasNews(): boolean {
    return this.inbox.length > 0 || this.errors.length > 0;
  }

  attach(handle: Worker | SharedWorker): void {
    this.handles.push(handle);
    connect("port" in handle ? handle.port : handle, this);
    if (this.isShared) this.noteSent();
    const onError = (event: Event) => {
      if (!event.isTrusted) return;
      // Our script reports each error itself, in its turn. But a module with a faulty import never gets to run that.
      event.stopImmediatePropagation();
      event.preventDefault();
      const { message, filename, lineno, colno } = event as ErrorEvent;
      if (this.state !== "starting" || (message && !(this.isModule && message.includes("SyntaxError")))) return;
      this.state = "failed";
      if (message) this.errors.push({ message, filename, lineno, colno, rejection: false });
      noteProgress();
    };
    listen(handle, "error", onError, false);
  }

  noteSent(): void {
    this.balance++;
    this.isStirred = this.owesAnswer = true;
    this.cause = page.cause;
  }

  receive(target: EventTarget, event: Event): void {
    this.balance--;
    this.owesAnswer = false;
    this.inbox.push({ target, event });
    if (this.inbox.length >= MAX_MESSAGES) this.spill();
    noteProgress();
  }

  tick(): void {
    this.isStirred = false;
    const tick: Tick = { serial: ++this.serials.sent, time: run.time - this.bornAt, isLoose: this.isLoose };
    broadcast.call(this.control, tick);
  }

  letGo(): void {
    escaped("worker");
    this.isLoose = true;
    this.tick();
  }

  end(): void {
    workers.delete(this);
    closeChannel.call(this.control);
    if (this.timer) cancel(this.timer);
    [this.inbox, this.errors] = [[], []];
  }

  /** Hands the messages over at once, since more are coming than would ever leave room for a step. */
  private spill(): void {
    if (!this.isLoose) this.letGo();
    page.worked = true;
    for (const { target, event } of this.inbox.splice(0)) if (workers.has(this)) target.dispatchEvent(event);
  }

  private takeReport({ serial, balance, handled, errors, nextTimer, mayImport, escapes, state }: Report): void {
    Object.assign(this, { state, handled, mayAnswerLate: mayImport || escapes });
    this.serials.done = serial;
    this.balance += balance;
    this.errors.push(...errors);
    if (escapes) escaped("worker");
    if (state === "blocked") this.letGo();
    if (this.timer) cancel(this.timer);
    const origin = { action: run.action, cause: nextTimer?.isBackground ? -1 : this.cause };
    const stir = () => {
      this.isStirred = true;
    };
    this.timer = nextTimer && scheduleResponse(this.realm, this.bornAt + nextTimer.due, origin, stir);
    noteProgress();
  }

  /** Messages on different ports race each other, so they go port by port. */
  async deliver(): Promise<void> {
    this.inbox.sort((one, other) => orderOf(one.target) - orderOf(other.target));
    for (let left = this.inbox.length; left > 0 && this.inbox.length; left--) {
      const { target, event } = this.inbox.shift() as HeldWorker["inbox"][number];
      await this.runInPage(() => target.dispatchEvent(event));
    }
    const hasErrors = this.errors.length > 0;
    for (const error of this.errors.splice(0)) await this.runInPage(() => this.raise(error));
    if (this.state === "failed") {
      const handles = hasErrors ? [] : this.handles;
      for (const handle of handles) await this.runInPage(() => handle.dispatchEvent(new this.realm.Event("error")));
      this.end();
    }
  }

  private async runInPage(code: () => void): Promise<void> {
    page.worked = true;
    page.cause = this.cause;
    code();
    await deliverMessages();
  }

  /** A browser hands an exception in a dedicated worker on to the page. Any other error it shows only in its console. */
  private raise({ rejection, after, ...details }: WorkerError): void {
    if (rejection || this.isShared) {
      const error = { kind: "thrown", message: errorMessage(details.message), rejection, site: "", doubtful: false };
      emit("page", "error", { ...error, after, cause: this.cause });
      return;
    }
    for (const target of [...this.handles, this.realm]) {
      if (!target.dispatchEvent(new this.realm.ErrorEvent("error", { ...details, error: null, cancelable: true })))
        return;
    }
  }
}

const addressOf = (script: string) => createObjectURL(new Blob([script], { type: "text/javascript" }));
const subjectOf = ({ protocol, pathname }: URL) => `worker ${protocol.startsWith("http") ? pathname : protocol}`;

function requestNow(method: string, url: string): XMLHttpRequest {
  const request = new RealRequest();
  open.call(request, method, url, false);
  send.call(request);
  return request;
}

const readLocal = (url: URL) => responseText.call(requestNow("GET", url.href));

/** A page cannot read the headers that it came with, so they are asked for again. */
function isBoundByPolicy(owner: Document): boolean {
  const metas = owner.querySelectorAll<HTMLMetaElement>("meta[http-equiv=content-security-policy i]");
  if ([...metas].some(({ content }) => BINDING_POLICY.test(content))) return true;
  if (!hasBindingPolicy.has(owner) && owner.URL.startsWith("http")) {
    hasBindingPolicy.set(owner, BINDING_POLICY.test(getAllResponseHeaders.call(requestNow("HEAD", owner.URL))));
  }
  return !!hasBindingPolicy.get(owner);
}

function canBeEntered(realm: Realm, url: URL): boolean {
  // A page that shares memory may spin until its worker acts. A service worker may have the script or the page.
  if (realm.crossOriginIsolated || realm.navigator.serviceWorker?.controller) return false;
  if (url.protocol !== "data:" && url.origin !== location.origin) return false;
  return !isBoundByPolicy(document) && !isBoundByPolicy(realm.document);
}

function enter(realm: Realm, url: URL, isModule: boolean, isShared: boolean): HeldWorker | undefined {
  try {
    return canBeEntered(realm, url) ? new HeldWorker(realm, url, isModule, isShared) : undefined;
  } catch {
    // The page or the script could not be read. The browser will know what to make of that.
    return undefined;
  }
}

/** All that is known of it is what it is sent and what it answers. */
function watchFromOutside(handle: Worker | SharedWorker, url: URL): Feed {
  escaped("worker");
  const feed = new Feed(subjectOf(url));
  connect("port" in handle ? handle.port : handle, feed);
  listen(handle, "error", () => feed.expect(undefined));
  feed.expect(streamWaitKind(page.cause));
  return feed;
}

export function holdWorkers(realm: Realm): void {
  const terminators = new WeakMap<object, () => void>();
  const shared = new Map<string, HeldWorker>();
  for (const name of ["Worker", "SharedWorker"]) {
    wrapConstructor<Worker | SharedWorker>(realm, name, (construct, args) => {
      const [address, options] = args;
      if (!args.length || !URL.canParse(address, realm.document.baseURI)) return construct(...args);
      const url = new URL(address, realm.document.baseURI);
      const key =
        name === "SharedWorker" && `${url} ${typeof options === "object" ? (options?.name ?? "") : (options ?? "")}`;
      const running = key ? shared.get(key) : undefined;
      const held =
        running && workers.has(running) && running.state !== "closed"
          ? running
          : enter(realm, url, options?.type === "module", !!key);
      if (!held) {
        const handle = construct(...args);
        const feed = watchFromOutside(handle, url);
        terminators.set(handle, () => feed.close());
        return handle;
      }
      try {
        const handle = construct(held.address, ...args.slice(1));
        held.attach(handle);
        if (key) shared.set(key, held);
        terminators.set(handle, () => held.end());
        return handle;
      } catch (error) {
        if (held !== running) held.end();
        throw error;
      }
    });
  }
  wrap(realm.Worker.prototype, "postMessage", (call, worker, args) => postToPeer(worker, call, args));
  wrap(realm.Worker.prototype, "terminate", (call, worker) => {
    call();
    terminators.get(worker)?.();
  });
}

export function hasWorkersLeftOver(): boolean {
  return (
    workers.size > 0 && [...workers].some((worker) => worker.isStirred || worker.hasNews || worker.state === "failed")
  );
}

export const hasBusyWorkers = () => hasWorkersLeftOver() && !rounds.isSpent;

async function awaitReports(deadline: Deadline): Promise<void> {
  if (await waitWhileLoading(() => [...workers].some(({ isBusy }) => isBusy), deadline)) return;
  for (const worker of [...workers].filter(({ isBusy }) => isBusy)) {
    run.slow.push(worker.subject);
    worker.letGo();
  }
}

/**
 * A worker acts only between a tick and its report, and both sides count what they send and what they handle. So when
 * all have reported and the counts cancel out, nothing more can happen until the page or the clock moves.
 */
async function awaitRest(): Promise<void> {
  const deadline = new Deadline("job", "workers");
  const awaited = () => [...workers].filter(({ isLoose, state }) => !isLoose && state !== "failed");
  const inTransit = () => awaited().reduce((sum, { balance }) => sum + balance, 0);
  const handled = () => awaited().reduce((sum, worker) => sum + worker.handled, 0);
  await awaitReports(deadline);
  for (const worker of workers) if (worker.isStirred) worker.tick();
  await awaitReports(deadline);

  const [since, transit] = [realNow(), new Deadline("answer", "a message to a worker")];
  while (inTransit() > 0 && !page.leaving) {
    // The rest may be on a port that the page has yet to be given, or on one that nobody will ever start.
    if (realNow() - since > TRANSIT_MS && awaited().some(({ hasNews }) => hasNews)) return;
    if (!transit.leftMs()) {
      transit.noteTimeout();
      escaped("worker");
      break;
    }
    if (await waitWhile(() => inTransit() > 0, 1)) break;
    const before = handled();
    for (const worker of awaited()) worker.tick();
    await awaitReports(new Deadline("job", "workers"));
    if (handled() !== before) transit.noteActivity();
  }
  for (const worker of workers) worker.balance = 0;
}

async function awaitLateAnswer(worker: HeldWorker): Promise<void> {
  if (!worker.mayAnswerLate || !worker.owesAnswer || worker.hasNews || worker.isLoose) return;
  const deadline = new Deadline(streamWaitKind(worker.cause), worker.subject);
  if (!(await waitWhileLoading(() => !worker.hasNews, deadline))) deadline.noteTimeout();
  worker.owesAnswer = false;
  worker.isStirred = true;
  await awaitRest();
}

export async function tendWorkers(): Promise<void> {
  rounds.take();
  if (rounds.isSpent) escaped("message-loop");
  for (const worker of workers) {
    if (worker.isGone) worker.end();
    // A message that came between two rounds has not been counted as sent.
    else if (worker.isLoose || (worker.balance < 0 && !worker.isStirred)) escaped("worker");
  }
  await awaitRest();
  for (const worker of [...workers]) await awaitLateAnswer(worker);
  for (const worker of [...workers]) await worker.deliver();
}
