// Prints the declaration of everything that the built package exports, and of the types that those name.
import ts from "typescript";

const entries = ["dist/browser.d.ts", "dist/node.d.ts"];
const program = ts.createProgram(entries, { module: ts.ModuleKind.NodeNext });
const checker = program.getTypeChecker();
const printer = ts.createPrinter({ removeComments: true });
const printed = new Map();

function add(symbol) {
  const own = symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  for (const node of own.declarations ?? []) {
    const file = node.getSourceFile();
    const isOurs = !file.fileName.includes("node_modules") && (node.parent === file || ts.isVariableDeclaration(node));
    if (!isOurs || printed.has(node)) continue;
    printed.set(node, [own.name, printer.printNode(ts.EmitHint.Unspecified, node, file)]);
    visit(node);
  }
}

function visit(node) {
  const symbol = ts.isIdentifier(node) && checker.getSymbolAtLocation(node);
  if (symbol) add(symbol);
  ts.forEachChild(node, visit);
}

for (const entry of entries) {
  const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)));
  console.log(entry);
  for (const name of exported.map((symbol) => symbol.name).sort()) console.log(`    ${name}`);
  exported.forEach(add);
}
for (const [, declaration] of [...printed.values()].sort()) console.log(`\n${declaration}`);
