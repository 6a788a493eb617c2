import type { TraceView } from "../model.generated";
import { Page } from "../shared/parts";

export function TracePage({ view }: { view: TraceView }) {
  return <Page headline={view.headline}>{null}</Page>;
}
