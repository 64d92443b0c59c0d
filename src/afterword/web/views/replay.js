import { useApi } from "../api.js"
import { html, useEffect, useLayoutEffect, useRef, useState } from "../dom.js"
import { Markdown } from "../markdown.js"
import { Choice, EventTags, eventLine, Failure, hasFailed, Loaded, Tag, Time } from "../parts.js"
import { href, setOptions } from "../route.js"
import { clock, counted, number } from "../words.js"
import { length } from "./sessions.js"

const PART = 2000
const NEARBY = 30
// In milliseconds at normal speed: a pause in a session may have lasted for hours.
const [SHORTEST_STEP, LONGEST_STEP] = [400, 2000]

export function Replay({ project, id, options }) {
  const offset = Math.max(0, parseInt(options.from, 10) || 0)
  const found = useApi("sessions/read", { project: project.id, session: id, offset, limit: PART })
  const isElsewhere =
    found.data && !found.busy && options.at && !found.data.events.some((event) => event.id === options.at)
  useEffect(() => {
    if (isElsewhere && offset + PART < found.data.session.events) setOptions({ from: offset + PART })
  }, [isElsewhere, offset])
  if (!found.data && found.error) return html`<h1>Session</h1><${Failure} error=${found.error} />`
  return html`<${Loaded} from=${found}>${({ session, events, related }) => html`
    <h1>${session.title || "Session"}</h1>
    <p class="facts lead">
      <${Tag} is="agent">${session.agent_label}<//><${Time} at=${session.started} />
      <span>${counted(session.events, "event")} in ${length(session)}</span>
      ${session.branch && html`<code>${session.branch}</code>`}
      ${session.page && html`<a href=${href("memories", session.page)}>Its page</a>`}
    </p>
    ${
      related.length > 0 &&
      html`<nav class="handoffs" aria-label="Handoffs">
      ${related.map(
        (other) => html`<a key=${other.id} class="card" href=${href("sessions", other.id)}>
        <small>${other.id === session.continues ? `← Took over from ${other.agent_label}` : `Handed to ${other.agent_label} →`}</small>${other.title}
      </a>`,
      )}
    </nav>`
    }
    ${events.length > 0 && html`<${Player} key=${events[0].id} events=${events} start=${options.at} />`}
    ${
      (session.events > PART || offset > 0) &&
      html`<p class="actions">
      ${events.length > 0 && html`<span>Events ${number(offset + 1)} to ${number(offset + events.length)}</span>`}
      ${offset > 0 && html`<a class="button" href=${href("sessions", id, { from: Math.max(0, Math.min(offset, session.events) - PART) })}>Earlier</a>`}
      ${offset + PART < session.events && html`<a class="button" href=${href("sessions", id, { from: offset + PART })}>Later</a>`}
    </p>`
    }
  `}<//>`
}

function Player({ events, start }) {
  const find = (id) => events.findIndex((event) => (id ? event.id === id : event.kind === "prompt"))
  const [at, setAt] = useState(Math.max(0, find(start)))
  const [isPlaying, setPlaying] = useState(false)
  const [speed, setSpeed] = useState(1)
  const list = useRef()
  const last = events.length - 1
  const failures = events.flatMap((event, index) => (hasFailed(event) ? [index] : []))

  useEffect(() => void (start && find(start) >= 0 && !isPlaying && setAt(find(start))), [start])
  useEffect(() => {
    // Browsers limit how often the URL may change.
    const step = () => (isPlaying ? setAt(at + 1) : setOptions({ at: events[at].id }))
    if (isPlaying && at === last) return setPlaying(false)
    const gap = isPlaying ? Date.parse(events[at + 1].time) - Date.parse(events[at].time) : 0
    const timer = setTimeout(step, Math.min(Math.max(gap, SHORTEST_STEP), LONGEST_STEP) / (isPlaying ? speed : 1))
    return () => clearTimeout(timer)
  }, [at, isPlaying, speed])
  useLayoutEffect(() => {
    const row = list.current.querySelector("[aria-current]")
    list.current.scrollTop = row.offsetTop - list.current.clientHeight / 2
  }, [at])

  const play = () => {
    setAt(at === last ? 0 : at)
    setPlaying(!isPlaying)
  }
  const first = Math.max(0, at - NEARBY)
  return html`
    <section class="card player" aria-label="Timeline">
      <div class="actions">
        <button class="primary" onClick=${play}>${isPlaying ? "Pause" : "Play"}</button>
        <button disabled=${!failures.length} onClick=${() => setAt(failures.find((index) => index > at) ?? failures[0])}>Next failure (${failures.length})</button>
        <${Choice} label="Speed" value=${speed} options=${[1, 2, 4, 16].map((times) => [times, `${times}×`])} onPick=${(times) => setSpeed(Number(times))} />
        <span class="quiet position">${number(at + 1)} of ${number(events.length)} · ${clock(events[at].time)}</span>
      </div>
      <svg class="marks" viewBox="0 0 ${Math.max(last, 1)} 10" preserveAspectRatio="none" aria-hidden="true">
        ${["tool", "reply", "prompt", "failed"].map((kind) => {
          const own = events.flatMap((event, index) =>
            (hasFailed(event) ? "failed" : event.kind) === kind
              ? [`M${index} 10V${kind === "tool" ? 6 : kind === "reply" ? 4 : 0}`]
              : [],
          )
          return html`<path class=${kind} d=${own.join("")} />`
        })}
      </svg>
      <input type="range" aria-label="Position" aria-valuetext=${`Event ${at + 1}, ${events[at].kind}`} min="0" max=${last} value=${at} onInput=${(event) => setAt(Number(event.target.value))} />
      <p class="legend"><span class="prompt">prompt</span><span class="reply">reply</span><span class="tool">tool call</span><span class="failed">failure</span></p>
    </section>
    <div class="replay">
      <ol class="card steps" ref=${list} aria-label="Events">
        ${events.slice(first, at + NEARBY).map(
          (event, step) => html`<li key=${event.id}>
          <button class="${event.kind} ${hasFailed(event) ? "failed" : ""}" aria-current=${first + step === at ? "step" : null} tabindex=${first + step === at ? 0 : -1} onClick=${() => setAt(first + step)}>
            <time>${clock(event.time)}</time><span>${hasFailed(event) && "✕ "}${event.kind === "start" ? "The session starts" : event.kind === "end" ? "The session ends" : eventLine(event)}</span>
          </button>
        </li>`,
        )}
      </ol>
      <${Shown} event=${events[at]} />
    </div>
  `
}

const Shown = ({ event }) => html`<section class="card shown" aria-label="The event" tabindex="0">
  <p class="facts"><${EventTags} event=${event} />${event.exit_code > 0 && html`<span>exit ${event.exit_code}</span>`}${event.kind === "commit" && event.commit && html`<code>${event.commit.split(" ")[0]}</code>`}${event.kind === "error" && html`<span>${event.title}</span>`}${event.files?.map((file) => html`<code>${file}</code>`)}</p>
  ${event.kind === "tool" && (event.command || event.title) && html`<pre class="text command">${event.command ? `$ ${event.command}` : event.title}</pre>`}
  ${event.text && (["reply", "subagent", "plan", "summary"].includes(event.kind) ? html`<${Markdown} text=${event.text} />` : html`<pre class="text ${event.kind}">${event.text}</pre>`)}
  ${event.plan && html`<ul>${event.plan.map((step) => html`<li>${step.text} <${Tag}>${step.progress ?? "pending"}<//></li>`)}</ul>`}
</section>`
