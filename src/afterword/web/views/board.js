// Tasks by state, what they wait for, and who holds what.
import { refresh, useAction, useApi } from "../api.js"
import { html, useEffect, useLayoutEffect, useRef, useState } from "../dom.js"
import { Confirm, Field, Form, focusContent, Select } from "../forms.js"
import { Card, Failure, Inline, Loaded, Tag, Time, Who } from "../parts.js"
import { OTHER_OWNER, OWNER, usePermissions } from "../permissions.js"
import { clip, moment, number, span } from "../words.js"

const COLUMNS = { Blocked: ["blocked"], Ready: ["ready"], Active: ["active"], Closed: ["done", "cancelled"] }
const PRIORITIES = [["10", "10, first"], ..."98765432", ["1", "1, last"]]
const LEASE_TIMES = [
  ["1800", "30 minutes"],
  ["7200", "2 hours"],
  ["86400", "A day"],
]
const SHOWN_AT_FIRST = 20
const [SOONEST_LOOK, LATEST_LOOK] = [1000, 30_000]

export function Board({ project }) {
  const found = useApi("board", { project: project.id })
  const desk = useBoardPermissions(project)
  const [isAdding, setAdding] = useState(false)
  // The stream says nothing when a lease runs out or a timer passes.
  useEffect(() => {
    const { leases = [], checkpoints = [] } = found.data ?? {}
    const ends = [
      ...leases.map(({ expires }) => expires),
      ...checkpoints.filter(({ state, due }) => state === "pending" && due).map(({ due }) => due),
    ]
    const timer = setTimeout(
      refresh,
      Math.max(SOONEST_LOOK, Math.min(LATEST_LOOK, ...ends.map((end) => Date.parse(end) - Date.now()))),
    )
    return () => clearTimeout(timer)
  }, [found.data, found.error])
  return html`
    <div class="heading"><h1>Board</h1>${desk.mayWrite && html`<button aria-expanded=${isAdding} onClick=${() => setAdding(!isAdding)}>Add a task</button>`}</div>
    <${Loaded} from=${found}>${({ tasks, checkpoints, leases }) => html`
      ${isAdding && html`<${NewTask} project=${project} open=${tasks.filter(({ closing }) => !closing)} onClose=${() => setAdding(false)} />`}
      <div class="board">
        ${Object.entries(COLUMNS).map(([name, states]) => html`<${Column} key=${name} name=${name} tasks=${tasks.filter(({ state }) => states.includes(state))} desk=${desk} />`)}
      </div>
      <div class="halves">
        <${Card} title="Checkpoints">
          ${
            checkpoints.length
              ? html`<ul class="rows">${checkpoints.toSorted((a, b) => (a.state === "passed") - (b.state === "passed")).map((each) => html`<${Checkpoint} key=${each.id} ...${each} desk=${desk} />`)}</ul>`
              : html`<p class="quiet">None. A checkpoint holds tasks back until CI, an approval or a timer passes.</p>`
          }
        <//>
        <${Leases} project=${project} leases=${leases.filter(({ resource }) => !tasks.some(({ id }) => id === resource))} desk=${desk} />
      </div>`}<//>
  `
}

/** What the user may do on this board, which names people as its upstream server does. */
function useBoardPermissions({ id, home }) {
  const { me, isAdmin, mayWrite, sharing } = usePermissions()
  const nameThere = home ? sharing(id)?.user : me.name
  return {
    project: id,
    mayWrite: mayWrite(id) && (!home || me.is_owner),
    mayBreak: home ? home === me.connected_to && isAdmin : me.role === "admin",
    holds: (lease) => lease.holder.user === nameThere,
    who: ({ user, origin, role }) =>
      html`<${Who} origin=${origin} role=${role} user=${user === nameThere ? me.name : home && user === OWNER ? OTHER_OWNER : user} />`,
    // The task that the user moved last, which the focus follows into its new column.
    moved: useRef(),
  }
}

const Left = ({ until }) =>
  html`<time datetime=${until} title=${moment(until)}>${span(Math.max(0, (Date.parse(until) - Date.now()) / 1000))} left</time>`

const NewTask = ({ project, open, onClose }) => html`<div class="card">
  <${Form} label="Add task" onCancel=${onClose} request=${(fields, all) => ["tasks", { ...fields, project: project.id, priority: Number(fields.priority), needs: all.getAll("needs") }]}>
    <${Field} label="Title" name="title" wide required maxlength="200" /><${Select} label="Priority" name="priority" options=${PRIORITIES} initial="5" />
    <${Field} label="For the agent role" name="role" maxlength="48" placeholder="any" />
    <label class="choice whole">Details<textarea name="text" rows="2" maxlength="4000" /></label>
    ${
      open.length > 0 &&
      html`<details class="whole"><summary>Tasks that must be done first</summary><div class="needs">
      ${open.map(({ id, title }) => html`<label key=${id} class="switch"><input type="checkbox" name="needs" value=${id} />${title}</label>`)}
    </div></details>`
    }
  <//>
</div>`

function Column({ name, tasks, desk }) {
  const [isWhole, setWhole] = useState(false)
  const shown = isWhole ? tasks : tasks.slice(0, SHOWN_AT_FIRST)
  return html`<section aria-label=${name}>
    <h2>${name} <span class="quiet">${number(tasks.length)}</span></h2>
    <ul>${shown.map((task) => html`<${Task} key=${task.id} ...${task} desk=${desk} />`)}</ul>
    ${shown.length < tasks.length && html`<button class="small" onClick=${() => setWhole(true)}>Show all ${number(tasks.length)}</button>`}
  </section>`
}

