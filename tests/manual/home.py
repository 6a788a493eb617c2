"""The home folder of someone who follows the manual: a clone, an app on a branch with two bugs, and a coding agent."""

import json
import shutil

from node import add_node
from repository import Repository
from support import EXAMPLES, act

MAIN = """<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">
<button id="inspect" style="position: fixed; top: 20px; right: 20px">Inspect</button>
<aside hidden style="position: fixed; top: 80px; right: 20px; transform-origin: 0 0">Layer</aside>
<button id="help">Help</button>
<div role="dialog" aria-label="Help" hidden><button>Close</button></div>
<input type="search" aria-label="Search"><p></p>
<script>
const $ = (selector) => document.querySelector(selector), panel = $("aside"), dialog = $("[role=dialog]");
let changed = () => {}, origin;
const store = { panel: "closed", subscribe: (listener) => { changed = listener; } };
store.set = (state) => { Object.assign(store, state); panel.hidden = store.panel === "closed"; changed(); };

$("#inspect").onclick = () => {
  if (!panel.hidden) return;
  origin = $("#inspect").getBoundingClientRect();
  store.set({ panel: "open" });
  const { x, y, width, height } = panel.getBoundingClientRect();
  const folded = `translate(${origin.x - x}px, ${origin.y - y}px) scale(${origin.width / width}, ${origin.height / height})`;
  panel.animate({ transform: [folded, "none"] }, 100);
};
onkeydown = ({ key }) => {
  if (key !== "Escape") return;
  store.set({ panel: "closed" });
  if (!dialog.hidden) dialog.firstChild.click();
};

$("#help").onclick = () => { dialog.hidden = false; dialog.firstChild.focus(); };
dialog.firstChild.onclick = () => {
  dialog.hidden = true;
  $("#help").focus();
};

$("input").oninput = async ({ target }) => {
  $("p").textContent = await fetch(`/api/search?q=${target.value}`).then((answer) => answer.json()).catch(() => "");
};
</script>
"""
BRANCH = MAIN.replace("origin = $", "origin ??= $").replace('  $("#help").focus();\n', "")

INSPECT = {"role": "button", "name": "Inspect"}
REOPEN = {
    "actions": [
        act(0, "activate", INSPECT),
        act(400, "press", key="Escape"),
        act(800, "resize", width=1020, height=640),
        act(1200, "activate", INSPECT),
    ],
    "requirements": [{"kind": "geometry-origin", "target": {"css": "aside"}, "anchor": INSPECT, "tolerancePx": 4}],
}
BUILD = "mkdir -p dist && cp index.html dist"
APP = {
    ".gitignore": "dist*\n",
    "index.html": MAIN,
    # `init` takes it for a Vite app, and it builds with no package from the registry.
    "vite.config.js": "export default {};\n",
    "package.json": json.dumps({"name": "app", "scripts": {"build": BUILD}}),
    "package-lock.json": json.dumps({"name": "app", "lockfileVersion": 3, "packages": {"": {"name": "app"}}}),
    "server.js": 'require("http").createServer((_, answer) => answer.end("[]")).listen(process.env.PORT, "127.0.0.1");',
    "login.json": json.dumps({"cookies": [{"name": "id", "value": "a-long-token", "domain": "localhost"}]}),
    "session.json": json.dumps(REOPEN),
    "scenarios/panel/reopen.json": json.dumps(REOPEN),
    "scenarios/buy.json": json.dumps({"actions": [act(0, "type", {"role": "searchbox"}, text="t")]}),
    "traces/smoke.trace.sh": """echo smoke.start >> "$TWINTRACE_EVENTS"
grep -q '"#help").focus' index.html && status=pass || status=fail
echo smoke.end >> "$TWINTRACE_EVENTS"
printf '{"component_id": "%s", "scenario_id": "smoke", "status": "%s"}' "$HOMEBOY_COMPONENT_ID" $status > "$HOMEBOY_TRACE_RESULTS_FILE"
""",
    "package/boot.trace.mjs": """import { appendFileSync } from "node:fs";
appendFileSync(process.env.TWINTRACE_EVENTS, "app.boot\\ndb.open\\n");
""",
    "package/no-cache.patch": "--- a/vite.config.js\n+++ b/vite.config.js\n@@ -1 +1 @@\n-export default {};\n+export default { cache: false };\n",
}
MANIFEST = json.dumps({"schema": "twintrace.project/1", "build": BUILD, "dir": "dist"})
AGENT = "#!/bin/sh\ngit show main:index.html > index.html\n"


def furnish(home, *, initialised):
    """An app that is not `initialised` has no manifest yet."""
    for name in ("bin", "twintrace", "your-app"):
        (home / name).mkdir()
    add_node(home / "bin")
    (home / "bin/my-agent").write_text(AGENT)
    (home / "bin/my-agent").chmod(0o755)

    shutil.copytree(EXAMPLES / "redis", home / "twintrace/examples/redis")
    Repository(home / "twintrace").commit({})

    app = Repository(home / "your-app")
    app.commit(APP | ({"twintrace.json": MANIFEST, ".gitignore": "dist*\n.trace\n"} if initialised else {}))
    app.git("switch", "--create", "change")
    app.commit({"index.html": BRANCH})
    app.write({"dist/index.html": MAIN, "dist-main/index.html": MAIN, "dist-branch/index.html": BRANCH})
