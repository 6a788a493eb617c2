import { useRef } from "preact/hooks";
import type { Stretch } from "../model.generated";
import { useSize } from "../shared/hooks";
import { CHARACTER_PX, percent, ticks } from "./scale";

export function Axis({ range, unit }: { range: Stretch; unit: string }) {
  const element = useRef<HTMLDivElement>(null);
  const { width } = useSize(element);
  return (
    <div class="axis" ref={element} aria-hidden="true">
      {ticks(range, width, unit).map(({ share, label }) => (
        <span key={label} style={{ left: percent(share) }}>
          {(1 - share) * width > (label.length + 1) * CHARACTER_PX && label}
        </span>
      ))}
    </div>
  );
}
