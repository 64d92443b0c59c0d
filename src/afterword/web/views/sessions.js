// The user's own sessions, and the pages of those that anyone has shared.
import { memoryPath, useAction, useApi } from "../api.js"
import { html } from "../dom.js"
import { Confirm } from "../forms.js"
import { Card, Empty, Failure, Inline, Loaded, Pager, Tag, Time, Who } from "../parts.js"
import { usePermissions } from "../permissions.js"
import { href } from "../route.js"
import { counted, span } from "../words.js"

const PAGE = 50
const PAGE_OF_SHARED = 10
const SHARING =
  "Everyone with access to the project will see the session's page as it stands, but not its events. What you type from now on is not added. That cannot be undone."

export const length = (session) => span((Date.parse(session.last_active) - Date.parse(session.started)) / 1000)

export function Sessions({ project, options }) {
  const own = useApi("sessions/list", { project: project.id, after: options.after, limit: PAGE + 1 })
  const shared = useApi("sessions/shared", { project: project.id, after: options.shared, limit: PAGE_OF_SHARED + 1 })
  const pages = shared.data?.pages ?? []
  const hasShared = pages.length > 0 || Boolean(options.shared)
  return html`
    <h1>Sessions</h1>
    <div class=${hasShared ? "columns" : ""}>
      <${Loaded} from=${own}>${({ sessions }) => {
        if (!sessions.length && !options.after)
          return html`<${Empty} title="You have no sessions here yet">Start an agent in this repository, or run <code>afterword import</code>.<//>`
        const label = (id) => sessions.find((each) => each.id === id)?.agent_label ?? "another session"
        return html`<${Card} title="Yours">
            <ul class="rows">${sessions.slice(0, PAGE).map((session) => html`<${Row} key=${session.id} project=${project} session=${session} label=${label} />`)}</ul>
            <${Pager} older=${sessions[PAGE] && sessions[PAGE - 1].id} />
          <//>`
      }}<//>
      <${Loaded} from=${shared}>${() => hasShared && html`<${SharedPages} pages=${pages} />`}<//>
    </div>
  `
}

function Row({ project, session, label }) {
  return html`<li>
    <a class="title" href=${href("sessions", session.id)}><${Inline} text=${session.title || "Untitled"} /></a>
    <div class="facts">
      <${Tag} is="agent">${session.agent_label}<//>${session.forgotten && html`<${Tag} is="archived">forgotten<//>`}
      <${Time} at=${session.last_active} /><span>${counted(session.events, "event")} in ${length(session)}</span>
      ${session.branch && html`<code>${session.branch}</code>`}
      ${session.continues && html`<a href=${href("sessions", session.continues)}>← took over from ${label(session.continues)}</a>`}
      ${session.continued_by.map((id) => html`<a key=${id} href=${href("sessions", id)}>handed to ${label(id)} →</a>`)}
      ${session.page && html`<a href=${href("memories", session.page)}>Its page</a>`}
      <${ShareSession} project=${project} session=${session} />
    </div>
  </li>`
}

/** The mark of a shared session or, where others could see it, the button that shares it. */
export function ShareSession({ project, session }) {
  const { isShared, mayWrite } = usePermissions()
  const action = useAction()
  if (session.shared) return html`<a class="tag shared" href=${href("memories", session.page)}>shared</a>`
  if (!session.page || session.forgotten || !isShared(project.id) || !mayWrite(project.id)) return null
  const share = () => action.run(memoryPath(session.page, "edit"), { scope: "project" })
  return html`<${Confirm} class="small discreet" question=${SHARING} yes="Yes, share" onYes=${share}>Share<//>
    <${Failure} error=${action.error} />`
}

const SharedPages = ({ pages }) => html`<${Card} title="Shared with the project">
  <ul class="rows">
    ${pages.slice(0, PAGE_OF_SHARED).map(
      (page) => html`<li key=${page.id}>
      <a class="title" href=${href("memories", page.id)}><${Inline} text=${page.title} /></a>
      <p class="facts"><span>from <${Who} user=${page.author} /></span><${Time} at=${page.created} /></p>
    </li>`,
    )}
  </ul>
  <${Pager} name="shared" older=${pages[PAGE_OF_SHARED] && pages[PAGE_OF_SHARED - 1].id} />
<//>`
