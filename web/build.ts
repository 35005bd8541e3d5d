// Builds the console into dist/, or into the folder that is named.
import { build, type Metafile } from "esbuild";
import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { basename, extname, join } from "node:path";

const folder = process.argv[2] ?? "dist";

const { metafile, outputFiles } = await build({
  entryPoints: ["src/main.tsx", "src/styles/console.css"],
  outdir: "dist/assets",
  entryNames: "[name]-[hash]",
  loader: { ".woff2": "file", ".svg": "file" },
  publicPath: "/ui/assets/",
  bundle: true,
  splitting: true,
  minify: true,
  format: "esm",
  target: ["es2022", "chrome123", "firefox124", "safari17.5"],
  legalComments: "none", // licenses.txt has them whole
  metafile: true,
  write: false,
});

/** The address of what a source became. */
function addressOf(source: string): string {
  const output = Object.entries(metafile.outputs).find(
    ([name, { entryPoint, inputs }]) => entryPoint === source || (source in inputs && extname(name) === extname(source)),
  );
  if (!output) throw new Error(`index.html names ${source}, which was not built`);
  return `/ui/assets/${basename(output[0])}`;
}

/** Links to the parts that the first script imports, which a browser would else ask for only once it has that. */
function preloads(): string {
  const main = Object.values(metafile.outputs).find(({ entryPoint }) => entryPoint === "src/main.tsx");
  const parts = main?.imports.filter(({ kind }) => kind === "import-statement") ?? [];
  return parts.map(({ path }) => `  <link rel="modulepreload" href="/ui/assets/${basename(path)}" />\n  `).join("");
}

/** The license of every package that has a part in the bundle. */
async function licenses({ inputs }: Metafile): Promise<string> {
  const packages = new Set(Object.keys(inputs).flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  let text = "";
  for (const path of [...packages].sort()) {
    const file = (await readdir(path)).sort().find((name) => /^licen[cs]e/i.test(name));
    if (!file) throw new Error(`${path} has no license file`);
    text += `==== ${path.replace(/.*node_modules\//, "")} ====\n\n${await readFile(join(path, file), "utf8")}\n`;
  }
  return text;
}

await rm(join(folder, "assets"), { recursive: true, force: true });
await mkdir(join(folder, "assets"), { recursive: true });
for (const file of outputFiles) await writeFile(join(folder, "assets", basename(file.path)), file.contents);
await writeFile(join(folder, "assets", "licenses.txt"), await licenses(metafile));
const page = await readFile("src/index.html", "utf8");
await writeFile(join(folder, "index.html"), page.replace(/src\/[\w/.]+/g, addressOf).replace("</head>", `${preloads()}</head>`));
