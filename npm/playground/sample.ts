// The project that the playground starts with, and things to try on it.

export const PROJECT = "/home/user/project";

const orders = [
  { id: 1, customer: "acme", total: 120.5, status: "shipped" },
  { id: 2, customer: "globex", total: 42, status: "open" },
  { id: 3, customer: "acme", total: 310, status: "open" },
  { id: 4, customer: "initech", total: 18.25, status: "shipped" },
];

export const FILES: Record<string, string> = {
  "README.md": "# shop\n\nA small order service. Its logs are in logs/, and its data in data/.\n",
  "data/orders.json": `${JSON.stringify(orders, null, 2)}\n`,
  "logs/access.log": `10:00:01 GET /orders 200 12
10:00:02 GET /orders/2 200 7
10:00:04 POST /orders 500 230
10:00:09 GET /orders 200 15
10:00:12 GET /health 200 1
10:00:15 POST /orders 201 48
`,
  "src/orders.ts": `export function getOrder(id: number) {
  // TODO: cache this
  return db.orders.find(id);
}
`,
  "src/server.ts": `import { getOrder } from "./orders";

// TODO: answer 404 for an unknown id
app.get("/orders/:id", (id) => getOrder(id));
`,
};

export const EXAMPLES = [
  "rg -n TODO",
  "jq -c 'group_by(.customer)[] | {(.[0].customer): map(.total) | add}' data/orders.json",
  "awk '{ print $2, $3 }' logs/*.log | sort | uniq -c | sort -rn",
  "sed -i s/getOrder/findOrder/g src/orders.ts && cp README.md NOTES.md",
];
