import { useAgents } from "../agents.js"
import { useApi } from "../api.js"
import { html } from "../dom.js"
import { Card, Choice, Empty, Loaded } from "../parts.js"
import { usePermissions } from "../permissions.js"
import { setOptions } from "../route.js"
import { number, STATUSES } from "../words.js"

const DAY = 86400000
const COLOURS = 6
// A status has the colour of its tag, where that has one.
const STATUS_COLOURS = { active: 0, stale: 2, superseded: 3, archived: 5, proposed: 1 }
const RANGES = [
  ["30", "30 days"],
  ["90", "90 days"],
  ["365", "A year"],
  ["1825", "Five years"],
]
const sum = (values) => values.reduce((total, value) => total + value, 0)
const compact = (value) => value.toLocaleString("en", { notation: "compact" })

export function Charts({ project, options }) {
  const days = RANGES.find(([days]) => days === options.days)?.[0] ?? "30"
  const { me } = usePermissions()
  const agents = useAgents(project.id)
  const found = useApi("stats", { project: project.id, days: Number(days) })
  return html`
    <h1>Charts</h1>
    <div class="filters"><${Choice} label="Period" value=${days} options=${RANGES} onPick=${(days) => setOptions({ days })} /></div>
    <${Loaded} from=${found}>${(stats) => {
      const overTime = (table) => bucketed(table, stats.first_day, stats.last_day)
      const tiers = ["episodic", "semantic", "procedural"].map((tier) => [tier, stats.memories[tier] ?? {}])
      return html`<div class="charts">
        <${Chart} title="Activity by agent" unit="events" bars=${overTime(stats.events)} nameOf=${agents.labelOf}>Choose a longer period, or start an agent in this repository.<//>
        <${Chart} title="Memories by tier and status" unit="memories" bars=${tiers} order=${STATUSES} colours=${STATUS_COLOURS}>Save one with <code>afterword remember</code>.<//>
        <${Chart} title="Tokens given to agents" unit="tokens" bars=${overTime(stats.recall_tokens)}>Briefs and hints are counted here once an agent starts.<//>
        ${me.is_owner && html`<${Chart} title="LLM spend, in all projects" unit="tokens" bars=${overTime(stats.llm_tokens)}>Afterword needs no LLM. The <code>llm</code> setting switches one on.<//>`}
      </div>`
    }}<//>
  `
}

/** A bar for each day, week or month, named by its first day. */
function bucketed(table, firstDay, lastDay) {
  const [first, last] = [firstDay, lastDay].map(Date.parse)
  const step = DAY * (last - first > 400 * DAY ? 30 : last - first > 100 * DAY ? 7 : 1)
  const bars = Array.from({ length: Math.floor((last - first) / step) + 1 }, (_, at) => [
    new Date(first + at * step).toISOString().slice(0, 10),
    Object.create(null),
  ])
  for (const [day, amounts] of Object.entries(table)) {
    const bar = bars[Math.floor((Date.parse(day) - first) / step)]?.[1] ?? {}
    for (const [label, amount] of Object.entries(amounts)) bar[label] = (bar[label] ?? 0) + amount
  }
  return bars
}

function Chart({ title, unit, bars, order, colours, nameOf = String, children }) {
  const colour = (label, at) => `colour-${colours?.[label] ?? at % COLOURS}`
  const series = order ?? [...new Set(bars.flatMap(([, amounts]) => Object.keys(amounts)))].sort()
  const totals = bars.map(([, amounts]) => sum(Object.values(amounts)))
  if (!sum(totals)) return html`<${Card} title=${title}><${Empty} title="Nothing to show">${children}<//><//>`
  const size = 10 ** Math.floor(Math.log10(Math.max(...totals)))
  const top = Math.ceil(Math.max(...totals) / size / 2) * size * 2
  const names = bars.length > 3 ? [0, bars.length >> 1, bars.length - 1] : [0, 1, 2]
  return html`<${Card} title=${title} aside=${html`<span class="quiet">${number(sum(totals))} ${unit}</span>`}>
    <div class="chart ${order ? "few" : ""}" role="img" aria-label="${title}: the figures are in the table below">
      <div class="scale">${[top, top / 2, 0].map((value) => html`<span>${compact(value)}</span>`)}</div>
      <div class="bars">
        ${bars.map(
          ([
            name,
            amounts,
          ]) => html`<div title=${[name, ...series.filter((label) => amounts[label]).map((label) => `${nameOf(label)}: ${number(amounts[label])}`)].join("\n")}>
          ${series.map((label, at) => amounts[label] > 0 && html`<span class=${colour(label, at)} style=${{ height: `${(amounts[label] / top) * 100}%` }} />`)}
        </div>`,
        )}
      </div>
      <div class="names">${names.map((at) => html`<span>${bars[at][0]}</span>`)}</div>
    </div>
    <p class="legend">${series.map((label, at) => html`<span class=${colour(label, at)}>${nameOf(label)}</span>`)}</p>
    <details>
      <summary>As a table</summary>
      <table>
        <thead><tr><th>${order ? "Tier" : "From"}</th>${series.map((label) => html`<th>${nameOf(label)}</th>`)}</tr></thead>
        <tbody>${bars.filter((_, at) => totals[at]).map(([name, amounts]) => html`<tr><th scope="row">${name}</th>${series.map((label) => html`<td>${number(amounts[label] ?? 0)}</td>`)}</tr>`)}</tbody>
      </table>
    </details>
  <//>`
}
