// A session, one event at a time. The controls span all of it, though only a part of a long one is loaded.
import { useApi } from "../api.js"
import { html, useEffect, useLayoutEffect, useRef, useState } from "../dom.js"
import { Markdown } from "../markdown.js"
import { Choice, EventTags, eventLine, Failure, hasFailed, Loaded, Tag, Time } from "../parts.js"
import { href, route, setOptions } from "../route.js"
import { clock, counted, number } from "../words.js"
import { EpisodeLink } from "./episode-parts.js"
import { length, ShareSession } from "./sessions.js"

const PART = 1000
const NEARBY = 30
const MOST_EPISODES = 10
// In milliseconds at normal speed: a pause in a session may have lasted for hours.
const [SHORTEST_STEP, LONGEST_STEP] = [400, 2000]
const MARK_TOPS = { tool: 6, reply: 4, prompt: 0, failed: 0 }

export function Replay({ project, id, options }) {
  // Which part to load: that around an event, or that from an offset.
  const [part, setPart] = useState({ around: options.at })
  const found = useApi("sessions/read", { project: project.id, session: id, limit: PART, ...part })
  const work = useApi("episodes/list", { project: project.id, session: id, limit: MOST_EPISODES, count: false })
  const episodes = work.data?.episodes.toReversed() ?? []
  if (!found.data && found.error) return html`<h1>Session</h1><${Failure} error=${found.error} />`
  return html`<${Loaded} from=${found}>${({ session, related, events }) => html`
    <h1>${session.title || "Session"}</h1>
    <div class="facts lead">
      <${Tag} is="agent">${session.agent_label}<//><${Time} at=${session.started} />
      <span>${counted(session.events, "event")} in ${length(session)}</span>
      ${session.branch && html`<code>${session.branch}</code>`}
      ${session.page && html`<a href=${href("memories", session.page)}>Its page</a>`}
      <a href=${href("told", session.id)}>What it was told</a>
      <${ShareSession} project=${project} session=${session} />
    </div>
    ${
      episodes.length > 0 &&
      html`<nav class="facts part-of" aria-label="Episodes">
      <span>Part of</span>${episodes.map((episode) => html`<${EpisodeLink} key=${episode.id} episode=${episode} />`)}
    </nav>`
    }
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
    ${events.length > 0 && html`<${Player} loaded=${found.data} isLoading=${found.busy} linked=${options.at} part=${part} setPart=${setPart} />`}
  `}<//>`
}

/**
 * Holds the position in the whole session, and has the part around it loaded.
 * It follows the event that the URL names, and `isMissing` says that the session has no such event.
 */
function usePosition({ loaded, isLoading, linked, part, setPart }) {
  const { events, offset, session } = loaded
  const opening = loaded.turns[0] ?? 0
  const positionOf = (id) => {
    const index = events.findIndex((event) => event.id === id)
    return index < 0 ? null : offset + index
  }
  const [at, setAt] = useState(() => positionOf(linked) ?? opening)
  // The last event that the URL has named and the position has followed.
  const followed = useRef(linked)
  const isAwaited = Boolean(linked) && linked !== followed.current
  const isMissing = Boolean(linked) && part.around === linked && !isLoading && positionOf(linked) === null

  useEffect(() => {
    if (!linked) followed.current = linked
    if (!isAwaited) return
    const position = positionOf(linked)
    if (position === null && !isMissing) return setPart({ around: linked })
    followed.current = linked
    setAt(position ?? opening)
  }, [linked, loaded, isMissing])

  const lacksEarlier = offset > 0 && at < offset + NEARBY
  const lacksLater = offset + events.length < session.events && at >= offset + events.length - NEARBY
  useEffect(() => {
    if (!isAwaited && !isLoading && (lacksEarlier || lacksLater)) setPart({ offset: Math.max(0, at - PART / 2) })
  }, [at, isAwaited, isLoading, lacksEarlier, lacksLater])

  const showInUrl = (event) => {
    // A link that was followed meanwhile comes first, and one that led nowhere stays until the position moves.
    if (route.get().options.at !== followed.current || (isMissing && at === opening)) return
    followed.current = event.id
    setOptions({ at: event.id })
  }
  return { at, setAt, isMissing, showInUrl }
}

