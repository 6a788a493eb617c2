// Shows the view that the page holds.
import "./shared/base.css";
import { render } from "preact";
import type { Pages } from "./model.generated";
import { TracePage } from "./trace/page";

const view: Pages["view"] = JSON.parse(document.getElementById("view")?.textContent as string);

render(<TracePage view={view} />, document.getElementById("viewer") as Element);
