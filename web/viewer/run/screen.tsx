// A window onto the page at one moment: its picture, or the difference of two, and whatever is drawn over that.
import type { ComponentChildren, RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Box, Glimpse } from "../model.generated";
import { useSize } from "../shared/hooks";
import { placed, windowOf } from "./lens";
import { ifLoaded, load } from "./pictures";

/** Each one doubles a difference, so that a shade that is off by a little shows as well as one that is off by a lot. */
const DOUBLINGS = 3;
const scratch = document.createElement("canvas");

export interface Layer {
  address: string | undefined;
  glimpse: Glimpse;
}

function draw(context: CanvasRenderingContext2D, { address, glimpse }: Layer): void {
  const image = address && ifLoaded(address);
  if (image) context.drawImage(image, 0, 0, glimpse.width, glimpse.height);
}

/** At the pictures' own size: scaled first, two equal ones would differ by how each was filtered. */
function difference(layers: Layer[]): HTMLCanvasElement {
  const { w, h } = windowOf(layers.map(({ glimpse }) => glimpse));
  Object.assign(scratch, { width: w, height: h });
  const context = scratch.getContext("2d") as CanvasRenderingContext2D;
  context.fillRect(0, 0, w, h);
  context.globalCompositeOperation = "difference";
  for (const layer of layers) draw(context, layer);
  context.globalCompositeOperation = "lighter";
  for (let doubling = 0; doubling < DOUBLINGS; doubling++) context.drawImage(scratch, 0, 0);
  return scratch;
}

function paint(canvas: HTMLCanvasElement, layers: Layer[], lens: Box): void {
  const context = canvas.getContext("2d") as CanvasRenderingContext2D;
  const scale = canvas.width / lens.w;
  context.reset();
  context.setTransform(scale, 0, 0, scale, -lens.x * scale, -lens.y * scale);
  context.imageSmoothingQuality = "medium";
  if (layers.length > 1) context.drawImage(difference(layers), 0, 0);
  else draw(context, layers[0] as Layer);
}

/** Keeps showing the last thing whose pictures have arrived, so that a drawing is never over the wrong picture. */
export function useArrived<Value>(value: Value, addresses: (string | undefined)[]): Value {
  const [, setArrivals] = useState(0);
  const state = useRef({ shown: value, loading: false, gone: new Set<string>() }).current;
  const missing = addresses.filter(
    (address): address is string => !!address && !ifLoaded(address) && !state.gone.has(address),
  );
  if (!missing.length) state.shown = value;
  // One load at a time: a quick scrub passes hundreds of pictures that nobody would see.
  else if (!state.loading) {
    state.loading = true;
    Promise.all(missing.map(async (address) => (await load(address)) ?? state.gone.add(address))).then(() => {
      Object.assign(state, { shown: value, loading: false });
      setArrivals((count) => count + 1);
    });
  }
  return state.shown;
}

interface ScreenProps {
  layers: Layer[];
  lens: Box;
  description: string;
  frame?: RefObject<HTMLDivElement | null>;
  children: ComponentChildren;
}

export function Screen({ layers, lens, description, frame, children }: ScreenProps) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const size = useSize(canvas);
  const [width, height] = [Math.round(size.width * devicePixelRatio), Math.round(size.height * devicePixelRatio)];
  const arrived = layers.every(({ address }) => !address || ifLoaded(address));
  useLayoutEffect(() => {
    if (width && height) paint(canvas.current as HTMLCanvasElement, layers, lens);
  });
  const { glimpse } = layers[0] as Layer;
  return (
    <div class="screen" ref={frame} style={{ aspectRatio: `${lens.w / lens.h}` }} data-painted={arrived && width > 0}>
      <div class="window" style={placed({ x: 0, y: 0, w: glimpse.width, h: glimpse.height }, lens)} />
      <canvas ref={canvas} width={width} height={height} role="img" aria-label={description} />
      {children}
    </div>
  );
}
