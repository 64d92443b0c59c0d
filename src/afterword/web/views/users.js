// For an admin: users, tokens and access. For anyone else: their own account.
import { useAction, useApi } from "../api.js"
import { html, useMemo, useState } from "../dom.js"
import { Confirm, Field, Form, Select } from "../forms.js"
import { Card, Empty, Failure, Inline, Loaded, Tag } from "../parts.js"
import { usePermissions } from "../permissions.js"
import { Access } from "./access.js"
import { Lifetime, Secret, Tokens } from "./tokens.js"

const ROLES = ["reader", "member", "admin"]
const teamsIn = (text) =>
  text
    .split(/[\s,]+/)
    .map((team) => team.replace(/^@/, ""))
    .filter(Boolean)
const Teams = ({ teams }) => teams.map((team) => html`<span key=${team}>@${team}</span>`)

export function Users({ project }) {
  const { me, account, accountError, isAdmin } = usePermissions()
  const found = useApi(isAdmin && "users")
  return html`
    <h1>${isAdmin ? "Users" : "Account"}</h1>
    ${me.connected_to && html`<p class="facts lead">On the team server ${me.connected_to}</p>`}
    <${Loaded} from=${{ data: account, error: accountError }}>${() => html`<div class="columns">
      <div>
        ${isAdmin ? html`<${Loaded} from=${found}>${({ users }) => html`<${Everyone} users=${users} />`}<//>` : html`<${Own} ...${account} />`}
        ${found.data?.users.length > 0 && project && html`<${Access} key=${project.id} project=${project} users=${found.data.users} />`}
      </div>
      <div>
        ${isAdmin && account.name && !account.is_owner && html`<${Own} ...${account} />`}
        <${Tokens} users=${found.data?.users} />
      </div>
    </div>`}<//>
  `
}

function Own({ name, role, teams, profile }) {
  const action = useAction()
  const choose = async ({ target }) => {
    const saved = await action.run("me", { profile: target.checked })
    if (!saved) target.checked = profile
  }
  return html`<${Card} title="You">
    <p class="facts"><b class="name">${name}</b><${Tag} is=${role} /><${Teams} teams=${teams} /></p>
    <label class="switch"><input type="checkbox" defaultChecked=${profile} onChange=${choose} />Let my preferences follow me from project to project</label>
    <p class="facts">What you state in one project is then recalled in your others, for you alone.</p>
    <${Failure} error=${action.error} />
  <//>`
}

function Everyone({ users }) {
  const [added, setAdded] = useState([])
  return html`
    <${Card} title="Add a user">
      <${Form} label="Add user" request=${({ name, role, teams, ttl }) => ["users", { name: name.trim(), role, teams: teamsIn(teams), ttl: ttl || null }]} onDone=${(user) => setAdded((old) => [...old, user])}>
        <${Field} label="Name" name="name" required autocapitalize="none" /><${Select} label="Role" name="role" options=${ROLES} initial="member" />
        <${Field} label="Teams" name="teams" placeholder="web, payments" autocapitalize="none" /><${Lifetime} />
      <//>
      ${added.map((user) => html`<${Secret} key=${user.name} user=${user.name} token=${user.token} warnings=${user.warnings} onDone=${() => setAdded(added.filter((each) => each !== user))} />`)}
    <//>
    <${Card} title="People">
      ${
        users.length
          ? html`<ul class="rows">${users.toSorted((a, b) => a.removed - b.removed).map((user) => html`<${User} key=${user.name} ...${user} />`)}</ul>`
          : html`<${Empty} title="No users yet">Add one, and this becomes a team server.<//>`
      }
    <//>`
}

function User({ name, role, teams, removed }) {
  const isMe = usePermissions().account.name === name
  const action = useAction()
  const [isEditing, setEditing] = useState(false)
  const [notes, setNotes] = useState([])
  const [token, setToken] = useState()
  const setRemoved = async (removed) => {
    const reply = await action.run("users/edit", { name, removed })
    setNotes(reply?.warnings ?? [])
  }
  const makeToken = async () => {
    const made = await action.run("tokens", { user: name })
    if (made) setNotes([])
    setToken(made)
  }
  // Only what was changed here is sent, so that another admin's change to the rest stands.
  const before = useMemo(() => ({ role, teams: teams.join(", ") }), [isEditing])
  const changes = (now) => ({
    name,
    role: now.role === before.role ? null : now.role,
    teams: now.teams === before.teams ? null : teamsIn(now.teams),
  })
  return html`<li>
    <div class="entry">
      <span class="facts"><b class="name">${name}</b>${isMe && html`<span>you</span>`}<${Tag} is=${removed ? "removed" : role} /><${Teams} teams=${teams} /></span>
      ${
        removed
          ? html`<button class="small" aria-label="Restore ${name}" onClick=${() => setRemoved(false)}>Restore</button>`
          : html`<button class="small" aria-label="Change ${name}" aria-expanded=${isEditing} onClick=${() => setEditing(!isEditing)}>Change</button>
          <${Confirm} class="small" label="Remove ${name}" question=${isMe ? "Your own tokens are revoked, which signs you out." : `All of ${name}'s tokens are revoked for good. Their work and their grants stay.`} yes="Yes, remove" onYes=${() => setRemoved(true)}>Remove<//>`
      }
    </div>
    ${
      isEditing &&
      !removed &&
      html`<${Form} label="Change ${name}" submit="Save" request=${(fields) => ["users/edit", changes(fields)]} onCancel=${() => setEditing(false)}>
      <${Select} label="Role" name="role" options=${ROLES} initial=${before.role} /><${Field} label="Teams" name="teams" wide defaultValue=${before.teams} autocapitalize="none" />
    <//>`
    }
    ${
      notes.length > 0 &&
      html`<div class="notice" role="status">
      ${notes.map((text) => html`<p><${Inline} text=${text} /></p>`)}
      <button class="small" onClick=${() => action.busy || makeToken()}>Make a token for ${name}</button>
    </div>`
    }
    ${token && html`<${Secret} ...${token} onDone=${() => setToken()} />`}
    <${Failure} error=${action.error} />
  </li>`
}
