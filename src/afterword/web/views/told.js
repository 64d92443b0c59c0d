// What agents were told: the sessions, and each one's briefs and hints as they were given.
import { useAction, useApi } from "../api.js"
import { html, useLayoutEffect, useRef, useState } from "../dom.js"
import { Card, Empty, Failure, Inline, Loaded, Pager, Tag, Time } from "../parts.js"
import { usePermissions } from "../permissions.js"
import { href } from "../route.js"
import { counted, moment, number } from "../words.js"

const PAGE = 50
const HANDOFF_PREFIX = "handoff:"
const MARKABLE = ["handoff", "finding", "memory"]
const HOW_COUNTED = "Tokens are an estimate: the text's bytes, divided by four."

const about = (tokens) => `about ${counted(tokens, "token")}`
const titleOf = (session) => session.title || "No prompt yet"

function amounts({ briefs, hints, notices }) {
  const counts = Object.entries({ brief: briefs, hint: hints, notice: notices })
  return counts.flatMap(([noun, count]) => (count ? [counted(count, noun)] : [])).join(", ")
}

const SessionFacts = ({ session }) => html`
  <${Tag} is="agent">${session.agent_label}<//>
  ${session.last_told && html`<${Time} at=${session.last_told} /><span>${amounts(session)}</span><span>${about(session.tokens)}</span>`}
  ${session.branch && html`<code>${session.branch}</code>`}
`

export function ToldSessions({ project, options }) {
  const found = useApi("told/list", { project: project.id, after: options.after, limit: PAGE + 1 })
  const marked = useApi("dismissals/list", { project: project.id })
  return html`
    <h1>What agents were told</h1>
    <p class="facts lead">Each of your sessions' briefs and hints. Nobody else sees them. ${HOW_COUNTED}</p>
    <div class="columns">
      <div><${Loaded} from=${found}>${({ sessions }) => html`<${SessionList} sessions=${sessions} />`}<//></div>
      <${Card} title="No longer told">
        <${Loaded} from=${marked}>${({ dismissals }) => html`<${MarkedList} project=${project} marks=${dismissals} />`}<//>
      <//>
    </div>
  `
}

function SessionList({ sessions }) {
  if (!sessions.length)
    return html`<${Empty} title="Nothing has been told here yet">The record begins with an agent's next session. It stays on the machine where the agent runs, and imported sessions have none.<//>`
  return html`<ul class="rows card">
      ${sessions.slice(0, PAGE).map(
        (session) => html`<li key=${session.id}>
        <a class="title" href=${href("told", session.id)}><${Inline} text=${titleOf(session)} /></a>
        <p class="facts"><${SessionFacts} session=${session} /></p>
      </li>`,
      )}
    </ul>
    <${Pager} older=${sessions[PAGE] && sessions[PAGE - 1].id} />`
}

function MarkedList({ project, marks }) {
  const action = useAction()
  const mayUndo = useMayMark(project)
  if (!marks.length) return html`<p class="quiet">Nothing. Open a session, and mark a part as wrong or useless.</p>`
  return html`<${Failure} error=${action.error} />
    <ul class="rows">
      ${marks.map(
        (mark) => html`<li key=${mark.id}>
        <${Inline} text=${mark.title} />
        <p class="facts">
          <${Tag}>${mark.kind}<//><${Tag} is=${mark.reason} /><span>${mark.effect}</span>
          ${mayUndo(mark) && html`<button class="small" aria-label="Undo: ${mark.title}" ...${action.button("dismissals/undo", { project: project.id, id: mark.id })}>Undo</button>`}
        </p>
      </li>`,
      )}
    </ul>`
}

/** A finding's or a handoff's mark is a write to its project. A memory's can be the user's own affair. */
function useMayMark(project) {
  const { me, mayWrite } = usePermissions()
  return ({ kind }) => me.is_owner || mayWrite(project.id) || (kind === "memory" && me.role !== "reader")
}

