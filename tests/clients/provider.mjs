// An OpenID Connect provider on loopback, at which any name signs in as a member of `editors`.
// Arguments: PORT REDIRECT_URI
import Provider from "oidc-provider";

const [port, redirectUri] = process.argv.slice(2);
const provider = new Provider(`http://localhost:${port}`, {
  clients: [{ client_id: "mdhive", client_secret: "the provider's secret", redirect_uris: [redirectUri] }],
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
  pkce: { required: () => true },
  findAccount: (_, name) => ({
    accountId: name,
    claims: () => ({ sub: name, email: `${name}@notes.test`, email_verified: name !== "unverified", groups: ["editors", "others"] }),
  }),
});
provider.listen(port, "127.0.0.1", () => console.error(`provider listening on localhost:${port}`));
