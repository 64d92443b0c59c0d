// The leases on files and folders, and the form that takes one.
import { html } from "../../dom.js"
import { Confirm, Field, Form, Select } from "../../forms.js"
import { Card, Failure } from "../../parts.js"
import { ItemButton, TimeLeft } from "./controls.js"

const LEASE_TIMES = [
  ["1800", "30 minutes"],
  ["7200", "2 hours"],
  ["86400", "A day"],
]

export function Leases({ leases, controls }) {
  const request = ({ resource, seconds, note }) => [
    "leases",
    { project: controls.project, resource, note, ttl_seconds: Number(seconds) },
  ]
  return html`<${Card} title="Leased files">
    ${
      leases.length
        ? html`<ul class="rows">${leases.map((lease) => html`<${Lease} key="${lease.id} ${lease.taken}" lease=${lease} controls=${controls} />`)}</ul>`
        : html`<p class="quiet">None. An agent that edits a file leased to another is told so.</p>`
    }
    ${
      controls.mayWrite &&
      html`<${Form} label="Lease" request=${request}>
        <${Field} label="A file or folder" name="resource" wide required maxlength="500" placeholder="src/app.py" autocapitalize="none" />
        <${Field} label="Note" name="note" wide maxlength="500" />
        <${Select} label="For" name="seconds" options=${LEASE_TIMES} />
      <//>`
    }
  <//>`
}

function Lease({ lease, controls }) {
  const { id, resource } = lease
  const end = controls.holds(lease)
    ? html`<${ItemButton} label="Release" item=${resource} onClick=${() => controls.send(id, "leases/release", { resource })} />`
    : html`<${BreakLease} id=${id} name=${resource} lease=${lease} controls=${controls} />`
  return html`<li id=${id}>
    <div class="entry"><span class="facts"><code class="name">${resource}</code></span>${controls.mayWrite && end}</div>
    <p class="facts"><span>held by ${controls.who(lease.holder)}</span><${TimeLeft} until=${lease.expires} />${lease.note && html`<span>${lease.note}</span>`}</p>
    <${Failure} error=${controls.errorOf(id)} />
  </li>`
}

/** An admin's button. `id` and `name` are those of the item that it stands in. */
export function BreakLease({ id, name, lease, controls }) {
  const onYes = () => controls.send(id, "leases/break", { resource: lease.resource })
  return (
    controls.mayBreak &&
    html`<${Confirm} class="small" label="Break the lease on “${name}”" question="Its holder may still be at work on it." yes="Yes, break" onYes=${onYes}>Break the lease<//>`
  )
}
