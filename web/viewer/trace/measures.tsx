// Each measure's samples, and for two sides their ratio against the margin.
import type { Distribution, Measurement, Ratio, Stretch } from "../model.generated";
import { Status } from "../shared/parts";
import { Axis } from "./axis";
import { boxOf, extent, padded, percent, shareOf } from "./scale";

const GOLDEN = 0.618034;

const figure = (value: number) =>
  value.toLocaleString("en", Math.abs(value) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 });

function Strip({ distribution, range, unit }: { distribution: Distribution; range: Stretch; unit: string }) {
  const { name, samples, median } = distribution;
  const x = (value: number) => percent(shareOf(range, value));
  const words = median === null ? "not measured" : figure(median) + unit;
  return (
    <div class="strip" data-side={name}>
      <span>
        {name} <b>{words}</b>
      </span>
      <svg role="img" aria-label={`${name}: ${samples.length} samples, median ${words}`}>
        {samples.map((sample, number) => (
          // Heights are spread evenly, so that equal samples do not hide each other.
          <circle key={number} cx={x(sample)} cy={percent(0.18 + 0.64 * ((0.5 + number * GOLDEN) % 1))} r="3.5">
            <title>{`Sample ${number + 1}: ${figure(sample)}${unit}`}</title>
          </circle>
        ))}
        {median !== null && samples.length !== 1 && <line x1={x(median)} x2={x(median)} y1="4%" y2="96%" />}
      </svg>
    </div>
  );
}

function RatioPlot({ ratio: { median, interval, margin } }: { ratio: Ratio }) {
  const ends = [interval, margin].flatMap((each) => (each ? [each.start, each.end] : []));
  const range = padded(extent([1, median, ...ends]), 0.12, 0.1);
  const left = (value: number) => ({ left: percent(shareOf(range, value)) });
  return (
    <div class="ratio">
      <div class="strip">
        <span>
          Ratio <b>{figure(median)}×</b>
        </span>
        <div class="gauge">
          {margin && <div class="margin" style={boxOf(range, margin) ?? {}} />}
          <div class="unity" style={left(1)} />
          {interval && <div class="interval" style={boxOf(range, interval) ?? {}} />}
          <div class="estimate" style={left(median)} />
        </div>
      </div>
      <Axis range={range} unit="×" />
      <p class="legend quiet">
        {interval && (
          <span>
            <i class="interval" /> 95% interval, {figure(interval.start)} to {figure(interval.end)}
          </span>
        )}
        {margin && (
          <span>
            <i class="margin" /> within the margin, {figure(margin.start)} to {figure(margin.end)}
          </span>
        )}
      </p>
    </div>
  );
}

function MeasureCard({ measure }: { measure: Measurement }) {
  const { id, status, tone, note, distributions, ratio } = measure;
  const unit = measure.unit && ` ${measure.unit}`;
  const values = distributions.flatMap(({ samples, median }) => (median === null ? samples : [...samples, median]));
  const range = padded(extent(values.length ? values : [0]), 0.06, Math.abs(values[0] ?? 0) * 0.1 || 1);
  return (
    <article class="card measure" style={{ "--tone": `var(--${tone})` }}>
      <div class="heading">
        <h2>{id}</h2>
        {status && <Status tone={tone}>{status}</Status>}
      </div>
      <div class="plots">
        <div>
          {distributions.map((each) => (
            <Strip key={each.name} distribution={each} range={range} unit={unit} />
          ))}
          {values.length > 0 && <Axis range={range} unit={unit} />}
        </div>
        {ratio && <RatioPlot ratio={ratio} />}
      </div>
      {note && <p class="quiet">{note}</p>}
    </article>
  );
}

export function Measures({ measures }: { measures: Measurement[] }) {
  if (!measures.length) return null;
  return (
    <section class="measures" aria-label="Measures">
      <p class="quiet">
        Each dot is one run, and the line is their median.
        {measures.some(({ ratio }) => ratio) &&
          " The ratio is the candidate over the baseline, pair by pair where runs were paired."}
      </p>
      {measures.map((measure, number) => (
        <MeasureCard key={number} measure={measure} />
      ))}
    </section>
  );
}
