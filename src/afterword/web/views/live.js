import { useAgents } from "../agents.js"
import { connection } from "../api.js"
import { html, useState } from "../dom.js"
import { Choice, Empty, EventTags, eventLine, eventLink, Inline, Scope, summary, Tag, Who } from "../parts.js"
import { href, setOptions } from "../route.js"
import { happenings } from "../stream.js"
import { clock, moment } from "../words.js"

export function Live({ project, options }) {
  const agents = useAgents(project.id)
  const latest = happenings.use()
  const state = connection.use()
  const [held, setHeld] = useState(null)
  const shown = (held ?? latest).filter(({ kind }) => !options.kind || kind === options.kind)
  return html`
    <h1>Live</h1>
    <div class="filters">
      <${Choice} label="Show" any="Everything" value=${options.kind} options=${[["event", "Events"], ["memory", "Memories"], ["audit", "All else"]]} onPick=${(kind) => setOptions({ kind })} />
      <button onClick=${() => setHeld(held ? null : latest)}>${held ? "Resume" : "Pause"}</button>
      <span class="pulse ${state === "up" && !held ? "on" : ""}" role="status">${state !== "up" ? "Reconnecting" : held ? "Paused" : "Connected"}</span>
    </div>
    ${
      shown.length
        ? html`<ol class="feed card">${shown.map((happening) => html`<${Line} key=${happening.id} ...${happening} agents=${agents} />`)}</ol>`
        : html`<${Empty} title="Nothing has happened lately">Work with an agent in this repository, and it shows here at once.<//>`
    }
  `
}

const isToday = (time) => new Date(time).toDateString() === new Date().toDateString()

function linkOf({ event, memory, session, on_board: onBoard }) {
  if (event) return eventLink(event)
  if (memory) return href("memories", memory.id)
  if (session) return href("sessions", session)
  return onBoard && href("board", "", { at: onBoard })
}

function Line({ agents, ...happening }) {
  const { kind, time, by, user, event, memory, text } = happening
  const link = linkOf(happening)
  const tag = kind === "memory" ? memory.type : happening.on_board ? "board" : kind
  // A mark on an episode is kept in an agent's session, whoever made it.
  const isByAgent = event && event.kind !== "episode"
  const what = event
    ? eventLine(event)
    : html`<${Inline} text=${[text, memory && summary(memory)].filter(Boolean).join(": ")} />`
  return html`<li>
    <time datetime=${time} title=${moment(time)}>${isToday(time) ? clock(time) : moment(time)}</time>
    <span class="tags">${event ? html`<${EventTags} event=${event} />` : html`<${Tag} is=${tag} />${kind === "memory" && html`<${Scope} ...${memory} />`}${kind === "memory" && memory.status !== "active" && html`<${Tag} is=${memory.status} />`}`}</span>
    ${link ? html`<a class="title ${event?.kind ?? ""}" href=${link}>${what}</a>` : html`<span class="title">${what}</span>`}
    <span class="quiet">${isByAgent ? `${agents.labelOf(event.agent)}${event.role ? ` (${event.role})` : ""}` : html`<${Who} origin=${by} user=${user} role=${kind === "memory" && memory.version === 1 && memory.role} />`}</span>
  </li>`
}
