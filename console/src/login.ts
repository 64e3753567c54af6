// The login dialog, and the button that opens it. Both appear only if the broker asks for credentials.

import { byId, messageOf, report, setText } from "./dom";
import { send, sparqlCall } from "./http";
import { become, hasStatus, Session, session, sessionEvents } from "./session";

/** Rejects if the broker does not accept the session. A client that may only write gets 403, and is welcome. */
async function check(candidate: Session): Promise<void> {
  await send(sparqlCall("query", "ASK {}"), candidate).catch((error) => {
    if (!hasStatus(error, 403)) throw error;
  });
}

export async function startLogin(): Promise<void> {
  const account = byId("account", HTMLElement);
  const dialog = byId("login", HTMLDialogElement);
  const form = byId("login-form", HTMLFormElement);
  const [cause, output] = [byId("login-cause", HTMLElement), byId("login-outcome", HTMLElement)];
  const typed = (id: string): string => byId(id, HTMLInputElement).value;

  sessionEvents.addEventListener("refused", () => {
    account.hidden = false;
    setText(account, "Log in");
    if (!session.isAnonymous) report(cause, new Error(`Logged out: ${messageOf(session.refusal)}. Your work is kept.`));
    dialog.showModal();
  });
  account.onclick = () => {
    if (session.isAnonymous || session.refusal) return dialog.showModal();
    setText(account, "Log in");
    become(new Session());
  };
  byId("login-cancel", HTMLElement).onclick = () => dialog.close();
  dialog.onclose = () => {
    form.reset();
    report(cause, "");
    report(output, "");
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    const clientId = typed("client-id").trim();
    const token = typed("token")
      .replace(/^\s*Bearer\s/i, "")
      .trim();
    try {
      if (!clientId && !token) throw new Error("give a client id and its secret, or a token");
      const candidate = new Session(token ? { token } : { clientId, clientSecret: typed("client-secret") });
      await check(candidate);
      dialog.close();
      setText(account, token ? "Log out" : `Log out ${clientId}`);
      become(candidate);
    } catch (error) {
      report(output, error);
    }
  };

  // Only a broker that asks for credentials has keys.
  account.hidden = await send({ path: ".well-known/jwks.json" }).then(
    () => false,
    (error) => hasStatus(error, 404),
  );
  // A refusal opens the dialog, and the bar at the top shows any other failure.
  if (!account.hidden) await check(session).catch(() => {});
}
