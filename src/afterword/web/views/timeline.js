// The episodes of all projects and agents, by the day on which each was last worked on.
import { useApi } from "../api.js"
import { html } from "../dom.js"
import { Choice, Empty, Loaded, Pager } from "../parts.js"
import { usePermissions } from "../permissions.js"
import { href, setOptions } from "../route.js"
import { counted, day, moment, period, timeOfDay, weekday } from "../words.js"
import { EpisodeLink, Extent, Status } from "./episode-parts.js"

const PAGE = 30
const FILTERS = ["since", "until", "status", "agent", "words", "here"]

/** The local day that is so many days before today. */
function daysAgo(days) {
  const date = new Date()
  date.setDate(date.getDate() - days)
  return date
}

/** As a date field writes it. */
const dateOf = (date) =>
  [date.getFullYear(), date.getMonth() + 1, date.getDate()].map((part) => `${part}`.padStart(2, "0")).join("-")

/** The periods that people ask for, each with its first and last day. A week begins on Monday. */
function periods() {
  const sinceMonday = (new Date().getDay() + 6) % 7
  const between = (first, last) => ({ since: dateOf(daysAgo(first)), until: dateOf(daysAgo(last)) })
  return [
    ["Any time", { since: "", until: "" }],
    ["Today", between(0, 0)],
    ["Yesterday", between(1, 1)],
    ["This week", between(sinceMonday, 0)],
    ["Last week", between(sinceMonday + 7, sinceMonday + 1)],
    ["Last 30 days", between(29, 0)],
  ]
}

export function Timeline({ project, options }) {
  const { status, agent, words, here, after } = options
  const { projects } = usePermissions()
  const request = { project: project.id, all_projects: !here, status, agent, words, after, ...period(options) }
  const found = useApi("episodes/list", { ...request, limit: PAGE, count: false }, { delay: words ? 150 : 0 })
  const isFiltered = FILTERS.some((name) => options[name])
  return html`
    <h1>Timeline</h1>
    <${Filters} project=${project} options=${options} />
    <${Loaded} from=${found}>${({ episodes, next }) => {
      if (episodes.length)
        return html`<${Days} episodes=${episodes} namesProjects=${!here && projects.length > 1} /><${Pager} older=${next} />`
      return isFiltered || after
        ? html`<${Empty} title="No work matches">Try another period, or <a href=${href("episodes")}>see all work</a>.<//>`
        : html`<${Empty} title="No work yet">Start an agent in this repository, or run <code>afterword import</code>.<//>`
    }}<//>
  `
}

function Filters({ project, options }) {
  const { projects } = usePermissions()
  const change = (changes) => setOptions({ ...changes, after: "" })
  const pick = (name) => ({ value: options[name], onPick: (value) => change({ [name]: value }) })
  const field = (label, name, type) =>
    html`<label class="choice ${type === "search" ? "wide" : ""}">${label}<input type=${type} value=${options[name] ?? ""} onInput=${(event) => change({ [name]: event.target.value })} /></label>`
  const isChosen = ({ since, until }) => since === (options.since ?? "") && until === (options.until ?? "")
  const agents =
    useApi("agents", { project: project.id, all_projects: !options.here }, { follows: false }).data?.agents ?? []
  return html`<div role="search" class="timeline-filters">
    <div class="periods" role="group" aria-label="Period">
      ${periods().map(([name, days]) => html`<button key=${name} aria-pressed=${isChosen(days)} onClick=${() => change(days)}>${name}</button>`)}
    </div>
    <div class="filters">
      ${field("Title, branch or file", "words", "search")}
      ${projects.length > 1 && html`<${Choice} label="Projects" any="All" options=${[["1", `Only ${project.name}`]]} ...${pick("here")} />`}
      <${Choice} label="Agent" any="Any" options=${agents.map(({ name, label }) => [name, label])} ...${pick("agent")} />
      <${Choice} label="Status" any="Any" options=${["open", "done", "dropped"]} ...${pick("status")} />
      ${field("From", "since", "date")}${field("To", "until", "date")}
    </div>
  </div>`
}

function Days({ episodes, namesProjects }) {
  const days = Map.groupBy(episodes, ({ active }) => day(active))
  const names = { [day(daysAgo(0))]: "Today", [day(daysAgo(1))]: "Yesterday" }
  return html`<p class="unseen" role="status">${counted(episodes.length, "episode")}</p>
    ${[...days].map(
      ([date, own]) => html`<section key=${date} class="day" aria-label=${date}>
      <h2>${names[date] ?? weekday(own[0].active)}<small>${date}</small></h2>
      <ol class="rows card">${own.map((episode) => html`<${Row} key=${episode.project + episode.id} episode=${episode} namesProject=${namesProjects} />`)}</ol>
    </section>`,
    )}`
}

function Row({ episode, namesProject }) {
  const { active, started, last_active: lastActive } = episode
  const isResumed = lastActive > active && day(lastActive) !== day(active)
  return html`<li>
    <time datetime=${active} title=${moment(active)}>${timeOfDay(active)}</time>
    <div>
      <${EpisodeLink} episode=${episode} />
      <p class="facts">
        <${Status} episode=${episode} />${namesProject && html`<b>${episode.project}</b>`}<${Extent} episode=${episode} />
        ${day(started) !== day(active) && html`<span>began on ${day(started)}</span>`}
        ${isResumed && html`<span>went on until ${day(lastActive)}</span>`}
      </p>
    </div>
  </li>`
}
