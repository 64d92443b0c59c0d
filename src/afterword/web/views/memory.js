import { useAgents } from "../agents.js"
import { memoryPath, useAction, useApi } from "../api.js"
import { html, useState } from "../dom.js"
import { othersDraft, ownDraft, takeOver } from "../drafts.js"
import { Confirm } from "../forms.js"
import { Markdown } from "../markdown.js"
import {
  Attribution,
  Card,
  Difference,
  EventTags,
  eventLine,
  eventLink,
  Failure,
  Inline,
  Loaded,
  MemoryList,
  savedBy,
  summary,
  Tag,
  Time,
  Warnings,
  Who,
} from "../parts.js"
import { usePermissions } from "../permissions.js"
import { href } from "../route.js"
import { counted, IN_ANSWER_TO, moment } from "../words.js"
import { Editor } from "./editor.js"

const BACKWARDS = {
  supersedes: "superseded by",
  contradicts: "contradicted by",
  fixes: "fixed by",
  "depends-on": "needed by",
  "relates-to": "linked from",
}
const FIELDS = ["status", "type", "key", "confidence", "importance", "pinned", "scope", "expires"]
const VERSIONS_SHOWN = 30

export function Memory({ id }) {
  const reasons = useApi(memoryPath(id, "why"))
  const graph = useApi(memoryPath(id, "graph"))
  const history = useApi(memoryPath(id, "history"))
  const action = useAction()
  const { me, isShared, mayChange, mayWrite } = usePermissions()
  const [editing, setEditing] = useState(Boolean(ownDraft(id)))
  const act = (name, body, on = id) => action.button(memoryPath(on, name), body)
  if (!reasons.data && reasons.error) return html`<h1>Memory</h1><${Failure} error=${reasons.error} />`
  return html`<${Loaded} from=${reasons}>${({ memory, warnings, rivals, events, memories, ...details }) => {
    const isLive = ["active", "stale"].includes(memory.status)
    const isProposal = memory.status === "proposed"
    const isChangeable = mayChange(memory)
    const isShareable =
      !isProposal && memory.scope === "personal" && isShared(memory.project) && mayWrite(memory.project)
    const decide = (decision) => act("review", { decision, version: memory.version })
    const hasOwnTitle = summary(memory) === memory.title && memory.text.split(IN_ANSWER_TO)[0] !== memory.title
    return html`
      <h1><${Inline} text=${hasOwnTitle || memory.slot ? memory.title : `${memory.type[0].toUpperCase()}${memory.type.slice(1)}`} /></h1>
      <p class="facts lead">
        <${Tag} is=${memory.status} />${memory.pinned && html`<${Tag} is="pinned" />`}
        <${Attribution} ...${memory} />
        ${memory.session && savedBy(memory).user === me.name && html`<a href=${href("sessions", memory.session)}>Replay the session</a>`}
      </p>
      <${Failure} error=${action.error} />
      <div class="columns">
        <div>
          <section class="card" aria-label="Text">
            ${
              editing
                ? html`<${Editor} memory=${memory} hasOwnTitle=${hasOwnTitle} onDone=${() => setEditing(false)} />`
                : html`<${Markdown} text=${memory.text} linked=${graph.data?.memories} /><${Warnings} texts=${warnings} />
                ${
                  isChangeable &&
                  html`<p class="actions">
                  <button onClick=${() => setEditing(true)}>Edit</button>
                  ${
                    othersDraft(id) &&
                    html`<button class="primary" onClick=${() => {
                      takeOver(id)
                      setEditing(true)
                    }}>Continue the unsaved draft</button>`
                  }
                  ${isLive && !memory.slot && html`<button ...${act("edit", { pinned: !memory.pinned })}>${memory.pinned ? "Unpin" : "Pin"}</button>`}
                  ${isLive && memory.anchors.length > 0 && html`<button ...${act("edit", { reanchor: true })}>It holds for today's code</button>`}
                  ${
                    isProposal
                      ? html`<button class="primary" ...${decide("accept")}>Accept</button><button ...${decide("reject")}>Reject</button>`
                      : html`<button ...${act(isLive ? "forget" : "restore")}>${isLive ? "Archive" : "Restore"}</button>`
                  }
                  ${isShareable && html`<${Confirm} question="Everyone with access to the project will see it${memory.type === "session" ? " as it stands. What you type in the session from now on is not added" : ""}. That cannot be undone." yes="Yes, share" onYes=${() => action.run(memoryPath(id, "edit"), { scope: "project", version: memory.version })}>Share<//>`}
                </p>`
                }`
            }
          </section>
          ${
            isLive &&
            rivals.map(
              (rival) => html`<${Card} title="In conflict with" key=${rival.id}>
            <${Side} name="This memory" memory=${memory}>
              ${isChangeable && html`<button ...${act("resolve", { rival: rival.id })}>Keep this memory</button>`}
            <//>
            <${Side} name="The other" memory=${rival}>
              ${isChangeable && html`<button ...${act("resolve", { rival: id }, rival.id)}>Keep the other</button>`}
            <//>
            <h3>From the other to this one</h3>
            <${Difference} before=${rival.text} after=${memory.text} />
            ${isChangeable && html`<p class="actions"><button ...${act("resolve", { rival: rival.id, both_hold: true })}>Both hold</button></p>`}
          <//>`,
            )
          }
          <${Card} title="Where it came from"><${Sources} memory=${memory} events=${events} memories=${memories} /><//>
          <${Card} title="History"><${Loaded} from=${history}>${({ versions }) => html`<${Versions} versions=${versions} act=${isChangeable && act} />`}<//><//>
        </div>
        <div>
          <${Card} title="Details"><${Details} memory=${memory} ...${details} /><//>
          <${Card} title="Links" aside=${html`<a href=${href("graph", "", { around: id })}>See in the graph</a>`}>
            <${Loaded} from=${graph}>${(near) => html`<${Links} id=${id} ...${near} />`}<//>
          <//>
        </div>
      </div>`
  }}<//>`
}

