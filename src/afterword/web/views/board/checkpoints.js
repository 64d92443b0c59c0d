// The board's checkpoints, and the form that adds one.
import { html, useState } from "../../dom.js"
import { Confirm, Field, Form, Select } from "../../forms.js"
import { Card, Failure, Inline, Tag, Time } from "../../parts.js"
import { clip } from "../../words.js"
import { ItemButton, TaskChoices, TimeLeft } from "./controls.js"

const KINDS = [
  ["approval", "A person's approval"],
  ["ci", "CI"],
  ["deploy", "A deploy"],
  ["external", "Something else"],
  ["timer", "A timer"],
]
const WAITS = [
  ["3600", "An hour"],
  ["14400", "4 hours"],
  ["86400", "A day"],
  ["604800", "A week"],
]

/** `open` holds the open tasks. */
export function Checkpoints({ checkpoints, open, controls }) {
  const [isAdding, setAdding] = useState(false)
  const add =
    controls.mayWrite &&
    html`<button class="small" aria-expanded=${isAdding} onClick=${() => setAdding(true)}>Add a checkpoint</button>`
  const passedLast = checkpoints.toSorted((a, b) => (a.state === "passed") - (b.state === "passed"))
  return html`<${Card} title="Checkpoints" aside=${add}>
    ${isAdding && controls.mayWrite && html`<${NewCheckpoint} open=${open} controls=${controls} onClose=${() => setAdding(false)} />`}
    ${
      checkpoints.length
        ? html`<ul class="rows">${passedLast.map((each) => html`<${Checkpoint} key=${each.id} checkpoint=${each} open=${open} controls=${controls} />`)}</ul>`
        : html`<p class="quiet">None. A checkpoint holds tasks back until CI, an approval or a timer passes.</p>`
    }
  <//>`
}

function NewCheckpoint({ open, controls, onClose }) {
  const [isTimer, setTimer] = useState(false)
  const request = ({ title, kind, wait }, all) => [
    "checkpoints",
    { project: controls.project, title, kind, tasks: all.getAll("tasks"), wait_seconds: wait && Number(wait) },
  ]
  return html`<${Form} label="Add checkpoint" request=${request} onCancel=${onClose}>
    <${Field} label="Title" name="title" wide required maxlength="200" />
    <${Select} label="Waits for" name="kind" options=${KINDS} onPick=${(kind) => setTimer(kind === "timer")} />
    ${isTimer && html`<${Select} label="Passes after" name="wait" options=${WAITS} />`}
    <${TaskChoices} label="Tasks that it holds back" name="tasks" tasks=${open} isOpen />
  <//>`
}

function Checkpoint({ checkpoint, open, controls }) {
  const { id, title, kind, state, due, verdict } = checkpoint
  const resolve = (passed) => controls.send(id, "checkpoints/resolve", { id, passed })
  const heldBack = open.filter(({ gates }) => gates.includes(id)).map((task) => `“${clip(task.title, 60)}”`)
  return html`<li id=${id}>
    <div class="entry">
      <span class="facts"><span class="name"><${Inline} text=${title} /></span></span>
      ${controls.mayWrite && state === "pending" && html`<${ItemButton} label="Fail" item=${title} onClick=${() => resolve(false)} />`}
      ${controls.mayWrite && state !== "passed" && html`<${Confirm} class="small" label="Pass “${title}”" question="One that has passed stays so." yes="Yes, pass" onYes=${() => resolve(true)}>Pass<//>`}
    </div>
    <p class="facts">
      <code>${id}</code><${Tag}>${kind}<//><${Tag} is=${state} />
      ${verdict && html`<span>by ${controls.who(verdict.by)}${verdict.note && `: ${verdict.note}`}</span><${Time} at=${verdict.at} />`}
      ${state === "pending" && due && html`<${TimeLeft} until=${due} />`}
      ${state !== "passed" && heldBack.length > 0 && html`<span>holds back ${heldBack.join(", ")}</span>`}
    </p>
    <${Failure} error=${controls.errorOf(id)} />
  </li>`
}