function Player(props) {
  const { events, offset, session, failures } = props.loaded
  const { at, setAt, isMissing, showInUrl } = usePosition(props)
  const [isPlaying, setPlaying] = useState(false)
  const [speed, setSpeed] = useState(1)
  const last = Math.max(session.events, offset + events.length) - 1
  // Either is undefined while its part loads.
  const [event, next] = [events[at - offset], events[at - offset + 1]]

  useEffect(() => {
    if (isPlaying && at >= last) return setPlaying(false)
    if (!isPlaying || !event || !next) return
    const gap = Date.parse(next.time) - Date.parse(event.time)
    const timer = setTimeout(() => setAt(at + 1), Math.min(Math.max(gap, SHORTEST_STEP), LONGEST_STEP) / speed)
    return () => clearTimeout(timer)
  }, [at, isPlaying, speed, next?.id])
  useEffect(() => {
    if (isPlaying || !event) return
    // Browsers limit how often the URL may change.
    const timer = setTimeout(() => showInUrl(event), SHORTEST_STEP)
    return () => clearTimeout(timer)
  }, [event?.id, isPlaying])

  const play = () => {
    setAt(at === last ? 0 : at)
    setPlaying(!isPlaying)
  }
  return html`
    ${isMissing && html`<p class="notice" role="alert">This session has no such event. It may have been purged.</p>`}
    <section class="card player" aria-label="Player">
      <div class="actions">
        <button class="primary" onClick=${play}>${isPlaying ? "Pause" : "Play"}</button>
        <button disabled=${!failures.length} onClick=${() => setAt(failures.find((position) => position > at) ?? failures[0])}>Next failure (${number(failures.length)})</button>
        <${Choice} label="Speed" value=${speed} options=${[1, 2, 4, 16].map((times) => [times, `${times}×`])} onPick=${(times) => setSpeed(Number(times))} />
        <span class="quiet position">${number(at + 1)} of ${number(last + 1)}${event && ` · ${clock(event.time)}`}</span>
      </div>
      <${Marks} loaded=${props.loaded} last=${last}>
        <input type="range" aria-label="Position" aria-valuetext=${`Event ${at + 1}${event ? `, ${event.kind}` : ""}`} min="0" max=${last} value=${at} onInput=${({ target }) => setAt(Number(target.value))} />
      <//>
    </section>
    <div class="replay" aria-busy=${!event}>
      <${Steps} events=${events} offset=${offset} at=${at} setAt=${setAt} />
      ${event ? html`<${Shown} event=${event} />` : html`<p class="card shown loading">Loading…</p>`}
    </div>
  `
}

/** Where the prompts and failures are, above the slider. A session that is loaded whole has its other events marked too. */
function Marks({ loaded, last, children }) {
  const { events, turns, failures } = loaded
  const positions = (kind) => events.flatMap((event, index) => (event.kind === kind ? [index] : []))
  const others = events.length > last ? { tool: positions("tool"), reply: positions("reply") } : {}
  const marks = Object.entries({ ...others, prompt: turns, failed: failures })
  const names = { prompt: "prompt", reply: "reply", tool: "tool call", failed: "failure" }
  return html`<svg class="marks" viewBox="0 0 ${Math.max(last, 1)} 10" preserveAspectRatio="none" aria-hidden="true">
      ${marks.map(([kind, own]) => html`<path class=${kind} d=${own.map((position) => `M${position} 10V${MARK_TOPS[kind]}`).join("")} />`)}
    </svg>
    ${children}
    <p class="legend">${marks.map(([kind]) => html`<span class=${kind}>${names[kind]}</span>`)}</p>`
}

function Steps({ events, offset, at, setAt }) {
  const list = useRef()
  const first = Math.max(offset, at - NEARBY)
  const nearby = events.slice(first - offset, Math.max(0, at + NEARBY - offset))
  useLayoutEffect(() => {
    const row = list.current.querySelector("[aria-current]")
    if (row) list.current.scrollTop = row.offsetTop - list.current.clientHeight / 2
  }, [at, offset])
  const line = (event) => ({ start: "The session starts", end: "The session ends" })[event.kind] ?? eventLine(event)
  return html`<ol class="card steps" ref=${list} aria-label="Events">
    ${nearby.map(
      (event, step) => html`<li key=${event.id}>
      <button class="${event.kind} ${hasFailed(event) ? "failed" : ""}" aria-current=${first + step === at ? "step" : null} tabindex=${first + step === at ? 0 : -1} onClick=${() => setAt(first + step)}>
        <time>${clock(event.time)}</time><span>${hasFailed(event) && "✕ "}${line(event)}</span>
      </button>
    </li>`,
    )}
  </ol>`
}

const Shown = ({ event }) => html`<section class="card shown" aria-label="The event" tabindex="0">
  <p class="facts"><${EventTags} event=${event} />${event.exit_code > 0 && html`<span>exit ${event.exit_code}</span>`}${event.kind === "commit" && event.commit && html`<code>${event.commit.split(" ")[0]}</code>`}${event.kind === "error" && html`<span>${event.title}</span>`}${event.files?.map((file) => html`<code>${file}</code>`)}</p>
  ${event.kind === "tool" && (event.command || event.title) && html`<pre class="text command">${event.command ? `$ ${event.command}` : event.title}</pre>`}
  ${event.text && event.kind !== "episode" && (["reply", "subagent", "plan", "summary"].includes(event.kind) ? html`<${Markdown} text=${event.text} />` : html`<pre class="text ${event.kind}">${event.text}</pre>`)}
  ${event.kind === "episode" && html`<p>${eventLine(event)}</p>`}
  ${event.plan && html`<ul>${event.plan.map((step) => html`<li>${step.text} <${Tag}>${step.progress ?? "pending"}<//></li>`)}</ul>`}
</section>`
