import { useAgents } from "../agents.js"
import { useApi } from "../api.js"
import { html, useLayoutEffect, useRef } from "../dom.js"
import { Attribution, Choice, Empty, eventLink, Loaded, Tag, Time, Warnings } from "../parts.js"
import { usePermissions } from "../permissions.js"
import { href, setOptions } from "../route.js"
import { clip, counted, period, STATUSES, TYPES, withoutEmphasis } from "../words.js"

const KINDS = ["prompt", "reply", "tool", "subagent", "plan", "summary", "commit", "error"]
const NARROW = 736
const PARTS = {
  passage: "its words match",
  turn: "its turn matches",
  session: "its session matches",
  keyword: "its words match",
  meaning: "it means much the same",
  exact: "an exact name, path or error",
  date: "it is from the time named",
  graph: "a better result leads to it",
  "not its best": "a neighbour matches better",
  "last word": "it is the later answer",
  saved: "someone saved it",
  recency: "it is recent",
  importance: "its importance",
  confidence: "its confidence",
  use: "it has been used",
  fading: "it has gone untouched",
}

export function Search({ project, options }) {
  const { q = "", type, status, mode, agent, file } = options
  const box = useRef()
  const agents = useAgents(project.id)
  const startsOpen = useRef(innerWidth > NARROW || Object.keys(options).length > 1).current
  const filters = { type, status, mode, agent, file, ...period(options) }
  const found = useApi(
    q.trim() && "search",
    { project: project.id, query: q, limit: 30, explain: true, ...filters },
    { delay: 120 },
  )
  useLayoutEffect(() => box.current.focus(), [])
  const field = (label, name, kind = "text") =>
    html`<label class="choice">${label}<input type=${kind} value=${options[name] ?? ""} onInput=${(event) => setOptions({ [name]: event.target.value })} /></label>`
  const pick = (name) => ({ value: options[name], onPick: (value) => setOptions({ [name]: value }) })
  return html`
    <h1>Search</h1>
    <div role="search" onKeyDown=${moveAmongResults}>
      <input ref=${box} class="query" type="search" aria-label="Search" placeholder="A question, a name, a path or an error" value=${q} onInput=${(event) => setOptions({ q: event.target.value })} />
      <details open=${startsOpen}><summary>Filters</summary><div class="filters">
        <${Choice} label="Type" any="Any" options=${[...TYPES, ...KINDS]} ...${pick("type")} />
        <${Choice} label="Status" any="Active or stale" options=${STATUSES} ...${pick("status")} />
        <${Choice} label="Mode" any="Hybrid" options=${["keyword", "semantic", "graph"]} ...${pick("mode")} />
        <${Choice} label="Agent" any="Any" options=${agents.choices} ...${pick("agent")} />
        ${field("File or folder", "file")}
        <div class="period">${field("From", "since", "date")}${field("To", "until", "date")}</div>
      </div></details>
      ${
        q.trim()
          ? html`<${Loaded} from=${found}>${(data) => html`<${Results} ...${data} agents=${agents} />`}<//>`
          : html`<${Empty} title="Search memories, prompts, replies and commands">Try “what did we decide last week”. Press <kbd>/</kbd> anywhere to come here, and <kbd>↓</kbd> to reach the results.<//>`
      }
    </div>
  `
}

function moveAmongResults(event) {
  const stops = [...event.currentTarget.querySelectorAll(".query, a.title")]
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key]
  if (step && stops.includes(event.target)) {
    event.preventDefault()
    stops[stops.indexOf(event.target) + step]?.focus()
  }
}

function Results({ results, mode, agents }) {
  if (!results.length) return html`<${Empty} title="Nothing matches">Try other words, or fewer filters.<//>`
  return html`<p class="facts" role="status"><span>${counted(results.length, "result")}, by ${mode === "hybrid" ? "keyword and meaning" : mode}</span></p>
    <ol class="rows card">${results.map((result) => html`<${Result} key=${result.id} result=${result} agents=${agents} />`)}</ol>`
}

// An excerpt is shown on one line, where a heading's signs would be noise.
const HEADING = /^#{1,6} +(.*[^:\s]):?$/gm

function Result({ result, agents }) {
  const { parts, via, matched = [] } = result.explanation
  const isEvent = KINDS.includes(result.type)
  const isShared = usePermissions().isShared(result.project)
  const isAttributed = result.role || result.last_edit || (isShared && !isEvent)
  const opens = result.text.replace(/\s+/g, " ").includes(result.title.replace(/^\$ |…$/g, "").slice(0, 30))
  const text = result.type === "tool" ? result.text : withoutEmphasis(result.text).replace(HEADING, "$1:")
  const most = Math.max(...Object.values(parts).map(Math.abs))
  return html`<li>
    <a class="title ${result.type}" href=${isEvent ? eventLink(result) : href("memories", result.id)}>${marked(opens ? excerpt(text, matched) : result.title, matched)}</a>
    ${!opens && html`<p class="excerpt">${marked(excerpt(text, matched), matched)}</p>`}
    <${Warnings} texts=${result.warnings} />
    <div class="facts">
      <${Tag} is=${result.type} />${isAttributed ? html`<${Attribution} ...${result} scope=${isEvent ? "personal" : result.scope} />` : html`<${Time} at=${result.time} />`}
      ${result.agent && html`<span>${agents.labelOf(result.agent)}</span>`}
      ${result.episode && html`<a href=${href("episodes", result.episode.id, { at: result.id })}>Episode: ${clip(result.episode.title, 50)}</a>`}
      <details class="score">
        <summary>score ${result.score.toFixed(2)}</summary>
        <table class="parts"><tbody>
          ${Object.entries(parts)
            .toSorted((a, b) => b[1] - a[1])
            .map(
              ([name, value]) => html`<tr>
            <th scope="row">${PARTS[name] ?? name}</th><td>${value > 0 && "+"}${value.toFixed(3)}</td>
            <td><span class="bar ${value < 0 ? "less" : ""}" style=${{ width: `${(Math.abs(value) / most) * 6}rem` }} /></td>
          </tr>`,
            )}
        </tbody></table>
        ${via && html`<p>By way of: ${via}</p>`}
      </details>
    </div>
  </li>`
}

function excerpt(text, words) {
  const first = Math.min(text.length, ...words.map((word) => text.indexOf(word)))
  const start = text.length > 320 && first > 160 && first < text.length ? text.indexOf(" ", first - 80) + 1 : 0
  const isCut = text.length > start + 320
  const shown = text.slice(start, start + 320)
  return `${start ? "…" : ""}${isCut ? shown.replace(/\s\S{0,30}$/, "") : shown}${isCut ? "…" : ""}`
}

/** The text with its `code` as code, and the words that matched marked. */
function marked(text, words) {
  const withMarks = (part) =>
    part.split(/([\p{L}\p{N}\p{M}]+)/u).map((word) => (words.includes(word) ? html`<mark>${word}</mark>` : word))
  return text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? html`<code>${withMarks(part)}</code>` : withMarks(part)))
}
