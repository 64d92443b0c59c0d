// Where a project stands: the open work first, then what waits for a person, and what agents are told.
import { useAction, useApi } from "../api.js"
import { html, useState } from "../dom.js"
import { Markdown } from "../markdown.js"
import { Card, Empty, Failure, Loaded, MemoryList, Tag, Time, Warnings } from "../parts.js"
import { usePermissions } from "../permissions.js"
import { href } from "../route.js"
import { counted } from "../words.js"
import { Corrections, EpisodeLink, EpisodeList, Extent, Message, Quoted, Term, WorkLeft } from "./episode-parts.js"

const MOST_SHOWN = 4
// Of an open episode's messages, corrections and failures.
const LATEST = 2

export function Home({ project }) {
  const { mayWrite, sharing } = usePermissions()
  const shared = sharing(project.id)
  const named = { project: project.id }
  const work = useApi("episodes/overview", named)
  const brief = useApi("context", { ...named, at_checkout: true })
  const attention = useApi("attention", named)
  const pinned = useApi("memories/list", { ...named, pinned: true, limit: MOST_SHOWN })
  const lessons = useApi("memories/list", { ...named, type: "lesson", limit: MOST_SHOWN })
  const all = (options) => html`<a href=${href("memories", "", options)}>See all</a>`
  const waiting = attention.data ? waitingIn(attention.data) : []
  return html`
    <h1>${project.name}</h1>
    <p class="facts lead">
      <span>${counted(project.memories, "memory", "memories")}</span><span>${counted(project.sessions, "session")}</span>
      ${project.last_active && html`<span>last active <${Time} at=${project.last_active} /></span>`}
      ${project.home && html`<span>shared with ${project.home}${shared?.waiting > 0 && `, ${counted(shared.waiting, "change")} to send`}</span>`}
      ${waiting.length > 0 && html`<a class="on-narrow" href=${href("review")}>Something waits for review</a>`}
      ${!mayWrite(project.id) && html`<${Tag}>read only<//>`}
    </p>
    <${Warnings} texts=${[shared?.problem, ...(attention.data?.problems ?? [])].filter(Boolean)} />
    <div class="columns">
      <div><${Loaded} from=${work}>${(found) => html`<${Work} project=${project} ...${found} />`}<//></div>
      <div>
        <${Card} title="Waits for review" aside=${html`<a href=${href("review")}>Review</a>`}>
          <${Loaded} from=${attention}>${({ warnings }) =>
            waiting.length
              ? html`<${MemoryList} memories=${waiting.slice(0, MOST_SHOWN)} warnings=${warnings} />
                ${waiting.length > MOST_SHOWN && html`<p class="facts more"><a href=${href("review")}>More are waiting</a></p>`}`
              : html`<p class="quiet">No proposal or conflict, as far as a quick look goes.</p>`}<//>
        <//>
        <${Card} title="Pinned" aside=${all({ pinned: "1" })}>
          <${Loaded} from=${pinned}>${(found) =>
            found.memories.length
              ? html`<${MemoryList} ...${found} />`
              : html`<p class="quiet">Nothing yet. Every brief starts with the findings and memories that are pinned.</p>`}<//>
        <//>
        <${Card} title="Lessons" aside=${all({ type: "lesson" })}>
          <${Loaded} from=${lessons}>${(found) =>
            found.memories.length
              ? html`<${MemoryList} ...${found} />`
              : html`<p class="quiet">None yet. One is learned when a command fails and a similar one works.</p>`}<//>
        <//>
        <${Card} title="The next agent's brief" aside=${brief.data && html`<span class="tag">${counted(brief.data.tokens, "token")}</span>`}>
          <${Loaded} from=${brief}>${({ context }) =>
            context
              ? html`<pre class="text brief" tabindex="0">${context}</pre>`
              : html`<p class="quiet">There is nothing to tell yet. Work with an agent here, or run <code>afterword bootstrap</code>.</p>`}<//>
        <//>
      </div>
    </div>
  `
}

function waitingIn({ proposals, conflicts, anchors }) {
  return [...new Map([...conflicts, ...anchors, ...proposals].map((memory) => [memory.id, memory])).values()]
}

function Work({ project, open, has_more_open: hasMore, finished, handoff }) {
  const action = useAction()
  const [closed, setClosed] = useState(null)
  const change = ({ id }, status) => action.run("episodes/change", { project: project.id, id, status })
  const close = async (episode) => setClosed(await change(episode, "done"))
  const undo = async () => (await change(closed, "open")) && setClosed(null)
  const timeline = (label, options) => html`<a href=${href("episodes", "", { ...options, here: "1" })}>${label}</a>`
  const nothing = finished.length
    ? html`<${Empty} title="Nothing is open">Work that an agent leaves unfinished shows here.<//>`
    : html`<${Empty} title="No work yet">Start an agent in this repository, or run <code>afterword import</code>.<//>`
  return html`
    ${handoff && html`<${Card} title="Handoff from ${handoff.giver}" aside=${html`<${Time} at=${handoff.given} />`}><${Markdown} text=${handoff.text} /><//>`}
    <${Card} title="Open work" aside=${hasMore && timeline("See all", { status: "open" })}>
      <${Failure} error=${action.error} />
      <div role="status">
        ${closed && html`<p class="notice closed">Closed <${EpisodeLink} episode=${closed} /> <button class="small" onClick=${undo}>Undo</button></p>`}
      </div>
      ${open.length ? html`<ol class="rows open-work">${open.map((each) => html`<${Open} key=${each.episode.id} project=${project} onClose=${close} ...${each} />`)}</ol>` : nothing}
    <//>
    ${finished.length > 0 && html`<${Card} title="Recently finished" aside=${timeline("Timeline")}><${EpisodeList} episodes=${finished} /><//>`}
  `
}

function Open({ project, episode, progress, onClose }) {
  const { me, mayWrite } = usePermissions()
  const { goal, messages, last_reply: lastReply } = progress
  // The title may be a goal that the user has taken back, so their corrections always come with it.
  const corrections = messages.filter((each) => each.is_correction).slice(-LATEST)
  const said = messages.filter((each, at) => corrections.includes(each) || at >= messages.length - LATEST)
  const saysWhatIsLeft = progress.next_step || [...progress.questions, ...progress.failing, ...progress.to_do].length
  return html`<li>
    <div class="heading">
      <h3><${EpisodeLink} episode=${episode} /></h3>
      ${(me.is_owner || mayWrite(project.id)) && html`<button class="small discreet" aria-label="Close ${episode.title}" onClick=${() => onClose(episode)}>Close</button>`}
    </div>
    <p class="facts"><${Time} at=${episode.last_active} /><${Extent} episode=${episode} /></p>
    <dl class="terms">
      <${Corrections} corrections=${progress.corrections} />
      <${Term} name="Goal" when=${goal && goal.text !== episode.title}><${Message} message=${goal} most=${200} /><//>
      <${Term} name="You then said" when=${said.length}>
        ${said.map((message) => html`<${Message} key=${message.event} message=${message} most=${200} />`)}
      <//>
      <${WorkLeft} progress=${progress} most=${LATEST} />
      <${Term} name="Its last reply" when=${lastReply && !saysWhatIsLeft}><p><${Quoted} text=${lastReply} most=${300} /></p><//>
    </dl>
  </li>`
}
