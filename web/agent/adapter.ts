// The page's own account of its state, if it gives one.
import { noteCommit } from "./latency";
import { realNow, sleep } from "./natives";
import { changed, emit, page, Refusal, run, settings } from "./run";

type State = Record<string, unknown>;

declare global {
  interface Window {
    __traceFixture?: {
      id: string;
      version: string;
      getState(): State;
      subscribe(callback: () => void): unknown;
      request?(state: State): void;
    };
  }
}

const ADAPTER_PATIENCE_MS = 10_000;

/** An error in the adapter, kept until there is a command to refuse. */
let fault: Refusal | undefined;

export async function connectAdapter(whileWaiting: () => Promise<void>): Promise<void> {
  const deadline = realNow() + ADAPTER_PATIENCE_MS;
  // A later document may be one that has no state to publish.
  while (!window.__traceFixture && !run.started && (settings.fixture || settings.allowlist.length)) {
    if (realNow() > deadline) {
      throw new Refusal("the scenario needs state, but the page set no window.__traceFixture in 10 s; see --adapter");
    }
    await sleep(5);
    await whileWaiting();
  }
  const adapter = window.__traceFixture;
  const { fixture } = settings;
  if (adapter && fixture && (adapter.id !== fixture.id || adapter.version !== fixture.version)) {
    const [found, wanted] = [adapter, fixture].map(({ id, version }) => `${id} version ${JSON.stringify(version)}`);
    throw new Refusal(`the page is ${found}, but the scenario is for ${wanted}`);
  }
  guarded("subscribe", () =>
    adapter?.subscribe(() => run.started && (settings.timingOnly ? noteCommit() : recordState())),
  );
}

function guarded<Result>(name: string, call: () => Result): Result | undefined {
  try {
    return call();
  } catch (error) {
    fault ??= new Refusal(`the adapter's ${name} failed: ${error}`);
  }
}

export function checkAdapter(): void {
  if (fault) throw fault;
}

function primitive(value: unknown): unknown {
  if (typeof value === "string") return value.length <= 64 ? value : null;
  return value === undefined || typeof value === "boolean" || Number.isFinite(value) ? value : null;
}

function readState(): State {
  const state = guarded("getState", () => window.__traceFixture?.getState()) ?? {};
  return Object.fromEntries(settings.allowlist.map((key) => [key, primitive(state[key])]));
}

export function recordState(): void {
  for (const [key, value] of Object.entries(readState())) {
    if (changed(`state ${key}`, value)) emit("state", key, { value, late: page.late || undefined });
  }
}

/** How the state differs from `wanted`, in words. Empty if it does not. */
export function unmet(wanted: State): string {
  const state = readState();
  return Object.entries(wanted)
    .filter(([key, value]) => state[key] !== value)
    .map(([key, value]) => `${key} to be ${JSON.stringify(value)}, but it is ${JSON.stringify(state[key]) ?? "unset"}`)
    .join(" and ");
}

export function requestState(state: State): void {
  guarded("request", () => window.__traceFixture?.request?.(state));
}
