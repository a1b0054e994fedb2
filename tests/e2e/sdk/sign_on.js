// A real identity provider on loopback, and an official TypeScript client that signs in through it.
//
// It prints the provider's issuer, and reads a line of JSON: the `url` of /mcp and the `people` who sign in,
// each with a `name`, `groups` and a `client` ("v1", "v2-legacy" or "v2-modern"). Each of them asks for `request`
// and calls what is found. It prints what they saw as JSON.
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import Provider from "oidc-provider";

const REDIRECT = "http://127.0.0.1:1/callback"; // never visited
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
let plan;
console.info = console.warn; // its notices, which are not our output
const provider = new Provider(issuer, {
  jwks: { keys: [key] },
  scopes: ["openid", "offline_access", "tools"],
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  extraTokenClaims: (_, token) => ({ groups: plan.people.find((each) => each.name === token.accountId).groups }),
  issueRefreshToken: () => true,
  features: {
    registration: { enabled: true },
    resourceIndicators: {
      useGrantedResource: () => true,
      getResourceServerInfo: (_, audience) => ({ audience, scope: "tools", accessTokenFormat: "jwt" }),
    },
  },
});
server.on("request", provider.callback());
console.log(issuer);
const [line] = await once(createInterface({ input: process.stdin }), "line");
plan = JSON.parse(line);

// Fills in the provider's own sign-in and consent pages, and gives the query that it sends back.
async function browse(start, login) {
  const cookies = new Map();
  let url = String(start);
  let form;
  while (!url.startsWith(REDIRECT)) {
    const headers = { cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, { method: form ? "POST" : "GET", body: form, headers, redirect: "manual" });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    const page = await response.text();
    const location = response.headers.get("location");
    const prompt = /name="prompt" value="(\w+)"/.exec(page)?.[1];
    if (!location && !prompt) throw new Error(page);
    form = location ? undefined : new URLSearchParams({ prompt, login, password: "any" });
    url = new URL(location ?? url, url).href;
  }
  return new URL(url).searchParams;
}

function credentialStore() {
  const kept = {};
  return {
    kept,
    redirectUrl: REDIRECT,
    clientMetadata: {
      client_name: "test",
      redirect_uris: [REDIRECT],
      grant_types: ["authorization_code", "refresh_token"],
      token_endpoint_auth_method: "none",
    },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (state) => void (kept.discovery = state),
    redirectToAuthorization: (url) => void (kept.link = url),
  };
}

async function signInAndCall(person) {
  const v1 = person.client === "v1";
  const scope = "@modelcontextprotocol";
  const { Client } = await import(v1 ? `${scope}/sdk/client/index.js` : `${scope}/client`);
  const transports = await import(v1 ? `${scope}/sdk/client/streamableHttp.js` : `${scope}/client`);
  const era = person.client === "v2-modern" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {};
  const authProvider = credentialStore();
  const { kept } = authProvider;
  const newTransport = () => new transports.StreamableHTTPClientTransport(new URL(plan.url), { authProvider });
  const newClient = () => new Client({ name: "test", version: "1" }, era);

  const refused = newTransport();
  await newClient().connect(refused).catch((error) => {
    if (!kept.link) throw error;
  });
  const answer = await browse(kept.link, person.name);
  await refused.finishAuth(v1 ? answer.get("code") : answer);

  const client = newClient();
  await client.connect(newTransport());
  const found = await client.callTool({ name: "find_tools", arguments: { request: plan.request } });
  // The host renews a token that is refused, and its session goes on.
  kept.tokens = { ...kept.tokens, access_token: "stale" };
  const tools = found.structuredContent.tools.map((tool) => tool.tool_id);
  const call = { name: "invoke", arguments: { tool_id: tools[0] ?? plan.tool_id, args: plan.args } };
  const result = await client.callTool(call);
  await client.close();
  return { tools, result, renewed: kept.tokens.access_token !== "stale" };
}

const seen = {};
for (const person of plan.people) seen[person.name] = await signInAndCall(person);
process.stdout.write(`${JSON.stringify(seen)}\n`, () => process.exit(0));
