// curl, against servers on loopback.

import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { Bash } from "hermitsh";
import { serve } from "./support.js";

function site(request, response) {
  const [, route, rest] = /^\/(\w+)\/?(.*)/.exec(request.url);
  if (route === "echo") request.pipe(response);
  else if (route === "go") response.writeHead(302, { location: `/${rest}` }).end();
  else if (route === "token") response.end(request.headers["x-token"]);
  else if (route === "zipped") response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync("unzipped"));
  else if (route !== "hang") response.end("x".repeat(100));
}

for (const denyPrivateRanges of [false, true]) {
  test(`bodies, redirects, secrets and limits, with denyPrivateRanges ${denyPrivateRanges}`, async (t) => {
    const origin = await serve(t, site);
    const secret = { url: `${origin}/token`, transform: [{ headers: { "X-Token": "s3cret-value" } }] };
    const allowedUrlPrefixes = [secret, ...["echo", "go", "zipped", "hang", "big"].map((route) => `${origin}/${route}`)];
    const network = { allowedUrlPrefixes, allowedMethods: ["GET", "POST"], maxResponseSize: 50, denyPrivateRanges };
    const run = (script, more) => new Bash({ network: { ...network, ...more }, env: { U: origin } }).exec(script);

    assert.equal((await run("printf '\\xff\\0' | curl -s --data-binary @- $U/echo | base64")).stdout, "/wA=\n");
    assert.equal((await run("curl -sL --compressed $U/go/zipped")).stdout, "unzipped");
    assert.equal((await run("curl -sL $U/go/elsewhere")).notices[0].kind, "denied");
    assert.match((await run("curl -s $U/token")).stdout, /^(?!.*s3cret).+/);
    assert.notEqual((await run("curl -s $U/big")).exitCode, 0);
    assert.equal((await run("curl -s $U/hang", { timeoutMs: 20 })).exitCode, 28);
  });
}

test("the network is off unless granted, and denyPrivateRanges holds against full access", async (t) => {
  const origin = await serve(t, () => assert.fail("a request came"));
  for (const options of [{}, { network: { dangerouslyAllowFullInternetAccess: true, denyPrivateRanges: true } }]) {
    assert.equal((await new Bash(options).exec(`curl -s ${origin}`)).notices[0].kind, "denied");
  }
});
