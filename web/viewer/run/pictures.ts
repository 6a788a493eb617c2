// Loads pictures. From `file://` a canvas may draw them but not read them back, so nothing here looks at pixels.

const MAX_KEPT = 120;
const MINIATURE = { resizeWidth: 400, resizeHeight: 200, resizeQuality: "medium" } as const;

const loaded = new Map<string, Promise<HTMLImageElement | undefined>>();
const ready = new Map<string, HTMLImageElement>();
const miniatures = new Map<string, Promise<ImageBitmap | undefined>>();

/** Undefined if the file has gone. */
async function decode(address: string): Promise<HTMLImageElement | undefined> {
  const image = new Image();
  image.src = address;
  return image.decode().then(
    () => image,
    () => undefined,
  );
}

function remember<Value>(cache: Map<string, Value>, address: string, most: number, make: () => Value): Value {
  const value = cache.get(address) ?? make();
  cache.delete(address);
  cache.set(address, value);
  if (cache.size > most) cache.delete(cache.keys().next().value as string);
  return value;
}

export function load(address: string): Promise<HTMLImageElement | undefined> {
  return remember(loaded, address, MAX_KEPT, async () => {
    const image = await decode(address);
    return image && remember(ready, address, MAX_KEPT, () => image);
  });
}

export const ifLoaded = (address: string) => ready.get(address);

/** A scan cuts through hundreds of pictures at each move, which would not fit in memory at their full size. */
export function miniature(address: string): Promise<ImageBitmap | undefined> {
  return remember(miniatures, address, 7 * MAX_KEPT, async () => {
    const image = ifLoaded(address) ?? (await decode(address));
    return image && createImageBitmap(image, MINIATURE);
  });
}
