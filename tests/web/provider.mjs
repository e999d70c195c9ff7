// A real OpenID Connect provider on loopback. Its login page takes any of the accounts below, with no password.
import http from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const [port, redirect] = process.argv.slice(2);
const manyGroups = Array.from({ length: 400 }, (_, number) => `some other group ${number}`);
const accounts = {
  ana: { groups: ["Finance", ...manyGroups] },
  cfo: { groups: ["directors"] },
  auditor: {},
  stranger: { groups: ["sales"] },
  unverified: { email: "auditor@example.org", email_verified: false },
};
const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "scd2", client_secret: "a secret", redirect_uris: [redirect] }],
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, id) => ({
    accountId: id,
    claims: () => ({ sub: id, email: `${id}@example.org`, email_verified: true, ...accounts[id] }),
  }),
});
const answer = provider.callback();

http
  .createServer(async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return answer(request, response);
    if (request.method === "GET") {
      response.setHeader("Content-Type", "text/html");
      return response.end('<form method="post"><input name="account"><button>Sign in</button></form>');
    }
    const accountId = new URLSearchParams(await text(request)).get("account");
    const grant = new provider.Grant({ accountId, clientId: "scd2" });
    grant.addOIDCScope("openid email profile");
    await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
  })
  .listen(Number(port), "127.0.0.1", () => console.log("listening"));
