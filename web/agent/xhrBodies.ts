// What an `XMLHttpRequest` makes of the bodies that it sends and receives: https://xhr.spec.whatwg.org/#response-body
import type { Realm } from "./natives";

const XML = /^(text\/xml|application\/xml|[^/]+\/.+\+xml)$/;
const MIME_TYPE = /^\s*[\w!#$%&'*+.^`|~-]+\/[\w!#$%&'*+.^`|~-]+\s*(;|$)/;
const BYTE_ORDER_MARKS = { "utf-8": [0xef, 0xbb, 0xbf], "utf-16be": [0xfe, 0xff], "utf-16le": [0xff, 0xfe] };
/** How far into a document its own declaration of an encoding is looked for, as in the HTML standard. */
const PRESCAN_BYTES = 1024;

export interface Received {
  bytes: Uint8Array<ArrayBuffer>;
  contentType: string | null;
  /** What was given to `overrideMimeType`. */
  override: string | undefined;
}

const charsetOf = (type?: string | null) => type?.match(/;\s*charset="?([^";\s]+)/i)?.[1];
const essenceOf = (type: string) => type.replace(/;.*/s, "").trim().toLowerCase();
const kindOf = (value: unknown) => Object.prototype.toString.call(value).slice(8, -1);

function finalType({ contentType, override }: Received): string {
  if (override !== undefined) return MIME_TYPE.test(override) ? override : "application/octet-stream";
  return contentType && MIME_TYPE.test(contentType) ? contentType : "text/xml";
}

function declaredEncoding(bytes: Uint8Array, essence: string): string | undefined {
  const start = String.fromCharCode(...bytes.subarray(0, PRESCAN_BYTES));
  const declaration = XML.test(essence) ? /^<\?xml[^>]*encoding=["']([\w-]+)/ : /<meta[^>]*charset=["']?([\w-]+)/i;
  return start.match(declaration)?.[1];
}

function decoderFor(label: string | undefined): TextDecoder {
  try {
    return new TextDecoder(label);
  } catch {
    // Such as `binary`, which servers give for files that are not text.
    return new TextDecoder();
  }
}

export function textOf(received: Received, responseType: XMLHttpRequestResponseType): string {
  const { bytes, contentType, override } = received;
  const essence = essenceOf(finalType(received));
  const [marked] = Object.entries(BYTE_ORDER_MARKS).find(([, mark]) => mark.every((at, n) => bytes[n] === at)) ?? [];
  const isMarkup = responseType === "document" || (!responseType && XML.test(essence));
  const label = marked ?? charsetOf(override) ?? charsetOf(contentType);
  return decoderFor(label ?? (isMarkup ? declaredEncoding(bytes, essence) : undefined)).decode(bytes);
}

function documentOf(realm: Realm, received: Received, responseType: XMLHttpRequestResponseType): Document | null {
  const essence = essenceOf(finalType(received));
  const isHtml = essence === "text/html" && responseType === "document";
  if (!isHtml && !XML.test(essence)) return null;
  const parsed = new realm.DOMParser().parseFromString(textOf(received, responseType), isHtml ? essence : "text/xml");
  return !isHtml && parsed.querySelector("parsererror") ? null : parsed;
}

function jsonOf(realm: Realm, { bytes }: Received): unknown {
  try {
    return realm.JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    return null;
  }
}

/** `response`, or `responseXML` where `response` is text. */
export function objectOf(realm: Realm, received: Received, responseType: XMLHttpRequestResponseType): unknown {
  switch (responseType) {
    case "arraybuffer":
      return new realm.Uint8Array(received.bytes).buffer;
    case "blob":
      return new realm.Blob([received.bytes], { type: essenceOf(finalType(received)) });
    case "json":
      return jsonOf(realm, received);
    default:
      return documentOf(realm, received, responseType);
  }
}

/** The body as `fetch` takes it, which knows no documents and would not turn a stream into text. */
export function outgoingBody(realm: Realm, body: unknown): BodyInit | null {
  if (body === undefined || body === null) return null;
  if (ArrayBuffer.isView(body) || /^(Blob|File|FormData|URLSearchParams|ArrayBuffer)$/.test(kindOf(body))) {
    return body as BodyInit;
  }
  if (!kindOf(body).endsWith("Document")) return `${body}`;
  const { contentType, childNodes } = body as Document;
  const isHtml = contentType === "text/html";
  const serialize = (node: Node) =>
    (isHtml && (node as Element).outerHTML) || new realm.XMLSerializer().serializeToString(node);
  const type = `${isHtml ? contentType : "application/xml"};charset=UTF-8`;
  return new realm.Blob([...childNodes].map(serialize), { type });
}

/** For a form, without the boundaries between its fields. */
export function sizeOf(body: BodyInit): number {
  const parts = kindOf(body) === "FormData" ? [...(body as FormData)].flat() : [body as BlobPart];
  return new Blob(parts).size;
}
