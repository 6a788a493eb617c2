// A slit scan: time runs down, and each line is the same horizontal cut through the frame of its moment.
import { useEffect, useRef } from "preact/hooks";
import type { CaseShown, Reel, Shot } from "../model.generated";
import { useSize } from "../shared/hooks";
import { lengthOf, momentAt, positionOf, shotAt, targetsAt } from "./moments";
import { miniature } from "./pictures";

const MOST_LINES = 400;
const LOADING_AT_ONCE = 4;

interface ScanProps {
  shown: CaseShown;
  reel: Reel;
  /** Empty where only rectangles are shown. */
  pictures: string[];
  cut: number;
  /** The stretch of the cut that is shown. */
  from: number;
  across: number;
  /** With more frames than lines, these are still not passed over. */
  vital: number | undefined;
  description: string;
}

interface Band {
  moment: number;
  shot: Shot;
  top: number;
  height: number;
}

function bandsOf(shown: CaseShown, reel: Reel, lines: number, vital: number | undefined): Band[] {
  const bands: Band[] = [];
  const perLine = lengthOf(shown) / lines;
  const vitalLine = vital === undefined ? -1 : Math.floor(positionOf(shown, vital) / perLine);
  for (let line = 0; line < lines; line++) {
    const moment = line === vitalLine ? (vital as number) : momentAt(shown, (line + 1) * perLine - 0.001);
    const last = bands.at(-1);
    if (moment > (reel.stoppedAt ?? moment)) break;
    if (last?.moment === moment) last.height++;
    else bands.push({ moment, shot: shotAt(reel, moment), top: line, height: 1 });
  }
  return bands;
}

export function Scan({ shown, reel, pictures, cut, from, across, vital, description }: ScanProps) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const size = useSize(canvas);
  const [width, lines] = [Math.round(size.width * devicePixelRatio), Math.min(MOST_LINES, Math.round(size.height))];
  useEffect(() => {
    const element = canvas.current as HTMLCanvasElement;
    const context = element.getContext("2d") as CanvasRenderingContext2D;
    const [bands, scale] = [bandsOf(shown, reel, lines, vital), width / across];
    const last = bands.at(-1);
    let isCurrent = true;
    context.clearRect(0, last ? last.top + last.height : 0, width, lines);

    async function draw({ moment, shot: { picture, glimpse }, top, height }: Band) {
      const address = pictures[picture ?? -1];
      const image = address && (await miniature(address));
      if (!isCurrent) return;
      context.clearRect(0, top, width, height);
      if (cut >= glimpse.height) return;
      if (image) {
        const row = Math.floor((cut / glimpse.height) * image.height);
        context.drawImage(image, 0, row, image.width, 1, -from * scale, top, glimpse.width * scale, height);
        return;
      }
      context.fillStyle = "#6b7fa866";
      for (const { box } of [...glimpse.shapes, ...targetsAt(reel, moment)]) {
        if (box.y <= cut && cut < box.y + box.h) context.fillRect((box.x - from) * scale, top, box.w * scale, height);
      }
    }
    async function work() {
      for (let band = bands.shift(); band && isCurrent; band = bands.shift()) await draw(band);
    }
    element.dataset.cut = "";
    Promise.all(Array.from({ length: LOADING_AT_ONCE }, work)).then(() => {
      if (isCurrent && lines) element.dataset.cut = String(cut);
    });
    return () => {
      isCurrent = false;
    };
  }, [shown, reel, pictures, cut, from, across, vital, width, lines]);
  return <canvas ref={canvas} width={width} height={lines} role="img" aria-label={description} />;
}
