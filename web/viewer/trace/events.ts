// A timeline in typed columns. Every question is a binary search, so its length hardly matters.
import type { EventColumns, EventKey } from "../model.generated";

async function inflate(packed: string): Promise<Response> {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

/** The first place, from `low` on, whose time is at least `time`. */
export function firstFrom(times: Float64Array, time: number, low = 0): number {
  let high = times.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((times[middle] as number) < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

export interface Lane {
  name: string;
  times: Float64Array;
  /** Where each of its events is in the whole timeline. */
  places: Uint32Array;
}

export class Events {
  readonly lanes: Lane[];
  private readonly chunks = new Map<number, string[]>();

  static async unpack(columns: EventColumns): Promise<Events> {
    const buffer = async (packed: string) => (await inflate(packed)).arrayBuffer();
    const [times, keys] = await Promise.all([buffer(columns.times), buffer(columns.keyNumbers)]);
    return new Events(columns, new Float64Array(times), new Uint32Array(keys));
  }

  private constructor(
    private readonly columns: EventColumns,
    readonly times: Float64Array,
    private readonly keyNumbers: Uint32Array,
  ) {
    const sizes = new Uint32Array(columns.lanes.length);
    const advance = (lane: number) => (sizes[lane] as number)++;
    for (let place = 0; place < times.length; place++) advance(this.key(place).lane);
    this.lanes = columns.lanes.map((name, lane) => {
      const size = sizes[lane] as number;
      return { name, times: new Float64Array(size), places: new Uint32Array(size) };
    });
    sizes.fill(0);
    for (let place = 0; place < times.length; place++) {
      const number = this.key(place).lane;
      const lane = this.lanes[number] as Lane;
      const at = advance(number);
      lane.times[at] = this.time(place);
      lane.places[at] = place;
    }
  }

  get count(): number {
    return this.times.length;
  }

  time(place: number): number {
    return this.times[Math.max(0, Math.min(place, this.count - 1))] ?? 0;
  }

  key(place: number): EventKey {
    return this.columns.keys[this.keyNumbers[place] as number] as EventKey;
  }

  name(place: number): string {
    const { source, event } = this.key(place);
    return `${source}.${event}`;
  }

  nearest(time: number): number {
    const after = firstFrom(this.times, time);
    const isBefore = after === this.count || time - this.time(after - 1) < this.time(after) - time;
    return Math.max(0, isBefore ? after - 1 : after);
  }

  /** As JSON text, which keeps integers that JavaScript would round. Undefined until `load` has reached it. */
  data(place: number): string | undefined {
    const size = this.columns.chunkSize;
    return this.chunks.get(Math.floor(place / size))?.[place % size];
  }

  async load(places: number[]): Promise<void> {
    const wanted = new Set(places.map((place) => Math.floor(place / this.columns.chunkSize)));
    for (const chunk of wanted) {
      if (this.chunks.has(chunk)) continue;
      this.chunks.set(chunk, (await (await inflate(this.columns.data[chunk] as string)).text()).split("\n"));
    }
  }
}
