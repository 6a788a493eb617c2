// Bundles the page agent, the viewer and the demo into the package, or with `corpus`, every build in examples/.
//
//     node scripts/bundle.mjs package OUT
//     node scripts/bundle.mjs corpus
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

const common = { bundle: true, minify: true, metafile: true, format: "iife", target: "es2022", logLevel: "warning" };
// A page may use any of these names for something of its own, as zone.js does with Promise.
const keptGlobals = [
  ...["Animation", "CSS", "DOMRect", "Element", "Event", "KeyframeEffect", "Map", "Node", "Promise", "Set", "Text"],
  ...["getComputedStyle", "history", "navigation", "performance", "queueMicrotask", "structuredClone"],
];
const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

async function buildPage(family, name, folder) {
  const result = await build({
    ...common,
    entryPoints: [`examples/${family}/app.tsx`],
    outdir: folder,
    jsx: "automatic",
    define: { BUILD: JSON.stringify(name), "process.env.NODE_ENV": '"production"' },
  });
  const head = `<meta charset="utf-8"><title>${family}</title><link rel="icon" href="data:,">`;
  const body = '<link rel="stylesheet" href="app.css"><div id="root"></div><script src="app.js"></script>';
  writeFileSync(join(folder, "index.html"), `<!doctype html>\n<html lang="en">${head}${body}</html>\n`);
  return result;
}

/** The licence of every package that ended up in a bundle. */
function notices(results) {
  const inputs = results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const folders = new Set(inputs.flatMap((path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
  const sections = [...folders].sort().map((folder) => {
    const { name, version } = readJson(join(folder, "package.json"));
    const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
    return `## ${name} ${version}\n\n${readFileSync(join(folder, licence), "utf8")}`;
  });
  // ivya is derived from Playwright, whose terms stand in its type declarations and not in its licence file.
  const [playwright] = readFileSync("node_modules/ivya/dist/publicUtils.d.ts", "utf8").match(
    /Copyright[\s\S]*?(?=\*\/)/,
  );
  sections.push(`## Playwright, through ivya\n\n${playwright.replace(/^ \* ?/gm, "")}`);
  const apache = readFileSync("scripts/licences/Apache-2.0.txt", "utf8");
  return `# Third-party code in this package\n\n${sections.join("\n")}\n${apache}`;
}

async function buildPackage(out) {
  const results = await Promise.all([
    build({
      ...common,
      entryPoints: ["web/agent/main.ts"],
      outfile: join(out, "agent.js"),
      // The same text serves every replay, so the browser compiles it once. Each replay's settings then call it.
      banner: { js: `window.__traceAgent = () => { const { ${keptGlobals} } = window;` },
      footer: { js: "};" },
    }),
    build({ ...common, entryPoints: ["web/agent/tab.ts"], outfile: join(out, "tab.js") }),
    build({ ...common, entryPoints: ["web/viewer/main.tsx"], outfile: join(out, "viewer.js") }),
    buildPage("inspector", "correct", join(out, "demo/baseline")),
    buildPage("inspector", "stale-origin", join(out, "demo/candidate")),
  ]);
  writeFileSync(join(out, "demo/session.json"), readFileSync("examples/inspector/scenarios/editing-session.json"));
  writeFileSync(join(out, "THIRD_PARTY_NOTICES.md"), notices(results));
}

async function buildCorpus() {
  const { variants } = readJson("examples/labels.json");
  await Promise.all(
    variants.map((each) => buildPage(each.fixture, each.build, `examples/.build/${each.fixture}/${each.build}`)),
  );
}

await (process.argv[2] === "corpus" ? buildCorpus() : buildPackage(process.argv[3]));
