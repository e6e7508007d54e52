// JSON whose numbers are not altered. `JSON.parse` rounds integers beyond 2^53, and `JSON.stringify` refuses a
// bigint and turns -0, NaN and the infinities into something else.

/** An escape, a quote or a number. Matching whole strings would overflow the stack on a long one. */
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g;
/** A number of up to 15 digits that has no exponent always survives as a double. */
const MAY_BE_INEXACT = /[\d.]{16}|\d[eE]/;

/** What starts a string that stands for a number. It is random, so that no real text does. */
function newMark(): string {
  return `#${crypto.getRandomValues(new BigUint64Array(2)).join("-")}:`;
}

/** One spelling for all the ways to write a number, without its sign. */
function canonical(number: string): string {
  const [, whole = "", fraction = "", exponent = "0"] = /(\d+)\.?(\d*)(?:[eE](.+))?/.exec(number) ?? [];
  const digits = (whole + fraction).replace(/^0+/, "");
  let length = digits.length;
  while (digits[length - 1] === "0") length--;
  return length ? `${digits.slice(0, length)}e${Number(exponent) - fraction.length + digits.length}` : "0";
}

/** Whether a number is written as programs write a double: in the fewest digits, or as C's `%.17g` does. */
function isDouble(number: string): boolean {
  const value = Number(number);
  return Number.isFinite(value) && [String(value), value.toPrecision(17)].map(canonical).includes(canonical(number));
}

interface Schema {
  type?: string | string[];
  properties?: Record<string, Schema>;
  additionalProperties?: Schema;
  items?: Schema;
}

/** Makes a number of each bigint that JavaScript would write with the same digits, unless an integer was asked for. */
function narrow(value: unknown, schema: Schema | undefined): unknown {
  if (typeof value === "bigint") {
    const types = [schema?.type].flat();
    const wantsInteger = types.includes("integer") && !types.includes("number");
    return !wantsInteger && String(Number(value)) === String(value) ? Number(value) : value;
  } else if (Array.isArray(value)) {
    return value.map((item) => narrow(item, schema?.items));
  } else if (value && typeof value === "object") {
    const schemaOf = (key: string): Schema | undefined => schema?.properties?.[key] ?? schema?.additionalProperties;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, narrow(item, schemaOf(key))]));
  }
  return value;
}

/** Reads JSON, with a bigint for each integer that a number could alter. Any other such number is given to `inexact`. */
export function parse(json: string, schema: object | undefined, inexact: (digits: string) => unknown): unknown {
  if (!MAY_BE_INEXACT.test(json)) return JSON.parse(json);
  const mark = newMark();
  let isInString = false;
  const marked = json.replace(TOKEN, (token) => {
    if (token === '"') isInString = !isInString;
    return isInString || token === '"' || !MAY_BE_INEXACT.test(token) ? token : `"${mark}${token}"`;
  });
  const revived: unknown = JSON.parse(marked, (_, value: unknown) => {
    if (typeof value !== "string" || !value.startsWith(mark)) return value;
    const digits = value.slice(mark.length);
    const integer = /^(-?\d+)(\.0+)?$/.exec(digits)?.[1];
    if (integer && !Number.isSafeInteger(Number(integer))) return BigInt(integer);
    return isDouble(digits) ? Number(digits) : inexact(digits);
  });
  return narrow(revived, schema);
}

/** Writes JSON, with a bigint as its digits. It throws for NaN and the infinities, which JSON lacks. */
export function stringify(document: unknown): string {
  let mark: string | undefined;
  const json = JSON.stringify(document, (key, value: unknown) => {
    if (typeof value === "number" && !Number.isFinite(value)) {
      throw new TypeError(`${value} cannot be written as JSON${key && `, at ${JSON.stringify(key)}`}`);
    }
    const digits = typeof value === "bigint" ? String(value) : Object.is(value, -0) ? "-0.0" : undefined;
    return digits ? (mark ??= newMark()) + digits : value;
  });
  return (mark ? json.replace(new RegExp(`"${mark}([-.\\d]+)"`, "g"), "$1") : json) ?? "null";
}
