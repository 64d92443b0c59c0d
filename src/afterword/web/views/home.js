import { useApi } from "../api.js"
import { html } from "../dom.js"
import { Markdown } from "../markdown.js"
import { Card, Empty, Loaded, MemoryList, Tag, Time, Warnings } from "../parts.js"
import { usePermissions } from "../permissions.js"
import { href } from "../route.js"
import { counted } from "../words.js"

const OF_THE_HANDOFF = [
  "Handoff",
  "Goal",
  "The user then said",
  "The latest request",
  "Files changed",
  "What did not work",
  "Still failing",
  "Open questions",
  "Next step",
  "In git now",
  "Other open work",
]
const MOST_SHOWN = 6

export function Home({ project }) {
  const { mayWrite, sharing } = usePermissions()
  const shared = sharing(project.id)
  const named = { project: project.id }
  const brief = useApi("context", { ...named, at_checkout: true })
  const attention = useApi("attention", named)
  const pinned = useApi("memories/list", { ...named, pinned: true, limit: MOST_SHOWN })
  const lessons = useApi("memories/list", { ...named, type: "lesson", limit: MOST_SHOWN })
  const all = (options) => html`<a href=${href("memories", "", options)}>See all</a>`
  return html`
    <h1>${project.name}</h1>
    <p class="facts lead">
      <span>${counted(project.memories, "memory", "memories")}</span><span>${counted(project.sessions, "session")}</span>
      ${project.last_active && html`<span>last active <${Time} at=${project.last_active} /></span>`}
      ${project.home && html`<span>shared with ${project.home}${shared?.waiting > 0 && `, ${counted(shared.waiting, "change")} to send`}</span>`}
      ${!mayWrite(project.id) && html`<${Tag}>read only<//>`}
    </p>
    ${shared?.problem && html`<${Warnings} texts=${[shared.problem]} />`}
    <div class="columns">
      <div>
        <${Card} title="Where we left off"><${Loaded} from=${brief}>${({ context }) => html`<${LeftOff} brief=${context} project=${project} />`}<//><//>
        <${Card} title="The next agent's brief" aside=${brief.data && html`<span class="tag">${counted(brief.data.tokens, "token")}</span>`}>
          <${Loaded} from=${brief}>${({ context }) =>
            context
              ? html`<pre class="text brief" tabindex="0">${context}</pre>`
              : html`<${Empty} title="There is nothing to tell yet">Work with an agent here, or run <code>afterword bootstrap</code>.<//>`}<//>
        <//>
      </div>
      <div>
        <${Card} title="Needs attention"><${Loaded} from=${attention}>${(found) => html`<${Attention} ...${found} />`}<//><//>
        <${Card} title="Pinned" aside=${all({ pinned: "1" })}>
          <${Loaded} from=${pinned}>${(found) =>
            found.memories.length
              ? html`<${MemoryList} ...${found} />`
              : html`<${Empty} title="Nothing is pinned">${mayWrite(project.id) ? "Open a memory and pin it, and every brief starts with it." : "Every brief starts with what is."}<//>`}<//>
        <//>
        <${Card} title="Lessons" aside=${all({ type: "lesson" })}>
          <${Loaded} from=${lessons}>${(found) =>
            found.memories.length
              ? html`<${MemoryList} ...${found} />`
              : html`<${Empty} title="No lessons yet">One is learned when a command fails and a similar one works.<//>`}<//>
        <//>
      </div>
    </div>
  `
}

function LeftOff({ brief, project }) {
  const all = brief.replace(/\n<\/afterword-memory>$/, "").split("\n\n## ")
  const sections = all.filter((section) => OF_THE_HANDOFF.includes(section.split("\n")[0]))
  const given = all.find((section) => section.startsWith("Handoff from "))?.replace(/\n.*/, "")
  const [, about, session] = sections[0]?.match(/^Handoff\n(.*) \(session (.*?)\)\./) ?? []
  if (!session) {
    if (given) return html`<${Markdown} text=${`## ${given}`} />`
    return project.sessions
      ? html`<${Empty} title="No recent work to hand off">Older work is under <a href=${href("sessions")}>Sessions</a>.<//>`
      : html`<${Empty} title="No session yet">Start an agent in this repository, or run <code>afterword import</code>.<//>`
  }
  return html`<p class="facts"><span>${about}</span><a href=${href("sessions", session)}>Replay the session</a></p>
    <${Markdown} text=${[...sections.slice(1), given]
      .filter(Boolean)
      .map((section) => `## ${section}`)
      .join("\n\n")} />`
}

function Attention({ proposals, conflicts, anchors, warnings, problems }) {
  const memories = [...new Map([...conflicts, ...anchors, ...proposals].map((memory) => [memory.id, memory])).values()]
  if (!memories.length && !problems.length)
    return html`<${Empty} title="Nothing, as far as a quick look goes"><code>afterword lint</code> checks every memory.<//>`
  return html`<${Warnings} texts=${problems} /><${MemoryList} memories=${memories.slice(0, MOST_SHOWN)} warnings=${warnings} />
    ${memories.length > MOST_SHOWN && html`<p class="facts"><span>There are more. <code>afterword review</code> goes through them all.</span></p>`}`
}
