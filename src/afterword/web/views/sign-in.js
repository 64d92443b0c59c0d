// The token goes to the server once, in a request's body, and is kept nowhere.
import { refusal, send } from "../api.js"
import { html, useLayoutEffect, useRef, useState } from "../dom.js"
import { Failure } from "../parts.js"
import { usePermissions } from "../permissions.js"
import { keepKey } from "../viewer-key.js"

/** Posts to a sign-in route, then reloads the page, so that nothing stays of what the last user saw. */
function useSignInRequest(path) {
  const [error, setError] = useState()
  return [
    error,
    (body) =>
      send(path, body).then(({ key }) => {
        keepKey(key)
        location.reload()
      }, setError),
  ]
}

export function SignIn() {
  const [error, enter] = useSignInRequest("/sign-in")
  const reason = refusal.use()
  const box = useRef()
  useLayoutEffect(() => box.current.focus(), [])
  const submit = (event) => {
    event.preventDefault()
    enter({ token: box.current.value })
  }
  return html`<h1>Sign in</h1>
    <form class="card sign-in" aria-label="Sign in" onSubmit=${submit}>
      ${reason && html`<p class="notice" role="status">You were signed out. ${reason}</p>`}
      ${!isSecureContext && html`<label class="notice switch"><input type="checkbox" required />This connection is not encrypted: anyone on its path can read my token. I trust this network.</label>`}
      <div class="filters">
        <label class="choice wide">Your token<input ref=${box} type="password" autocomplete="off" required maxlength="1000" placeholder="aw_…" /></label>
        <button class="primary">Sign in</button>
      </div>
      <${Failure} error=${error} />
      <p class="quiet">An admin of this server gives you one.</p>
      <p class="quiet">Is it your own machine? Run <code>afterword ui</code>, and open the link that it prints.</p>
    </form>`
}

export function SignedIn() {
  const { me, account, hasTeam } = usePermissions()
  const [error, leave] = useSignInRequest("/sign-out")
  return (
    hasTeam &&
    html`<div class="signed-in" role="group" aria-label="Signed in">
    <span>
      <b>${me.is_owner ? (account?.name && me.connected_to ? account.name : "Owner") : me.name}</b>${" "}
      <span class="quiet">${me.connected_to ? `${account?.role ?? "connected"} at ${me.connected_to.replace(/^\w+:\/\//, "")}` : me.role}</span>
    </span>
    <button class="small" onClick=${() => leave({})}>Sign out</button>
    <${Failure} error=${error} />
  </div>`
  )
}
