import { useApi } from "../api.js"
import { html } from "../dom.js"
import { Empty, Inline, Loaded, Tag, Time } from "../parts.js"
import { href } from "../route.js"
import { counted, span } from "../words.js"

const PAGE = 50

export const length = (session) => span((Date.parse(session.last_active) - Date.parse(session.started)) / 1000)

export function Sessions({ project, options }) {
  const found = useApi("sessions/list", { project: project.id, after: options.after, limit: PAGE + 1 })
  return html`
    <h1>Sessions</h1>
    <${Loaded} from=${found}>${({ sessions }) => {
      if (!sessions.length)
        return html`<${Empty} title="No sessions yet">Start an agent in this repository, or run <code>afterword import</code>.<//>`
      const label = (id) => sessions.find((each) => each.id === id)?.agent_label ?? "another session"
      return html`<ul class="rows card">
          ${sessions.slice(0, PAGE).map(
            (session) => html`<li key=${session.id}>
            <a class="title" href=${href("sessions", session.id)}><${Inline} text=${session.title || "Untitled"} /></a>
            <p class="facts">
              <${Tag} is="agent">${session.agent_label}<//>${session.forgotten && html`<${Tag} is="archived">forgotten<//>`}
              <${Time} at=${session.last_active} /><span>${counted(session.events, "event")} in ${length(session)}</span>
              ${session.branch && html`<code>${session.branch}</code>`}
              ${session.continues && html`<a href=${href("sessions", session.continues)}>← took over from ${label(session.continues)}</a>`}
              ${session.continued_by.map((id) => html`<a key=${id} href=${href("sessions", id)}>handed to ${label(id)} →</a>`)}
            </p>
          </li>`,
          )}
        </ul>
        ${sessions[PAGE] && html`<a class="button" href=${href("sessions", "", { after: sessions[PAGE - 1].id })} onClick=${() => scrollTo(0, 0)}>Older</a>`}`
    }}<//>
  `
}
