// Who may use a project.
import { call, useAction, useApi } from "../api.js"
import { html } from "../dom.js"
import { Confirm, Form, Select } from "../forms.js"
import { Card, Failure, Loaded, Tag } from "../parts.js"
import { useStanding } from "../standing.js"

export function Access({ project, users }) {
  const { connected_to: server } = useStanding().me
  const isThere = !server || project.home === server
  const found = useApi(isThere && "access", { project: project.id })
  const action = useAction()
  const present = users.filter(({ removed }) => !removed)
  const grantees = [...present.map(({ name }) => name), ...new Set(["everyone", ...present.flatMap(({ teams }) => teams)].map((team) => `@${team}`))]
  // The server takes all grants at once, and refuses one to a removed user or to a team without anyone in it.
  const changed = (change) => async () => {
    const known = (who) => grantees.includes(who) || users.some(({ teams }) => teams.some((team) => who === `@${team}`))
    const { grants } = await call("access", { project: project.id })
    const kept = Object.entries({ ...grants, ...change }).filter(([who, role]) => role && known(who))
    if (!kept.length && Object.keys(grants).length > 1) throw new Error("That would leave no grant that holds, and so open the project. Grant someone access first.")
    return { project: project.id, grants: Object.fromEntries(kept) }
  }
  return html`<${Card} title="Access to ${project.name}">
    ${isThere
      ? html`<${Loaded} from=${found}>${({ namespace, grants, users: roles }) => {
          const byDefault = namespace ? `the team ${namespace}` : "every user"
          const granted = Object.entries(grants)
          const withdraw = (who) => action.run("access", changed({ [who]: null }))
          return html`
            <p>${granted.length ? "It is open to admins, and to:" : `It is open to ${byDefault}. After a first grant, only admins and those named have access.`}</p>
            <ul class="rows">${granted.map(([who, role]) => html`<li key=${who} class="entry">
              <span class="facts"><b class="name">${who}</b><${Tag} is=${role} /></span>
              <${Confirm} class="small" label="Withdraw the grant to ${who}" question=${granted.length > 1 ? `Withdraw the grant to ${who}?` : `With no grant left, it is open to ${byDefault}.`} yes="Yes, withdraw" onYes=${() => withdraw(who)}>Withdraw<//>
            </li>`)}</ul>
            <${Failure} error=${action.error} />
            <${Form} label="Grant" request=${({ who, role }) => ["access", changed({ [who]: role })]}>
              <${Select} label="To" name="who" options=${grantees} /><${Select} label="As" name="role" options=${["member", "reader"]} />
            <//>
            <p class="facts">That comes to: ${Object.entries(roles).map(([name, role]) => `${name} (${role})`).join(", ") || "no user"}.</p>`
        }}<//>`
      : html`<p class="quiet">It is not shared with the team server. <code>afterword share</code> does that.</p>`}
  <//>`
}
