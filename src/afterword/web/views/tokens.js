import { useAction, useApi } from "../api.js"
import { html, useLayoutEffect, useRef, useState } from "../dom.js"
import { Confirm, Field, Form, Select } from "../forms.js"
import { Card, Failure, Inline, Loaded, Tag, Time } from "../parts.js"
import { counted, moment } from "../words.js"

const LIFETIMES = [
  ["", "Until revoked"],
  ["1d", "A day"],
  ["30d", "30 days"],
  ["90d", "90 days"],
  ["365d", "A year"],
]
const endOf = ({ revoked, expires }) =>
  revoked ? "revoked" : expires && Date.parse(expires) <= Date.now() ? "expired" : ""

export const Lifetime = () => html`<${Select} label="Token lasts" name="ttl" options=${LIFETIMES} />`

/** Only an admin is given `users`. */
export function Tokens({ users }) {
  const found = useApi("tokens")
  const [made, setMade] = useState([])
  const names = users?.filter(({ removed }) => !removed).map(({ name }) => name)
  if (users?.length === 0) return null
  return html`<${Card} title="Tokens">
    ${
      names?.length > 0 &&
      html`<${Form} label="Make token" request=${({ ttl, ...fields }) => ["tokens", { ...fields, ttl: ttl || null }]} onDone=${(token) => setMade((old) => [...old, token])}>
      <${Select} label="For" name="user" options=${names} /><${Field} label="Label" name="label" maxlength="100" placeholder="laptop" /><${Lifetime} />
    <//>`
    }
    ${made.map((token) => html`<${Secret} key=${token.id} ...${token} onDone=${() => setMade(made.filter((each) => each !== token))} />`)}
    <${Loaded} from=${found}>${({ tokens }) => {
      const list = (some) =>
        html`<ul class="rows">${some.toReversed().map((token) => html`<${Token} key=${token.id} ...${token} />`)}</ul>`
      const ended = tokens.filter(endOf)
      return html`${list(tokens.filter((token) => !endOf(token)))}
        ${ended.length > 0 && html`<details class="more"><summary>${counted(ended.length, "token")} that ended</summary>${list(ended)}</details>`}`
    }}<//>
    ${!users && html`<p class="facts more">Only an admin can make another.</p>`}
  <//>`
}

function Token(token) {
  const { id, user, label, created, expires } = token
  const action = useAction()
  return html`<li>
    <div class="entry">
      <span class="facts"><b class="name">${user}</b>${label && html`<span>${label}</span>`}<code>${id}</code></span>
      ${
        endOf(token)
          ? html`<${Tag}>${endOf(token)}<//>`
          : html`<${Confirm} class="small" label="Revoke ${user}'s ${label || id}" question="It stops working at once, in browsers too." yes="Yes, revoke" onYes=${() => action.run("tokens/revoke", { id })}>Revoke<//>`
      }
    </div>
    <p class="facts"><span>made <${Time} at=${created} /></span>${expires && html`<span>until ${moment(expires)}</span>`}</p>
    <${Failure} error=${action.error} />
  </li>`
}

export function Secret({ user, token, warnings = [], onDone }) {
  const [copied, setCopied] = useState("")
  const box = useRef()
  const select = () => {
    box.current.focus()
    box.current.select()
  }
  useLayoutEffect(select, [])
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(token)
      setCopied("Copied.")
    } catch {
      // A page that came over plain HTTP has no clipboard.
      select()
      setCopied("It is selected: copy it with the keyboard.")
    }
  }
  return html`<div class="notice secret" role="group" aria-label="New token">
    <p><b>This token for ${user} is shown only this once.</b> They paste it into <code>afterword connect URL</code>, or into the viewer.</p>
    <input ref=${box} readonly aria-label="The token for ${user}" autocomplete="off" value=${token} />
    <p class="actions"><button onClick=${copy}>Copy</button><button onClick=${onDone}>Done</button><span role="status">${copied}</span></p>
    ${warnings.map((text) => html`<p><${Inline} text=${text} /></p>`)}
  </div>`
}
