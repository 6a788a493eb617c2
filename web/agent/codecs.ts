// Encoding and decoding of images, fonts and sound, which take no time on the clock.

import { holdPromise } from "./jobs";
import { listen, type Realm, wrap, wrapProperty } from "./natives";
import { beginJob, beginLateJob } from "./pendingWork";
import { isDocument, roots } from "./roots";

const LOCAL_ADDRESS = /^(blob|data):/;

const loadingImages = new WeakSet<HTMLImageElement>();
let makesLocalAddresses = false;

/** The engine sees no request for an image that the page made itself, such as the preview of an upload. */
function awaitLocalImage(image: HTMLImageElement): void {
  if (image.complete || image.loading === "lazy" || loadingImages.has(image) || !LOCAL_ADDRESS.test(image.src)) return;
  loadingImages.add(image);
  const end = beginLateJob("image");
  for (const type of ["load", "error"]) {
    listen(image, type, () => {
      loadingImages.delete(image);
      end();
    });
  }
}

/** Markup and attributes give an image its address unseen. */
export function findLocalImages(): void {
  for (const root of makesLocalAddresses ? roots() : []) {
    for (const image of isDocument(root) ? root.images : root.querySelectorAll("img")) awaitLocalImage(image);
  }
}

function holdImagesAndFonts(realm: Realm): void {
  const images = realm.HTMLImageElement.prototype;
  wrapProperty<HTMLImageElement, string>(images, "src", {
    set: (image, value, set) => {
      set(value);
      awaitLocalImage(image);
    },
  });
  wrap(images, "decode", (call, image) =>
    // A lazy image need never load.
    image.loading === "lazy" && !image.complete ? call() : holdPromise(realm, call(), beginLateJob("image")),
  );
  const makers: [object, string][] = [
    [realm.URL, "createObjectURL"],
    [realm.HTMLCanvasElement.prototype, "toDataURL"],
    [realm.FileReader.prototype, "readAsDataURL"],
  ];
  for (const [owner, name] of makers) {
    wrap(owner, name, (call, _, args) => {
      makesLocalAddresses = true;
      return call(...args);
    });
  }
  for (const fonts of [realm.FontFace.prototype, Object.getPrototypeOf(realm.document.fonts)]) {
    wrap(fonts, "load", (call, _, args) => holdPromise(realm, call(...args), beginLateJob("font")));
  }
}

function runCallback(realm: Realm, callback: (value: unknown) => void, value: unknown): void {
  try {
    callback(value);
  } catch (error) {
    realm.reportError(error);
  }
}

function holdAudioDecoding(realm: Realm): void {
  wrap(realm.BaseAudioContext?.prototype, "decodeAudioData", (call, _, [bytes, onDecoded, onError]) => {
    const decoded = holdPromise(realm, call(bytes), beginJob("media"));
    if (!onDecoded && !onError) return decoded;
    decoded.then(
      (buffer) => onDecoded && runCallback(realm, onDecoded, buffer),
      (error) => onError && runCallback(realm, onError, error),
    );
    return decoded;
  });
}

/** Chromium encodes a blob only while it is idle between frames, and so would take seconds. A data URL is made at once. */
function holdEncoding(realm: Realm): void {
  const { toDataURL } = realm.HTMLCanvasElement.prototype;
  const encode = (canvas: HTMLCanvasElement, format?: string, quality?: number) => {
    const [head = "", base64] = toDataURL.call(canvas, format, quality).split(",");
    if (!base64) return null;
    const text = atob(base64);
    const bytes = new Uint8Array(text.length);
    for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
    return new realm.Blob([bytes], { type: head.slice("data:".length, -";base64".length) });
  };
  wrap(realm.HTMLCanvasElement.prototype, "toBlob", (call, canvas, args) => {
    const [callback, format, quality] = args;
    if (typeof callback !== "function") return call(...args);
    const blob = encode(canvas, format, quality);
    beginJob("image")(() => runCallback(realm, callback, blob));
  });
  wrap(realm.OffscreenCanvas?.prototype, "convertToBlob", (call, offscreen, [options]) => {
    const { width, height } = offscreen;
    if (!width || !height) return call(options);
    const encoding = new Promise((resolve) => {
      const canvas = Object.assign(realm.document.createElement("canvas"), { width, height });
      canvas.getContext("2d")?.drawImage(offscreen, 0, 0);
      resolve(encode(canvas, options?.type, options?.quality));
    });
    return holdPromise(realm, encoding, beginJob("image"));
  });
}

export function holdCodecs(realm: Realm): void {
  holdEncoding(realm);
  holdImagesAndFonts(realm);
  holdAudioDecoding(realm);
}
