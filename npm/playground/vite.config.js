import { fileURLToPath } from "node:url";

export default {
  base: "./",
  resolve: { alias: { hermitsh: fileURLToPath(new URL("../dist/browser.js", import.meta.url)) } },
};
