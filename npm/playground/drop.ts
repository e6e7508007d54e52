// Files and folders that are dropped on the page, or chosen.

import { element } from "./panel.js";

export type Dropped = [path: string, file: File];

async function walk(entry: FileSystemEntry): Promise<Dropped[]> {
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    return [[entry.fullPath.slice(1), file]];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const found: Dropped[][] = [];
  for (;;) {
    const batch = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
    if (batch.length === 0) return found.flat();
    found.push(...(await Promise.all(batch.map(walk))));
  }
}

function unpack(item: DataTransferItem): Dropped[] | Promise<Dropped[]> {
  const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
  if (entry?.isDirectory) return walk(entry);
  return file ? [[file.name, file]] : [];
}

export function onFiles(take: (files: Promise<Dropped[]>) => void): void {
  addEventListener("dragover", (event) => {
    event.preventDefault();
    document.body.classList.add("dragging");
  });
  addEventListener("dragleave", () => document.body.classList.remove("dragging"));
  addEventListener("drop", (event) => {
    event.preventDefault();
    document.body.classList.remove("dragging");
    take(Promise.all(Array.from(event.dataTransfer?.items ?? [], unpack)).then((lists) => lists.flat()));
  });
  element("drop").addEventListener("change", ({ target }) => {
    const input = target as HTMLInputElement;
    take(Promise.resolve(Array.from(input.files ?? [], (file) => [file.name, file])));
    input.value = "";
  });
}