/** One memory of a conflict, with the button that keeps it. */
const Side = ({ name, memory, children }) => html`<div class="side-of-conflict" role="group" aria-label=${name}>
  <h3>${name}</h3><${MemoryList} memories=${[memory]} />${children}
</div>`

function Details({ memory, strength, confidence, reads, repeats }) {
  const share = (label, value) => html`<meter aria-label=${label} value=${value} /> ${Math.round(value * 100)} %`
  const rows = {
    Strength: share("Strength", strength),
    Confidence: share("Confidence", confidence),
    Importance: share("Importance", memory.importance),
    Use: `${counted(reads, "read")}, ${counted(repeats, "repeat")}`,
    Type: memory.type,
    Key: memory.key && html`<code>${memory.key}</code>`,
    Anchors:
      memory.anchors.length > 0 &&
      memory.anchors.map(({ file, symbol }) => html`<div><code>${symbol ? `${symbol} in ${file}` : file}</code></div>`),
    Expires: memory.expires && moment(memory.expires),
    Page: html`<code>${memory.path}</code>`,
  }
  return html`<dl>${Object.entries(rows)
    .filter(([, value]) => value)
    .map(([name, value]) => html`<dt key=${name}>${name}</dt><dd key="${name} value">${value}</dd>`)}</dl>`
}

function Links({ id, memories, links }) {
  const notes = new Map()
  for (const { source, type, target } of links) {
    if (source === id) notes.set(target, type.replace("-", " "))
    else if (target === id) notes.set(source, BACKWARDS[type] ?? type)
  }
  if (!notes.size) return html`<p class="quiet">None. Write <code>[[a title]]</code> in its text to add one.</p>`
  return html`<${MemoryList} memories=${memories.filter((each) => notes.has(each.id))} note=${(each) => notes.get(each.id)} />`
}

function Sources({ memory, events, memories }) {
  const isOwn = usePermissions().me.name === savedBy(memory).user
  const agents = useAgents(events.length > 0 && memory.project)
  if (!events.length && !memories.length) {
    return html`<p class="quiet">It was saved by <${Who} ...${savedBy(memory)} /> on ${moment(memory.created)}${isOwn ? ", from no captured event." : ". Other people's events are personal."}</p>`
  }
  return html`<ul class="rows">
      ${events.map(
        (event) => html`<li key=${event.id}>
        <a class="title ${event.kind}" href=${eventLink(event)}>${eventLine(event)}</a>
        <p class="facts"><${EventTags} event=${event} /><span>${agents.labelOf(event.agent)}</span><${Time} at=${event.time} /></p>
      </li>`,
      )}
    </ul>
    ${memories.length > 0 && html`<${MemoryList} memories=${memories} />`}`
}

function Versions({ versions, act }) {
  const shown = versions
    .map((version, at) => ({ ...version, before: versions[at - 1]?.memory }))
    .slice(-VERSIONS_SHOWN)
    .reverse()
  return html`<ol class="rows">
    ${shown.map(
      ({ memory, since, by, user, role, before }, age) => html`<li key=${memory.version}>
      <p class="facts">
        <b>Version ${memory.version}</b><span>by <${Who} origin=${by} user=${user} role=${role} /></span><${Time} at=${since} />
        ${FIELDS.filter((name) => before && before[name] !== memory[name]).map((name) => html`<${Tag}>${name}: ${String(before[name])} → ${String(memory[name])}<//>`)}
        ${age > 0 && act && html`<button class="small" ...${act("restore", { version: memory.version })}>Restore version ${memory.version}</button>`}
      </p>
      ${before && before.text !== memory.text && html`<${Difference} before=${before.text} after=${memory.text} />`}
    </li>`,
    )}
  </ol>`
}
