// Events on a canvas. The work is a search for each column of pixels, however many events there are.
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Stretch } from "../model.generated";
import { useSize } from "../shared/hooks";
import { firstFrom } from "./events";
import { shareOf, valueAt } from "./scale";

const COLUMN_PX = 2;
const LABEL_GAP_PX = 6;

interface LaneProps {
  times: Float64Array;
  view: Stretch;
  label?: (at: number) => string;
}

function draw(canvas: HTMLCanvasElement, width: number, height: number, { times, view, label }: LaneProps) {
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d") as CanvasRenderingContext2D;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.fillStyle = getComputedStyle(canvas).color;
  pen.font = "11.5px system-ui, sans-serif";
  pen.textBaseline = "middle";
  const columns: { x: number; first: number; count: number }[] = [];
  for (let first = firstFrom(times, view.start); (times[first] as number) <= view.end; ) {
    const x = Math.floor((shareOf(view, times[first] as number) * width) / COLUMN_PX) * COLUMN_PX;
    const next = firstFrom(times, valueAt(view, (x + COLUMN_PX) / width), first + 1);
    columns.push({ x, first, count: next - first });
    first = next;
  }
  const most = Math.max(...columns.map(({ count }) => count));
  columns.forEach(({ x, first, count }, number) => {
    const tall = height * (0.35 + (0.4 * count) / most);
    pen.globalAlpha = most > 8 ? 0.6 : 1;
    pen.fillRect(x, (height - tall) / 2, COLUMN_PX, tall);
    const room = (columns[number + 1]?.x ?? width) - x - 2 * LABEL_GAP_PX;
    if (!label || room < 12) return;
    const words = label(first) + (count > 1 ? ` +${(count - 1).toLocaleString("en")}` : "");
    pen.globalAlpha = 1;
    if (pen.measureText(words).width <= room) pen.fillText(words, x + LABEL_GAP_PX + COLUMN_PX, height / 2);
  });
}

export function LaneCanvas(props: LaneProps) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const { width, height } = useSize(canvas);
  const [isDark, setDark] = useState<boolean>();
  useEffect(() => {
    const scheme = matchMedia("(prefers-color-scheme: dark)");
    scheme.onchange = () => setDark(scheme.matches);
    return () => {
      scheme.onchange = null;
    };
  }, []);
  useLayoutEffect(() => {
    if (width) draw(canvas.current as HTMLCanvasElement, width, height, props);
  }, [props.times, props.view, width, height, isDark]);
  return <canvas ref={canvas} />;
}
