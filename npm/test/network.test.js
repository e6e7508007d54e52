// curl, against servers on loopback.

import assert from "node:assert/strict";
import dns from "node:dns/promises";
import { syncBuiltinESMExports } from "node:module";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { Bash } from "hermitsh";
import { serve } from "./support.js";

const FULL = { dangerouslyAllowFullInternetAccess: true };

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

test("the network is off unless granted, and full access leaves out private addresses", async (t) => {
  const origin = await serve(t, () => assert.fail("a request came"));
  for (const options of [{}, { network: FULL }, { network: { ...FULL, denyPrivateRanges: true } }]) {
    for (const url of [origin, origin.replace("127.0.0.1", "localhost")]) {
      const { exitCode, notices } = await new Bash(options).exec(`curl -s ${url}`);
      assert.deepEqual([exitCode, notices[0].kind], [7, "denied"]);
    }
  }
});

test("a private address is granted by naming it or by denyPrivateRanges false, and not by a redirect", async (t) => {
  const inner = await serve(t, (_, response) => response.end("inner"));
  const outer = await serve(t, (_, response) => response.writeHead(302, { location: inner }).end());
  const get = async (more) => (await new Bash({ network: { ...FULL, ...more } }).exec(`curl -sL ${outer}; echo " $?"`)).stdout;
  assert.equal(await get({ allowedUrlPrefixes: [outer] }), " 7\n");
  assert.equal(await get({ allowedUrlPrefixes: [outer, inner] }), "inner 0\n");
  assert.equal(await get({ denyPrivateRanges: false }), "inner 0\n");
});

test("a granted name that resolves to a private address is refused", async (t) => {
  const url = (await serve(t, () => assert.fail("a request came"))).replace("127.0.0.1", "api.test");
  t.mock.method(dns, "lookup", async () => [{ address: "127.0.0.1", family: 4 }]);
  syncBuiltinESMExports();
  t.after(() => (t.mock.restoreAll(), syncBuiltinESMExports()));
  const { notices } = await new Bash({ network: { allowedUrlPrefixes: [url] } }).exec(`curl -s ${url}`);
  assert.equal(notices[0].message, "api.test is at a private or local address");
});

test("the user's fetch is asked only for what network allows", async () => {
  async function asked(network) {
    const urls = [];
    const fetch = async (url, { method }) => (urls.push(`${method} ${url}`), { status: 200, statusText: "OK", headers: {}, body: new Uint8Array(), url });
    await new Bash({ fetch, network }).exec("curl -s api.test 127.0.0.1 localhost 'http://[::1]' 2130706433/n; curl -s -X PUT api.test");
    return urls.join(" ").replaceAll("http://", "");
  }
  assert.equal(await asked(), "GET api.test/ PUT api.test/");
  assert.equal(await asked({ ...FULL, allowedMethods: ["GET"] }), "GET api.test/");
  assert.equal(await asked({ allowedUrlPrefixes: ["http://localhost"] }), "GET localhost/");
  assert.equal(await asked({ denyPrivateRanges: false }), "GET api.test/ GET 127.0.0.1/ GET localhost/ GET [::1]/ GET 127.0.0.1/n PUT api.test/");
});
