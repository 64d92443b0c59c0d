// Who may use a project.
import { useAction, useApi } from "../api.js"
import { html } from "../dom.js"
import { Confirm, Form, Select } from "../forms.js"
import { Card, Failure, Loaded, Tag } from "../parts.js"
import { usePermissions } from "../permissions.js"

export function Access({ project, users }) {
  const { connected_to: server } = usePermissions().me
  const isThere = !server || project.home === server
  const found = useApi(isThere && "access", { project: project.id })
  const action = useAction()
  const present = users.filter(({ removed }) => !removed)
  const grantees = [
    ...present.map(({ name }) => name),
    ...new Set(["everyone", ...present.flatMap(({ teams }) => teams)].map((team) => `@${team}`)),
  ]
  const isRemoved = (who) => users.some(({ name, removed }) => removed && name === who)
  // Only the change is sent, so that another admin's changes to the rest of the list stand.
  const changing = (who, role) => ["access", { project: project.id, changes: { [who]: role } }]
  return html`<${Card} title="Access to ${project.name}">
    ${
      isThere
        ? html`<${Loaded} from=${found}>${({ namespace, restricted, grants, users: roles, version }) => {
            const byDefault = namespace ? `the team ${namespace}` : "every user"
            const granted = Object.entries(grants)
            const state = granted.length
              ? "It is open to admins, and to:"
              : restricted
                ? "It is open to admins only."
                : `It is open to ${byDefault}. After a first grant, only admins and those named have access.`
            return html`
            <p>${state}</p>
            <ul class="rows">${granted.map(
              ([who, role]) => html`<li key=${who} class="entry">
              <span class="facts"><b class="name">${who}</b><${Tag} is=${role} />${isRemoved(who) && html`<${Tag}>removed<//>`}</span>
              <${Confirm} class="small" label="Withdraw the grant to ${who}" question=${granted.length > 1 ? `Withdraw the grant to ${who}?` : "With no grant left, it is open to admins only."} yes="Yes, withdraw" onYes=${() => action.run(...changing(who, null))}>Withdraw<//>
            </li>`,
            )}</ul>
            <${Failure} error=${action.error} />
            <${Form} label="Grant" request=${({ who, role }) => changing(who, role)}>
              <${Select} label="To" name="who" options=${grantees} /><${Select} label="As" name="role" options=${["member", "reader"]} />
            <//>
            <p class="facts">That comes to: ${
              Object.entries(roles)
                .map(([name, role]) => `${name} (${role})`)
                .join(", ") || "no user"
            }.</p>
            ${
              restricted &&
              html`<p class="actions">
              <${Confirm} key=${version} class="small" question="All grants are dropped, and ${byDefault} can read and write it." yes="Yes, open it" onYes=${() => action.run("access", { project: project.id, reset: true, version })}>Open to ${byDefault}<//>
            </p>`
            }`
          }}<//>`
        : html`<p class="quiet">It is not shared with the team server. <code>afterword share</code> does that.</p>`
    }
  <//>`
}