function Task({
  id,
  title,
  text,
  state,
  priority,
  role,
  blocked_by: blockers,
  lease,
  routine,
  by,
  created,
  closing,
  desk,
}) {
  const action = useAction()
  const card = useRef()
  useLayoutEffect(
    () => void (desk.moved.current === id && document.activeElement === document.body && card.current.focus()),
    [],
  )
  const move = (label, path) =>
    html`<button class="small" aria-label="${label} ${id}" onClick=${() => {
      desk.moved.current = id
      action.run(path, { project: desk.project, id })
    }}>${label}</button>`
  const mayClose = !closing && (!lease || desk.holds(lease))
  return html`<li class="card" ref=${card} tabindex="-1">
    <h3><${Inline} text=${title} /></h3>
    <p class="facts">
      <code>${id}</code>${closing ? html`<${Tag} is=${state} />` : html`<span>priority ${priority}</span>`}${role && html`<${Tag}>for ${role}<//>`}
    </p>
    ${lease && html`<p class="holder">Held by ${desk.who(lease.holder)}, <${Left} until=${lease.expires} />${lease.note && `: ${lease.note}`}</p>`}
    ${blockers.map((each) => html`<p key=${each.id} class="warning">Waits for ${each.kind === "task" ? "the task" : `the ${each.kind} checkpoint`} “${clip(each.title, 80)}”${["failed", "cancelled"].includes(each.state) && html`, which <b>${each.state === "failed" ? "failed" : "was cancelled"}</b>`}</p>`)}
    ${closing && html`<p class="facts"><span>by ${desk.who(closing.by)}</span><${Time} at=${closing.at} /></p>`}
    <details><summary>Details</summary>
      ${text && html`<pre class="text">${text}</pre>`}
      ${closing?.result && html`<pre class="text">Result: ${closing.result}</pre>`}
      <p class="facts"><span>added by ${desk.who(by)}${routine && `, with the routine ${routine}`}</span><${Time} at=${created} /></p>
    </details>
    ${
      desk.mayWrite &&
      html`<p class="actions">
      ${mayClose && !blockers.length && move("Finish", "tasks/finish")}${mayClose && move("Cancel", "tasks/cancel")}${closing && move("Reopen", "tasks/reopen")}
      ${lease && html`<${EndLease} key=${lease.taken} lease=${lease} action=${action} desk=${desk} />`}
    </p>`
    }
    <${Failure} error=${action.error} />
  </li>`
}

function EndLease({ lease, action, desk }) {
  const end = (how) => action.run(`leases/${how}`, { project: desk.project, resource: lease.resource })
  if (desk.holds(lease))
    return html`<button class="small" aria-label="Release ${lease.resource}" onClick=${() => {
      focusContent()
      end("release")
    }}>Release</button>`
  return (
    desk.mayBreak &&
    html`<${Confirm} class="small" label="Break the lease on ${lease.resource}" question="Its holder may still be at work on it." yes="Yes, break" onYes=${() => end("break")}>Break the lease<//>`
  )
}

function Checkpoint({ id, title, kind, state, due, tasks, verdict, desk }) {
  const action = useAction()
  const resolve = (passed) => action.run("checkpoints/resolve", { project: desk.project, id, passed })
  return html`<li>
    <div class="entry">
      <span class="facts"><span class="name"><${Inline} text=${title} /></span></span>
      ${
        desk.mayWrite &&
        state === "pending" &&
        html`<button class="small" aria-label="Fail ${id}" onClick=${() => {
          focusContent()
          resolve(false)
        }}>Fail</button>`
      }
      ${desk.mayWrite && state !== "passed" && html`<${Confirm} class="small" label="Pass ${id}" question="One that has passed stays so." yes="Yes, pass" onYes=${() => resolve(true)}>Pass<//>`}
    </div>
    <p class="facts">
      <code>${id}</code><${Tag}>${kind}<//><${Tag} is=${state} />
      ${verdict ? html`<span>by ${desk.who(verdict.by)}${verdict.note && `: ${verdict.note}`}</span><${Time} at=${verdict.at} />` : state === "pending" && due && html`<${Left} until=${due} />`}
      ${state !== "passed" && tasks.length > 0 && html`<span>holds back ${tasks.join(", ")}</span>`}
    </p>
    <${Failure} error=${action.error} />
  </li>`
}

const Leases = ({ project, leases, desk }) => html`<${Card} title="Leased files">
  ${
    leases.length
      ? html`<ul class="rows">${leases.map((lease) => html`<${Lease} key="${lease.id} ${lease.taken}" lease=${lease} desk=${desk} />`)}</ul>`
      : html`<p class="quiet">None. An agent that edits a file leased to another is told so.</p>`
  }
  ${
    desk.mayWrite &&
    html`<${Form} label="Lease" request=${({ resource, seconds }) => ["leases", { project: project.id, resource, ttl_seconds: Number(seconds) }]}>
    <${Field} label="A file or folder" name="resource" wide required maxlength="500" placeholder="src/app.py" autocapitalize="none" /><${Select} label="For" name="seconds" options=${LEASE_TIMES} />
  <//>`
  }
<//>`

function Lease({ lease, desk }) {
  const action = useAction()
  return html`<li>
    <div class="entry"><span class="facts"><code class="name">${lease.resource}</code></span>${desk.mayWrite && html`<${EndLease} lease=${lease} action=${action} desk=${desk} />`}</div>
    <p class="facts"><span>held by ${desk.who(lease.holder)}</span><${Left} until=${lease.expires} />${lease.note && html`<span>${lease.note}</span>`}</p>
    <${Failure} error=${action.error} />
  </li>`
}
