// Shows the view that the page holds.
import "./shared/base.css";
import { render } from "preact";
import type { Pages } from "./model.generated";
import { IndexPage } from "./run/index";
import { RunPage } from "./run/page";
import { TracePage } from "./trace/page";

function Viewer({ view }: Pages) {
  switch (view.kind) {
    case "run":
      return <RunPage view={view} />;
    case "index":
      return <IndexPage view={view} />;
    case "trace":
      return <TracePage view={view} />;
  }
}

const view = JSON.parse(document.getElementById("view")?.textContent as string);
render(<Viewer view={view} />, document.getElementById("viewer") as Element);
