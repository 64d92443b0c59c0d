// The board's columns of tasks, and the form that adds one.
import { html, useState } from "../../dom.js"
import { Field, Form, Select } from "../../forms.js"
import { Failure, Inline, Tag, Time } from "../../parts.js"
import { clip, number } from "../../words.js"
import { ItemButton, secondsUntil, TaskChoices, TimeLeft } from "./controls.js"
import { BreakLease } from "./leases.js"

const COLUMNS = { Blocked: ["blocked"], Ready: ["ready"], Active: ["active"], Closed: ["done", "cancelled"] }
const PRIORITIES = [["10", "10, first"], ..."98765432", ["1", "1, last"]]
const SHOWN_AT_FIRST = 20
// A person takes a task for as long as a lease can last.
const TAKEN_FOR_SECONDS = 86400

export function NewTask({ open, controls, onClose }) {
  const request = (fields, all) => [
    "tasks",
    { ...fields, project: controls.project, priority: Number(fields.priority), needs: all.getAll("needs") },
  ]
  return html`<div class="card">
    <${Form} label="Add task" request=${request} onCancel=${onClose}>
      <${Field} label="Title" name="title" wide required maxlength="200" />
      <${Select} label="Priority" name="priority" options=${PRIORITIES} initial="5" />
      <${Field} label="For the agent role" name="role" maxlength="48" placeholder="any" />
      <label class="choice whole">Details<textarea name="text" rows="2" maxlength="4000" /></label>
      <${TaskChoices} label="Tasks that must be done first" name="needs" tasks=${open} />
    <//>
  </div>`
}

/** The task with the id `wanted` is shown, however far down its column it is. */
export function Tasks({ tasks, wanted, controls }) {
  const columns = Object.entries(COLUMNS).map(([name, states]) => {
    const own = tasks.filter(({ state }) => states.includes(state))
    return html`<${Column} key=${name} name=${name} tasks=${own} wanted=${wanted} controls=${controls} />`
  })
  return html`<div class="board">${columns}</div>`
}

function Column({ name, tasks, wanted, controls }) {
  const [isWhole, setWhole] = useState(false)
  const shown = tasks.filter(({ id }, at) => isWhole || at < SHOWN_AT_FIRST || id === wanted)
  return html`<section aria-label=${name}>
    <h2>${name} <span class="quiet">${number(tasks.length)}</span></h2>
    <ul>${shown.map((task) => html`<${Task} key=${task.id} task=${task} controls=${controls} />`)}</ul>
    ${shown.length < tasks.length && html`<button class="small" onClick=${() => setWhole(true)}>Show all ${number(tasks.length)}</button>`}
  </section>`
}

// By its id, the focus follows a card into another column.
function Task({ task, controls }) {
  const { id, lease, closing } = task
  return html`<li class="card" id=${id}>
    <h3><${Inline} text=${task.title} /></h3>
    <p class="facts">
      <code>${id}</code>
      ${closing ? html`<${Tag} is=${task.state} />` : html`<span>priority ${task.priority}</span>`}
      ${task.role && html`<${Tag}>for ${task.role}<//>`}
    </p>
    ${lease && html`<p class="holder">Held by ${controls.who(lease.holder)}, <${TimeLeft} until=${lease.expires} />${lease.note && `: ${lease.note}`}</p>`}
    ${task.blocked_by.map((blocker) => html`<${Blocker} key=${blocker.id} ...${blocker} />`)}
    ${closing && html`<p class="facts"><span>by ${controls.who(closing.by)}</span><${Time} at=${closing.at} /></p>`}
    ${controls.mayWrite && html`<${TaskButtons} task=${task} controls=${controls} />`}
    <${Failure} error=${controls.errorOf(id)} />
    <details>
      <summary>Details</summary>
      ${task.text && html`<pre class="text">${task.text}</pre>`}
      ${closing?.result && html`<pre class="text">Result: ${closing.result}</pre>`}
      <p class="facts"><span>added by ${controls.who(task.by)}${task.routine && `, with the routine ${task.routine}`}</span><${Time} at=${task.created} /></p>
    </details>
  </li>`
}

function Blocker({ kind, title, state }) {
  const what = kind === "task" ? "the task" : "the checkpoint"
  const end = { failed: "failed", cancelled: "was cancelled" }[state]
  return html`<p class="warning">Waits for ${what} “${clip(title, 80)}”${end && html`, which <b>${end}</b>`}</p>`
}

function TaskButtons({ task, controls }) {
  const { id, title, lease, closing } = task
  const button = (label, path, body) =>
    html`<${ItemButton} key=${label} label=${label} item=${title} onClick=${() => controls.send(id, path, body)} />`
  const isMine = lease && controls.holds(lease)
  const mayClose = !closing && (!lease || isMine)
  const isEndingSoon = isMine && lease.holder.origin === "person" && secondsUntil(lease.expires) < TAKEN_FOR_SECONDS / 2
  const forADay = { resource: id, ttl_seconds: TAKEN_FOR_SECONDS }
  return html`<p class="actions">
    ${task.state === "ready" && button("Take", "leases", forADay)}
    ${mayClose && !task.blocked_by.length && button("Finish", "tasks/finish", { id })}
    ${isMine && button("Give back", "leases/release", { resource: id })}
    ${isEndingSoon && button("Keep for a day", "leases/renew", forADay)}
    ${mayClose && button("Cancel", "tasks/cancel", { id })}
    ${closing && button("Reopen", "tasks/reopen", { id })}
    ${lease && !isMine && html`<${BreakLease} key=${lease.taken} id=${id} name=${title} lease=${lease} controls=${controls} />`}
  </p>`
}
