// Errors as Node's filesystem has them: with a code, which also starts the message.

const WORDS: Record<string, string> = {
  EACCES: "permission denied",
  EBUSY: "resource busy",
  EEXIST: "file already exists",
  EFBIG: "file too large",
  EINVAL: "invalid argument",
  EISDIR: "illegal operation on a directory",
  ELOOP: "too many levels of symbolic links",
  ENOENT: "no such file or directory",
  ENOSPC: "no space left on device",
  ENOTDIR: "not a directory",
  ENOTEMPTY: "directory not empty",
  EPERM: "operation not permitted",
  EROFS: "read-only file system",
  EXDEV: "cross-device link not permitted",
};

export function failure(code: string, message: string): Error {
  return Object.assign(new Error(`${code}: ${message}`), { code });
}

export function fsError(code: string, operation: string, path: string): Error {
  return failure(code, `${WORDS[code] ?? "input/output error"}, ${operation} '${path}'`);
}

export function messageOf(error: unknown): string {
  try {
    return String(error instanceof Error ? error.message : error);
  } catch {
    return "an error that has no text";
  }
}

/** just-bash's filesystems, and those modelled on them, have the code only in the message. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === "string" ? code : /^E[A-Z]{2,}\b/.exec(messageOf(error))?.[0];
}

/** Throws for each option that is set and is in neither list. */
export function refuseOthers(what: string, options: object, known: readonly string[], more: readonly string[] = []): void {
  for (const [name, value] of Object.entries(options)) {
    if (value !== undefined && value !== false && !known.includes(name) && !more.includes(name)) {
      throw new TypeError(`hermitsh does not support the ${what} option "${name}"`);
    }
  }
}
