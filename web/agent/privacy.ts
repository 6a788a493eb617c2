// Keeps typed text, input values and page text out of recordings, and a login out of pictures.
import type { Realm } from "./natives";
import { isDocument, openRoots, type Root, roots } from "./roots";
import { page, settings } from "./run";

const FIELDS = `input:not([type=button], [type=submit], [type=reset], [type=checkbox], [type=radio], [type=hidden]),
  textarea, [contenteditable]`;

/** A page may have got a token since the replay began, which Python then knows nothing of. */
const TOKEN = /(?=[\w.~+/%-]*\d)[\w.~+/%-]{16,}/g;

/** A token that the page holds only in memory is known by its look: a JWT, or the value of an Authorization header. */
const PLAIN_CREDENTIAL = /eyJ[\w-]+\.[\w-]+\.[\w-]*|(?<=\b(?:Bearer|Basic) )(?=[\w.~+/-]*[\d=])[\w.~+/=-]{12,}/g;
/** The base64 of anything shorter would turn up by chance. */
const MIN_BASE64_LENGTH = 6;
/** Anything longer is a document in a text field, and would not fit a call's arguments. */
const MAX_BASE64_LENGTH = 16_384;
const toBase64 = btoa.bind(window);
const encoder = new TextEncoder();

let secrets: string[] = [];
let secretsEpoch = -1;

/** FNV-1a. Texts are compared by this and never kept. */
export function hash(text: string): string {
  let value = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) value = Math.imul(value ^ text.charCodeAt(index), 0x01000193);
  return (value >>> 0).toString(36);
}

function readFields(): HTMLInputElement[] {
  return openRoots().flatMap((root) => [...root.querySelectorAll<HTMLInputElement>(FIELDS)]);
}

function readSecrets(): string[] {
  return [...settings.typed, ...readFields().map((field) => field.value ?? field.textContent)];
}

function longestFirst(texts: string[]): string[] {
  return [...new Set(texts)].filter((text) => text.length > 2).sort((one, other) => other.length - one.length);
}

const replaced = (text: string, hidden: string[]) => hidden.reduce((rest, each) => rest.replaceAll(each, "…"), text);

export function masked(text: string): string {
  if (secretsEpoch !== page.epoch) secrets = longestFirst(readSecrets());
  secretsEpoch = page.epoch;
  return replaced(text, secrets);
}

/** The forms of `system/secrets.py` that a page makes, for the secrets that only the page knows. */
function encodings(secret: string): string[] {
  const inForm = new URLSearchParams({ "": secret }).toString().slice(1);
  const forms = [secret, JSON.stringify(secret).slice(1, -1), inForm, inForm.replaceAll("+", "%20")];
  if (secret.length < MIN_BASE64_LENGTH || secret.length > MAX_BASE64_LENGTH) return forms;
  const bytes = String.fromCharCode(...encoder.encode(secret));
  for (const offset of [0, 1, 2]) {
    // Only the characters that depend on the secret alone, wherever it starts in a group of three bytes.
    const [first, last] = [Math.ceil((offset * 8) / 6), Math.floor(((offset + bytes.length) * 8) / 6)];
    const piece = toBase64("\0".repeat(offset) + bytes).slice(first, last);
    forms.push(piece, piece.replaceAll("+", "-").replaceAll("/", "_"));
  }
  return forms;
}

/** What the page keeps in cookies and storage, as names and values. */
function readStored(): [string, string][] {
  const cookies = [...document.cookie.matchAll(/([^=; ]*)=([^;]*)/g)];
  return [
    ...cookies.map(([, name = "", value = ""]): [string, string] => [name, value]),
    ...Object.entries<string>(localStorage),
    ...Object.entries<string>(sessionStorage),
  ];
}

/** An error's message may quote what was typed or a token, and names the port, which differs between the builds. */
export function errorMessage(error: unknown): string {
  const message = String(error).replaceAll(location.origin, "");
  const tokens = readStored().flatMap(([, value]) => value.match(TOKEN) ?? []);
  // No form of a secret is shorter than the secret.
  const forms = [...readSecrets(), ...tokens]
    .filter((secret) => secret.length > 2 && secret.length <= message.length)
    .flatMap(encodings);
  return replaced(message, longestFirst(forms.filter((form) => message.includes(form))))
    .replace(PLAIN_CREDENTIAL, "…")
    .slice(0, 300);
}

/** For Python to keep out of the HAR file that it is recording. */
function reportSecrets(): string {
  const passwords = readFields().filter((field) => field.type === "password");
  return JSON.stringify([passwords.map((field) => field.value), Object.fromEntries(readStored())]);
}

if (settings?.routing === "recorded") Object.assign(window, { __traceSecrets: async () => reportSecrets() });

const HIGHLIGHT = "twintrace-secret";
const BLACKED_OUT = "color: black; background-color: black; text-shadow: none";
const styledRoots = new WeakSet<Root>();

function hideText(element: HTMLElement | null): void {
  if (!element || element.style.webkitTextFillColor === "transparent") return;
  element.style.setProperty("-webkit-text-fill-color", "transparent", "important");
}

/** Paints over each match in a tree's text. A highlight changes neither the tree nor its layout. */
function concealText(root: Root, pattern: RegExp, highlight: Highlight | undefined): void {
  const owner = isDocument(root) ? root : root.ownerDocument;
  const walker = owner.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    for (const { index, 0: found } of (node as Text).data.matchAll(pattern)) {
      // Firefox paints no highlight on text that is directly in a shadow root.
      if (!highlight || !node.parentElement) {
        hideText(node.parentElement ?? ((root as ShadowRoot).host as HTMLElement));
        continue;
      }
      const range = owner.createRange();
      range.setStart(node, index);
      range.setEnd(node, index + found.length);
      highlight.add(range);
      if (styledRoots.has(root)) continue;
      styledRoots.add(root);
      const sheet = new (owner.defaultView as Realm).CSSStyleSheet();
      sheet.replaceSync(`::highlight(${HIGHLIGHT}) { ${BLACKED_OUT} }`);
      root.adoptedStyleSheets.push(sheet);
    }
  }
}

/** Hides the login's secrets before a picture. Films are replays of their own, so this cannot change a verdict. */
function conceal(pattern: RegExp): void {
  const highlights = new Map<Realm, Highlight | undefined>();
  for (const root of roots()) {
    const realm = (isDocument(root) ? root : root.ownerDocument).defaultView as Realm;
    if (!highlights.has(realm)) highlights.set(realm, realm.Highlight && new realm.Highlight());
    concealText(root, pattern, highlights.get(realm));
    for (const field of root.querySelectorAll<HTMLInputElement>("input:not([type=password]), textarea")) {
      if (field.value.search(pattern) >= 0) hideText(field);
    }
  }
  for (const [realm, highlight] of highlights) if (highlight) realm.CSS.highlights.set(HIGHLIGHT, highlight);
}

if (settings?.filming) Object.assign(window, { __traceConceal: conceal });
