// Lets the module's fibers pause: node scripts/asyncify.js IN.wasm OUT.wasm
//
// Binaryen's Asyncify rewrites functions so that they can save their locals, return, and later go on from there (see
// kernel/src/fiber/wasm.rs). That makes them larger and slower, so it is applied only to those that can be on the stack
// between a fiber's entry and a pause. Leaving one out would corrupt a run, so they are derived from the call graph.
//
// A call through a pointer is taken to reach every function of the same signature whose address a fiber can have made.
// Those are the addresses that its own code mentions, through any chain of functions, vtables and statics, and the ones
// that jq's compiler puts in a filter. Other pointers that a fiber is lent, such as the host's, never lead to a pause.

import { readFileSync, writeFileSync } from "node:fs";
import binaryen from "binaryen";
import { withSections } from "./binary.js";
import { readItems } from "./references.js";

const ENTRY = /^::hermitsh_kernel::fiber::target::enter\b/;
const PAUSE = /^asyncify\.start_unwind$/;
/** What makes the pointers that a compiled filter holds. */
const MAKERS = [/^::hermitsh_jq::compile::compile(::h\w+)?$/, /::LIBRARY\b/];
/** It mentions the future that it is given, but that is polled outside the fiber. */
const WAIT = /^::hermitsh_kernel::fiber::wait\b/;
/** Nothing pauses below these. The first turns pauses off, the second calls formatters, and the others abort. */
const DEAD_ENDS = [
  /^::hermitsh_jq::budget::without_pauses\b/,
  /^::core::fmt::write\b/,
  /^::core::panicking::panic_fmt\b/,
  /::handle_alloc_error\b/,
];
const FORMATTER = /core::fmt::(Display|Debug|Write)\b/;

/** `starts`, and everything that `next` leads to from them. */
function closure(starts, next) {
  const found = new Set(starts);
  for (const item of found) for (const other of next(item)) found.add(other);
  return found;
}

/** The functions that can be on the stack when a fiber pauses. */
function pausable(items) {
  const named = (pattern) => {
    const found = items.filter(({ name }) => pattern.test(name));
    if (found.length === 0) throw new Error(`nothing in the module is named ${pattern}`);
    return found;
  };
  const [entries, waits, deadEnds] = [named(ENTRY), new Set(named(WAIT)), new Set(DEAD_ENDS.flatMap(named))];

  const mentions = (item) => (deadEnds.has(item) || waits.has(item) ? [] : [...item.mentions]);
  const calls = (item) => (deadEnds.has(item) ? [] : [...item.calls]);
  const [pause] = named(PAUSE);
  if (closure(named(FORMATTER), calls).has(pause)) throw new Error("a formatter can pause: wrap its work in without_pauses");

  const known = closure([...entries, ...MAKERS.flatMap(named)], (item) => [...calls(item), ...mentions(item)]);
  const pointers = [...new Set([...known].flatMap(mentions))];

  // A signature is a node of the graph too: indirect calls lead to it, and it leads to the pointers that have it.
  const callees = (node) => {
    if (typeof node === "number") return pointers.filter(({ type }) => type === node);
    return deadEnds.has(node) ? [] : [...node.calls, ...node.indirectCalls];
  };
  const callers = new Map([...closure(entries, callees)].map((node) => [node, []]));
  for (const node of callers.keys()) for (const callee of callees(node)) callers.get(callee).push(node);
  return [...closure([pause], (node) => callers.get(node))].filter(({ index }) => index !== undefined);
}

/** Defines the import by which a fiber gets its own shadow stack. */
function defineStackSwap(module) {
  const { i32 } = binaryen;
  const functions = Array.from({ length: module.getNumFunctions() }, (_, index) => module.getFunctionByIndex(index));
  const { name } = binaryen.getFunctionInfo(functions.find((it) => binaryen.getFunctionInfo(it).module === "fiber"));
  module.removeFunction(name);
  const body = [
    module.local.set(1, module.global.get("__stack_pointer", i32)),
    module.global.set("__stack_pointer", module.local.get(0, i32)),
    module.local.get(1, i32),
  ];
  module.addFunction(name, i32, i32, [i32], module.block(null, body, i32));
}

const [input, output] = process.argv.slice(2);
const linked = readFileSync(input);
const chosen = pausable(readItems(linked));

const module = binaryen.readBinary(withSections(linked, (key) => !/^(linking$|reloc\.)/.test(key)));
const names = chosen.map(({ index }) => binaryen.getFunctionInfo(module.getFunctionByIndex(index)).name);
defineStackSwap(module);
binaryen.setDebugInfo(true);
// The levels apply only to the passes that Asyncify runs on what it has rewritten.
binaryen.setOptimizeLevel(2);
binaryen.setShrinkLevel(1);
binaryen.setPassArgument("asyncify-ignore-imports", "1");
binaryen.setPassArgument("asyncify-onlylist", names.join(","));
module.runPasses(["asyncify"]);
writeFileSync(output, module.emitBinary());
