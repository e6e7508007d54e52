// Paths as text. As in just-bash, `..` removes the name before it, and a relative path starts at the root.

import { fsError } from "../errors.js";

export function normalize(path: string): string {
  if (typeof path !== "string") throw new TypeError(`expected a path, not ${typeof path}`);
  if (path.includes("\0")) throw fsError("ENOENT", "open", path);
  const names: string[] = [];
  for (const name of path.split("/")) {
    if (name === "..") names.pop();
    else if (name !== "" && name !== ".") names.push(name);
  }
  return `/${names.join("/")}`;
}

export function resolvePath(base: string, path: string): string {
  return normalize(path.startsWith("/") ? path : `${base}/${path}`);
}

export function dirname(path: string): string {
  return normalize(`${path}/..`);
}

/** The rest of `path` from its slash on, if it is `dir` or lies beneath it. Both are normal. */
export function within(dir: string, path: string): string | undefined {
  if (dir === "/") return path;
  return path === dir ? "/" : path.startsWith(`${dir}/`) ? path.slice(dir.length) : undefined;
}

/** The relative path from `dir` to `path`. Both are normal. */
export function relative(dir: string, path: string): string {
  const rest = within(dir, path);
  if (rest) return rest.slice(1) || ".";
  return `../${relative(dirname(dir), path)}`.replace(/\/\.$/, "");
}

/** A normal path and each directory above it. */
export function lineage(path: string): string[] {
  return path === "/" ? [path] : [...lineage(dirname(path)), path];
}

/** The names in `dir` that lead to any of `paths`. */
export function namesToward(dir: string, paths: Iterable<string>): string[] {
  return [...paths].flatMap((path) => within(dir, path)?.split("/")[1] || []);
}
