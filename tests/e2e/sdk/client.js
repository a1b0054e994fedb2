// An official TypeScript client, as the JSON in the script's argument says: `client` ("v1", "v2-legacy" or
// "v2-modern"), and `url` or `argv`.
export const plan = JSON.parse(process.argv[2]);
export const v1 = plan.client === "v1";
export const scope = "@modelcontextprotocol";
const { Client } = await import(v1 ? `${scope}/sdk/client/index.js` : `${scope}/client`);

export async function openTransport() {
  if (plan.url) {
    const module = await import(v1 ? `${scope}/sdk/client/streamableHttp.js` : `${scope}/client`);
    return new module.StreamableHTTPClientTransport(new URL(plan.url));
  }
  const module = await import(v1 ? `${scope}/sdk/client/stdio.js` : `${scope}/client/stdio`);
  return new module.StdioClientTransport({ command: plan.argv[0], args: plan.argv.slice(1), env: process.env });
}

const era = plan.client === "v2-modern" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {};

export function openClient(options) {
  return new Client({ name: "test", version: "1" }, { ...options, ...era });
}
