// Replays the reducer's attempts: a row for each, with the actions that it kept.
import { useEffect, useState } from "preact/hooks";
import type { ReductionShown, Tried } from "../model.generated";
import { clamp, dragging, sliding } from "../shared/hooks";
import { CopyButton, counted, ms, Section, Status } from "../shared/parts";

const ATTEMPT_MS = 450;
const MAX_LISTED = 30;
const OUTCOMES = {
  fails: ["bad", "still fails"],
  passes: ["good", "passes"],
  invalid: ["quiet", "cannot be played"],
  "other-failure": ["unsure", "fails in another way"],
  unstable: ["unsure", "fails only sometimes"],
} as const;

/** Neighbours are joined, so that a long scenario is still a short path. */
function outline(kept: number[], row: number, gap: number): string {
  const starts = kept.filter((position, place) => gap || kept[place - 1] !== position - 1);
  const ends = kept.filter((position, place) => gap || kept[place + 1] !== position + 1);
  return starts
    .map((start, place) => `M${start} ${row + 0.1}H${(ends[place] as number) + 1 - gap}v.8H${start}z`)
    .join("");
}

function Kept({ tried: { kept, times }, labels }: { tried: Tried; labels: string[] }) {
  return (
    <ol class="kept">
      {kept.slice(0, MAX_LISTED).map((position, place) => (
        <li key={position} value={position + 1}>
          {labels[position]} <span class="quiet">{ms(times[place] as number)}</span>
        </li>
      ))}
      {kept.length > MAX_LISTED && <li class="quiet more">and {kept.length - MAX_LISTED} more</li>}
    </ol>
  );
}

export function Reduction({
  reduction: { sentence, labels, attempts, result, scenario },
}: {
  reduction: ReductionShown;
}) {
  const rows = result ? [...attempts, result] : attempts;
  const last = rows.length - 1;
  const [{ row, playing }, setState] = useState({ row: last, playing: false });
  const choose = (to: number) => setState({ row: clamp(to, 0, last), playing: false });
  useEffect(() => {
    const timer = playing
      ? setTimeout(() => setState({ row: row + 1, playing: row + 1 < last }), ATTEMPT_MS)
      : undefined;
    return () => clearTimeout(timer);
  }, [row, playing, last]);
  const tried = rows[row];
  const title = tried === result ? "The result" : `Attempt ${row + 1} of ${attempts.length}`;
  return (
    <Section title="Reduction" wide>
      <div class="controls">
        <p class="grow">{sentence}</p>
        {last > 0 && (
          <button type="button" onClick={() => setState({ row: playing || row < last ? row : 0, playing: !playing })}>
            {playing ? "Pause the attempts" : "Replay the attempts"}
          </button>
        )}
        {scenario && <CopyButton text={() => scenario}>Copy as a scenario</CopyButton>}
      </div>
      <div class="reduction">
        {last > 0 && (
          <div>
            <div
              class="attempts"
              role="slider"
              tabIndex={0}
              aria-label="Attempt"
              aria-orientation="vertical"
              aria-valuemin={1}
              aria-valuemax={rows.length}
              aria-valuenow={row + 1}
              aria-valuetext={title}
              style={{ height: `${Math.min(rows.length * 14, 420)}px` }}
              onKeyDown={sliding((steps) => choose(row + steps), "ArrowDown")}
              {...dragging((_, down) => choose(Math.floor(down * rows.length)))}
            >
              <svg viewBox={`0 0 ${labels.length} ${rows.length}`} preserveAspectRatio="none" aria-hidden="true">
                <rect y={row} width={labels.length} height={1} />
                {rows.map(({ kept, outcome }, place) => (
                  <path
                    key={place}
                    class={OUTCOMES[outcome][0]}
                    opacity={place > row ? 0.12 : 1}
                    d={outline(kept, place, labels.length > 80 ? 0 : 0.08)}
                  />
                ))}
              </svg>
            </div>
            <p class="legend">
              <span class="quiet">A row for each attempt, a column for each action.</span>
              {[...new Set(rows.map(({ outcome }) => outcome))].map((outcome) => (
                <Status key={outcome} tone={OUTCOMES[outcome][0]}>
                  {OUTCOMES[outcome][1]}
                </Status>
              ))}
            </p>
          </div>
        )}
        {tried && (
          <div class="tried">
            <p>
              <strong>{title}</strong>: {counted(tried.kept.length, "action")}{" "}
              <Status tone={OUTCOMES[tried.outcome][0]}>{OUTCOMES[tried.outcome][1]}</Status>
            </p>
            <Kept tried={tried} labels={labels} />
          </div>
        )}
      </div>
    </Section>
  );
}