export function Told({ project, id, options }) {
  const offset = Math.max(0, parseInt(options.from, 10) || 0)
  const found = useApi("told/read", { project: project.id, session: id, offset, limit: PAGE + 1 })
  if (!found.data && found.error) return html`<h1>What this session was told</h1><${Failure} error=${found.error} />`
  return html`<${Loaded} from=${found}>${({ session, told }) => html`
    <h1>What this session was told</h1>
    <p class="facts lead">
      <a href=${href("sessions", session.id)}><${Inline} text=${titleOf(session)} /></a>
      <${SessionFacts} session=${session} />
    </p>
    ${
      session.last_told
        ? html`<p class="quiet told-key">Each text is exactly as the agent got it. Mark a part as wrong or useless, and agents are not told it again. A mark on a finding covers the whole reply or plan that it is from. ${HOW_COUNTED}</p>`
        : html`<${Empty} title="Nothing is recorded as told to this session">It got nothing, or it was imported, or it ran on another machine.<//>`
    }
    ${told.slice(0, PAGE).map((each, at) => html`<${Telling} key=${offset + at} project=${project} session=${session} telling=${each} position=${offset + at + 1} />`)}
    ${
      (offset > 0 || told[PAGE]) &&
      html`<nav class="actions" aria-label="Pages">
      ${offset > 0 && html`<a class="button" href=${href("told", id, { from: Math.max(0, offset - PAGE) })} onClick=${() => scrollTo(0, 0)}>Earlier</a>`}
      ${told[PAGE] && html`<a class="button" href=${href("told", id, { from: offset + PAGE })} onClick=${() => scrollTo(0, 0)}>Later</a>`}
    </nav>`
    }
  `}<//>`
}

function Telling({ project, session, telling, position }) {
  const name = `${telling.kind[0].toUpperCase()}${telling.kind.slice(1)}${telling.subagent ? " to a subagent" : ""}`
  return html`<section class="card telling" aria-label="${number(position)}. ${name}">
    <h2>${name}, <span><${Inline} text=${telling.occasion} /></span></h2>
    <p class="facts">
      <time datetime=${telling.time}>${moment(telling.time)}</time><span>${about(telling.tokens)}</span>
      ${telling.event && html`<a href=${href("sessions", session.id, { at: telling.event })}>This moment in the replay</a>`}
    </p>
    ${
      telling.parts.length
        ? html`<ol>${telling.parts.map((part, at) => html`<${Part} key=${at} project=${project} part=${part} />`)}</ol>`
        : html`<p class="quiet">Its text is no longer kept: see the setting <code>output_days</code>.</p>`
    }
  </section>`
}

function Part({ project, part }) {
  const hasNote = part.why && !part.is_continued
  return html`<li class="part of-${part.kind} ${part.dismissed ? "dismissed" : ""}">
    <pre>${part.text.replace(/^\n+|\n+$/g, "")}</pre>
    ${hasNote && html`<${Note} project=${project} part=${part} />`}
  </li>`
}

/** What a part is, what it cost, why it was chosen, and the buttons that stop it. */
function Note({ project, part }) {
  const mayMark = useMayMark(project)
  const link = linkTo(part)
  const isRetired = !part.dismissed && part.status && part.status !== "active"
  return html`<div class="note">
    <p class="facts">
      ${link ? html`<a href=${link}>${part.kind}</a>` : html`<b>${part.kind}</b>`}<span>${about(part.tokens)}</span>
      ${isRetired && html`<${Tag} is=${part.status}>now ${part.status}<//>`}
      ${part.dismissed && html`<${Tag} is=${part.dismissed}>marked ${part.dismissed}<//>`}
    </p>
    <p><${Inline} text=${part.why} />${part.matched.length > 0 && ` Words in common: ${part.matched.join(", ")}.`}</p>
    ${MARKABLE.includes(part.kind) && mayMark(part) && html`<${MarkButtons} project=${project} part=${part} />`}
  </div>`
}

function linkTo({ kind, id, session, project }) {
  if (kind === "finding") return session && href("sessions", session, { at: id })
  if (kind === "memory") return project && href("memories", id, {}, project)
  return id.startsWith(HANDOFF_PREFIX) && href("episodes", id.slice(HANDOFF_PREFIX.length))
}

function MarkButtons({ project, part }) {
  const action = useAction()
  const [done, setDone] = useState()
  const group = useRef()
  // The button that had the focus has given way to another.
  useLayoutEffect(() => {
    if (done && document.activeElement === document.body) group.current.querySelector("button").focus()
  }, [part.dismissed])
  const mark = async (path, reason) => {
    if (action.busy) return
    const reply = await action.run(path, { project: project.id, id: part.id, reason })
    if (reply) setDone(reply)
  }
  const button = (label, path, reason) =>
    html`<button key=${label} class="small" aria-disabled=${action.busy} onClick=${() => mark(path, reason)}>${label}</button>`
  return html`<p class="actions" ref=${group}>
      ${part.dismissed ? button("Undo", "dismissals/undo") : [button("Wrong", "dismissals", "wrong"), button("Useless", "dismissals", "useless")]}
    </p>
    <p role="status">${done?.reason === part.dismissed && done.effect}</p>
    <${Failure} error=${action.error} />`
}
