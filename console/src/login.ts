// The login dialog, and the button that opens it. Both appear only if the broker asks for credentials.

import { byId, report, setText } from "./dom";
import { credentials, hasStatus, request, sparqlCall } from "./http";

function basic(id: string, secret: string): string {
  return `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${id}:${secret}`)))}`;
}

/** Rejects if the broker does not accept the credentials. A client that may only write gets 403, and is welcome. */
async function check(authorization?: string): Promise<void> {
  await request({ ...sparqlCall("query", "ASK {}"), authorization }).catch((error) => {
    if (!hasStatus(error, 403)) throw error;
  });
}

export async function startLogin(onChange: () => void): Promise<void> {
  const account = byId("account", HTMLElement);
  const dialog = byId("login", HTMLDialogElement);
  const form = byId("login-form", HTMLFormElement);
  const output = byId("login-outcome", HTMLElement);
  const typed = (id: string): string => byId(id, HTMLInputElement).value;
  const become = (authorization: string | undefined, label: string): void => {
    credentials.authorization = authorization;
    setText(account, label);
    onChange();
  };

  account.onclick = () => (credentials.authorization ? become(undefined, "Log in") : dialog.showModal());
  byId("login-cancel", HTMLElement).onclick = () => dialog.close();
  dialog.onclose = () => {
    form.reset();
    report(output, "");
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    const [id, token] = [
      typed("client-id").trim(),
      typed("token")
        .replace(/^\s*Bearer\s/i, "")
        .trim(),
    ];
    try {
      if (!id && !token) throw new Error("give a client id and its secret, or a token");
      const authorization = token ? `Bearer ${token}` : basic(id, typed("client-secret"));
      await check(authorization);
      dialog.close();
      become(authorization, token ? "Log out" : `Log out ${id}`);
    } catch (error) {
      report(output, error);
    }
  };

  // Only a broker that asks for credentials has keys.
  account.hidden = await request({ path: ".well-known/jwks.json" }).then(
    () => false,
    (error) => hasStatus(error, 404),
  );
  if (!account.hidden) await check().catch((error) => hasStatus(error, 401) && dialog.showModal());
}
