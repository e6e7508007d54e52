// Builds a page with Vite, serves it, and opens it in headless Chromium.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { build, preview } from "vite";
import { tempDir } from "../support.js";

const FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];

function findChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const candidates = process.env.PATH.split(delimiter).flatMap((dir) => names.map((name) => join(dir, name)));
  return process.env.CHROMIUM ?? candidates.find((path) => existsSync(path));
}

/** Gives the page, and the warnings of its build and errors of its scripts, which grow as it runs. */
export async function open(t, root) {
  const problems = [];
  const output = { outDir: tempDir(t), emptyOutDir: true, rollupOptions: { onwarn: ({ message }) => problems.push(message) } };
  await build({ root, logLevel: "error", build: output });
  const server = await preview({ root, logLevel: "error", build: output, preview: { host: "127.0.0.1", port: 0 } });
  const browser = await chromium.launch({ executablePath: findChromium(), args: FLAGS });
  t.after(() => browser.close().then(() => server.close()));
  const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
  page.on("pageerror", (error) => problems.push(error.message));
  await page.goto(server.resolvedUrls.local[0]);
  return { page, problems };
}
