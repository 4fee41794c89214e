// Prints a drawing's scene. With --restore, prints what Excalidraw itself makes of it, and renders that in Chromium.
// Arguments: FILE [--restore]
import { readFileSync } from "node:fs";
import lz from "lz-string";

const [, kind, data] = readFileSync(process.argv[2], "utf8").match(/# Drawing\s+```(\S+)([^]*?)\n```/);
const scene = JSON.parse(kind === "json" ? data : lz.decompressFromBase64(data.replace(/\s/g, "")));

if (process.argv[3] === "--restore") {
  const [{ build }, { withPage }] = [await import("esbuild"), await import("./browser.mjs")];
  const contents = 'export { restore, exportToSvg } from "@excalidraw/excalidraw";';
  const options = { bundle: true, write: false, globalName: "excalidraw", external: ["@excalidraw/mermaid-to-excalidraw"], logLevel: "error" };
  const { outputFiles } = await build({ stdin: { contents, resolveDir: import.meta.dirname }, ...options });
  await withPage(async (page, screenshot) => {
    await page.route("http://localhost/", (route) => route.fulfill({ contentType: "text/html", body: "<body></body>" }));
    await page.goto("http://localhost/");
    await page.addScriptTag({ content: outputFiles[0].text });
    scene.elements = await page.evaluate(async (given) => {
      const restored = globalThis.excalidraw.restore(given, null, null, { repairBindings: true });
      const picture = await globalThis.excalidraw.exportToSvg({ ...restored, skipInliningFonts: true });
      picture.style = "width: 100%; height: 95vh";
      document.body.append(picture);
      return restored.elements;
    }, scene);
    await screenshot("drawing");
  });
}
console.log(JSON.stringify(scene));
