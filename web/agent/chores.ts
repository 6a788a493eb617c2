// Short jobs that the browser does for the page in real time. The clock stands still until they are done.
import { clearRealTimeout, listen, nextTask, type Realm, realTimeout, wrap, wrapConstructor } from "./natives";
import { escaped, page } from "./run";

const PATIENCE_MS = 3000;
const BODY_READERS = ["arrayBuffer", "blob", "bytes", "formData", "json", "text"];

const chores = new Set<{ channel: string }>();
let onProgress = () => {};

export const hasChores = () => chores.size > 0;
export const noteProgress = () => onProgress();

/** Waits in real time while `isBusy`, and looks again at each `noteProgress`. False if patience ran out. */
export async function waitWhile(isBusy: () => boolean, patienceMs: number): Promise<boolean> {
  let isPatient = true;
  const timer = realTimeout(() => {
    isPatient = false;
    onProgress();
  }, patienceMs);
  while (isBusy() && isPatient && !page.leaving) {
    await new Promise<void>((resume) => {
      onProgress = resume;
    });
    // What was waiting for one job may go straight on to the next.
    await nextTask();
  }
  clearRealTimeout(timer);
  return isPatient;
}

export async function awaitChores(): Promise<void> {
  if (!(await waitWhile(hasChores, PATIENCE_MS))) for (const { channel } of chores) escaped(channel);
  chores.clear();
}

/** `channel` is what escaped the clock, should the job outlast our patience. */
function beginChore(channel: string): () => void {
  const chore = { channel };
  chores.add(chore);
  return () => {
    chores.delete(chore);
    page.worked = true;
    onProgress();
  };
}

function awaitCalls(owner: object | undefined, names: string[], channel: string): void {
  for (const name of names) wrap(owner, name, (call, _, args) => call(...args).finally(beginChore(channel)));
}

function awaitEvent<Target extends EventTarget>(target: Target, types: string[], channel: string): Target {
  const done = beginChore(channel);
  for (const type of types) listen(target, type, done);
  return target;
}

/** An app that mocks its API in one renders only once the worker is active, and has answered a message. */
function awaitServiceWorkers({ ServiceWorker, ServiceWorkerContainer, ServiceWorkerRegistration, navigator }: Realm) {
  if (!ServiceWorkerContainer) return;
  wrap(ServiceWorkerContainer.prototype, "register", async (call, _, args) => {
    const registration: ServiceWorkerRegistration = await call(...args);
    const worker = registration.installing;
    if (!worker) return registration;
    const done = beginChore("service-worker");
    listen(worker, "statechange", () => ["activated", "redundant"].includes(worker.state) && done());
    return registration;
  });
  awaitCalls(ServiceWorkerContainer.prototype, ["register", "getRegistration", "getRegistrations"], "service-worker");
  awaitCalls(ServiceWorkerRegistration.prototype, ["update", "unregister"], "service-worker");
  const unanswered: (() => void)[] = [];
  wrap(ServiceWorker.prototype, "postMessage", (call, _, args) => {
    call(...args);
    unanswered.push(beginChore("service-worker"));
  });
  listen(navigator.serviceWorker, "message", () => unanswered.shift()?.());
}

export function watchChores(realm: Realm): void {
  for (const owner of [realm.Response, realm.Request, realm.Blob]) {
    awaitCalls(owner.prototype, BODY_READERS, "slow-request");
  }
  awaitCalls(realm.SubtleCrypto?.prototype, ["digest", "sign", "verify", "encrypt", "decrypt", "importKey"], "crypto");
  wrap(realm.IDBFactory.prototype, "open", (call, _, args) =>
    awaitEvent(call(...args), ["success", "error", "blocked"], "indexed-db"),
  );
  wrap(realm.IDBDatabase.prototype, "transaction", (call, _, args) =>
    awaitEvent(call(...args), ["complete", "abort"], "indexed-db"),
  );
  wrapConstructor<WebSocket>(realm, "WebSocket", (construct, args) => {
    const socket = construct(...args);
    listen(socket, "message", () => {
      page.worked = true;
    });
    return awaitEvent(socket, ["open", "close"], "socket");
  });
  awaitServiceWorkers(realm);
}
