// Has Mermaid parse and draw each flowchart on standard input, and prints the words that it shows.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

const require = createRequire(join(resolve(process.env.MERMAID_DIR), "index.js"));
const { window } = new (require("jsdom").JSDOM)("<body></body>");
Object.assign(globalThis, { window, document: window.document, CSSStyleSheet: window.CSSStyleSheet });
// There is no browser to measure text. Sizes decide where words go, but not what they are.
const size = () => ({ x: 0, y: 0, width: 40, height: 20 });
window.SVGElement.prototype.getBBox = window.Element.prototype.getBoundingClientRect = size;
const { default: mermaid } = await import(pathToFileURL(require.resolve("mermaid")));

const results = [];
for (const source of JSON.parse(readFileSync(0, "utf8"))) {
  try {
    await mermaid.parse(source);
    const page = document.createElement("div");
    page.innerHTML = (await mermaid.render(`chart${results.length}`, source)).svg;
    page.querySelectorAll("br").forEach((lineBreak) => lineBreak.replaceWith("\n"));
    const words = (selector) => [...page.querySelectorAll(selector)].map((e) => e.textContent);
    results.push({
      boxes: words(".node .nodeLabel"),
      opaque: words(".node.opaque .nodeLabel"),
      frames: words(".cluster-label .nodeLabel"),
      edges: words("span.edgeLabel"),
    });
  } catch (error) {
    results.push({ error: String(error) });
  }
}
console.log(JSON.stringify(results));
