// Every tree in the page: its document, same-origin frames and shadow roots.
import { RealMutationObserver, type Realm, wrap } from "./natives";
import { page } from "./run";

export type Root = Document | ShadowRoot;

const everyRoot = new Set<Root>();
const rootListeners: ((root: Root) => void)[] = [];
const changeListeners: (() => void)[] = [];
const { observe, takeRecords } = RealMutationObserver.prototype;
const observer = new RealMutationObserver(noteChange);

function noteChange(): void {
  page.version++;
  page.worked = page.needsFrame = true;
  for (const listener of changeListeners) listener();
}

/** Takes in changes that were made since the last microtask, for those who cannot wait for it. */
export function catchUp(): void {
  if (takeRecords.call(observer).length) noteChange();
}

export function onRoot(listener: (root: Root) => void): void {
  rootListeners.push(listener);
}

export function onChange(listener: () => void): void {
  changeListeners.push(listener);
}

export function addRoot(root: Root): void {
  if (everyRoot.has(root)) return;
  everyRoot.add(root);
  observe.call(observer, root, { subtree: true, childList: true, attributes: true, characterData: true });
  for (const listener of rootListeners) listener(root);
  page.version++;
}

export function watchShadowRoots(realm: Realm): void {
  wrap(realm.Element.prototype, "attachShadow", (call, _, args) => {
    const root = call(...args);
    addRoot(root);
    return root;
  });
}

export const isDocument = (node: Node): node is Document => node.nodeType === Node.DOCUMENT_NODE;
export const isOnPage = (node: Node) => node.isConnected && !!(node.ownerDocument ?? (node as Document)).defaultView;

export function roots(): Root[] {
  return [...everyRoot].filter(isOnPage);
}

export function openRoots(): Root[] {
  return roots().filter((root) => isDocument(root) || root.mode === "open");
}

/** Every element on the page. Shadow roots that came from markup, and not from a call, are found on the way. */
export function everyElement(root: Root = document, found: Element[] = []): Element[] {
  for (const element of root.querySelectorAll("*")) {
    found.push(element);
    const inner = element.shadowRoot ?? (element as HTMLIFrameElement).contentDocument;
    if (!inner) continue;
    addRoot(inner);
    everyElement(inner, found);
  }
  return found;
}

/** The element that `element` is rendered in, across slots, shadow roots and frames. */
export function parentOf(element: Element): Element | null {
  const parent = element.assignedSlot ?? element.parentElement;
  if (parent) return parent;
  const root = element.parentNode;
  return (root && isDocument(root) ? root.defaultView?.frameElement : (root as ShadowRoot | null)?.host) ?? null;
}

export function isWithin(element: Element | null, container: Element): boolean {
  for (let node = element; node; node = parentOf(node)) if (node === container) return true;
  return false;
}
