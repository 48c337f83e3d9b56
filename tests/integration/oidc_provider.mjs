// A certified OpenID provider on loopback. Its development sign-in form takes any account in ACCOUNTS.
import Provider from "oidc-provider";

const { PORT, REDIRECT_URI, ACCOUNTS } = process.env;
const accounts = JSON.parse(ACCOUNTS);

new Provider(`http://127.0.0.1:${PORT}`, {
  clients: [{ client_id: "spendweb", client_secret: "shared", redirect_uris: [REDIRECT_URI] }],
  claims: { email: ["email", "email_verified"], profile: ["name"], groups: ["groups"] },
  pkce: { required: () => true },
  findAccount: (_, id) => ({ accountId: id, claims: () => ({ sub: id, ...accounts[id] }) }),
}).listen(Number(PORT), "127.0.0.1");
