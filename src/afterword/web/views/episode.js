// One piece of work: what it was for, where it stands, what was found, and what a person can do about it.
import { memoryPath, useAction, useApi } from "../api.js"
import { html, useLayoutEffect, useRef, useState } from "../dom.js"
import { ownDraft } from "../drafts.js"
import { Field, Form } from "../forms.js"
import { Markdown } from "../markdown.js"
import { Card, Failure, Inline, Loaded, Tag } from "../parts.js"
import { usePermissions } from "../permissions.js"
import { href } from "../route.js"
import { counted, day, moment } from "../words.js"
import { Editor } from "./editor.js"
import { Corrections, Extent, Message, Quoted, Status, Term, WorkLeft } from "./episode-parts.js"
import { Findings } from "./findings.js"

const ALL_FINDINGS = 500
const FOLDED_CHARS = 240
const MESSAGES_SHOWN = 2
const FILES_SHOWN = 12

export function Episode({ project, id, options }) {
  const findings = options.all ? ALL_FINDINGS : undefined
  const found = useApi("episodes/read", { project: project.id, id, findings, event: options.at })
  const { me, mayWrite } = usePermissions()
  // On their own machine, a reader of a shared project may still change what is personal.
  const may = { change: me.is_owner || mayWrite(project.id), share: mayWrite(project.id) }
  if (!found.data && found.error) return html`<h1>Episode</h1><${Failure} error=${found.error} />`
  return html`<${Loaded} from=${found}>${({ episode, progress, page, ...details }) => html`
    <h1><${Inline} text=${episode.title} /></h1>
    <p class="facts lead">
      <${Status} episode=${episode} />
      ${page?.scope === "project" && html`<a class="tag shared" href=${href("memories", page.id)}>shared</a>`}
      <span>${[...new Set([episode.started, episode.last_active].map(day))].join(" to ")}</span>
      <${Extent} episode=${episode} />
    </p>
    ${may.change && html`<${Controls} project=${project} episode=${episode} page=${page} may=${may} />`}
    <div class="columns episode">
      <div>
        <${Card} title=${episode.status === "open" ? "Where it stands" : "How it went"}><${Standing} episode=${episode} progress=${progress} /><//>
        <${Findings} project=${project} sources=${details.sources} total=${details.findings} options=${options} may=${may} />
      </div>
      <div>
        <${Card} title="Sessions"><${Sessions} sessions=${details.sessions} /><//>
        ${details.commits.length > 0 && html`<${Card} title="Commits"><${Commits} commits=${details.commits} /><//>`}
        ${details.files.length > 0 && html`<${Card} title="Files changed"><${Files} files=${details.files} /><//>`}
        ${
          progress.dead_ends.length > 0 &&
          html`<${Card} title="What did not work">
          <ul class="rows small">${progress.dead_ends.map((text) => html`<li><${Inline} text=${text} /></li>`)}</ul>
        <//>`
        }
        ${page && html`<p class="facts"><span>In the wiki: <a href=${href("memories", page.id)}>${page.path}</a></span></p>`}
      </div>
    </div>
  `}<//>`
}

function Controls({ project, episode, page, may }) {
  const action = useAction()
  const [panel, setPanel] = useState(page && ownDraft(page.id) ? { name: "correct", page } : {})
  const named = { project: project.id, id: episode.id }
  const setStatus = (status) => action.button("episodes/change", { ...named, status })
  const close = () => setPanel({})
  const withPage = (name) => async () => {
    const made = await action.run("episodes/page", named)
    if (made) setPanel({ name, page: made })
  }
  const isOpen = episode.status === "open"
  return html`<div class="actions controls">
      <button class=${isOpen ? "primary" : ""} ...${setStatus(isOpen ? "done" : "open")}>${isOpen ? "Close" : "Reopen"}</button>
      ${isOpen && html`<button title="Close it as given up" ...${setStatus("dropped")}>Drop</button>`}
      <button onClick=${() => setPanel({ name: "rename" })}>Rename</button>
      <button onClick=${withPage("correct")}>Correct</button>
      ${may.share && page?.scope !== "project" && html`<button onClick=${withPage("share")}>Share</button>`}
    </div>
    <${Failure} error=${action.error} />
    ${
      panel.name === "rename" &&
      html`<${Form} label="Rename" submit="Save" request=${({ title }) => ["episodes/change", { ...named, title }]} onCancel=${close}>
      <${Field} label="Title" name="title" wide required maxlength="200" defaultValue=${episode.title} />
    <//>`
    }
    ${
      panel.name === "correct" &&
      html`<${Card} title="Correct its page">
      <p class="quiet explanation">Agents are told what you write here, in place of what you change or delete.${panel.page.scope === "project" && " The page is shared, so others will see it too."}</p>
      <${Editor} memory=${panel.page} onDone=${close} />
    <//>`
    }
    ${panel.name === "share" && html`<${Sharing} page=${panel.page} onDone=${close} />`}`
}

/** Shows the very text that others would get. The server refuses if the page has changed since. */
function Sharing({ page, onDone }) {
  const action = useAction()
  const opener = useRef(document.activeElement).current
  const refusal = useRef()
  useLayoutEffect(() => refusal.current.focus(), [])
  const close = () => {
    opener.focus()
    onDone()
  }
  const share = async () => {
    if (await action.run(memoryPath(page.id, "edit"), { scope: "project", version: page.version })) close()
  }
  return html`<${Card} title="Share its page" onKeyDown=${(event) => event.key === "Escape" && close()}>
    <p class="quiet explanation">Everyone with access to the project will see this text, and nothing else of its sessions. Later work is not added. Sharing cannot be undone.</p>
    <p class="actions"><button class="primary" onClick=${share}>Yes, share</button><button ref=${refusal} onClick=${close}>No</button></p>
    <${Failure} error=${action.error} />
    <div class="preview">${!page.text.includes(page.title) && html`<b>${page.title}</b>`}<${Markdown} text=${page.text} /></div>
  <//>`
}

function Standing({ episode, progress }) {
  const { goal, messages, last_reply: lastReply } = progress
  const [showsAll, setShowsAll] = useState(false)
  // A correction holds however long ago it was made.
  const shown = messages.filter((each, at) => showsAll || each.is_correction || at >= messages.length - MESSAGES_SHOWN)
  const hidden = messages.length - shown.length
  return html`<dl class="terms">
    <${Corrections} corrections=${progress.corrections} />
    <${Term} name="Goal" when=${goal}><${Message} message=${goal} most=${600} /><//>
    <${Term} name="You then said" when=${messages.length}>
      ${hidden > 0 && html`<button class="small discreet" onClick=${() => setShowsAll(true)}>Show ${counted(hidden, "earlier message")}</button>`}
      ${shown.map((message) => html`<${Message} key=${message.event} message=${message} most=${300} />`)}
    <//>
    ${episode.status === "open" && html`<${WorkLeft} progress=${progress} />`}
    <${Term} name="Its last reply" when=${lastReply}><${Folded} text=${lastReply} /><//>
  </dl>`
}

/** A long text's start, which opens to all of it. */
function Folded({ text }) {
  if (text.length <= FOLDED_CHARS) return html`<${Markdown} text=${text} />`
  return html`<details class="folded">
    <summary><span><${Quoted} text=${text} most=${FOLDED_CHARS} /></span></summary>
    <${Markdown} text=${text} />
  </details>`
}

const Sessions = ({ sessions }) => html`<ol class="rows">
  ${sessions.map(
    (session) => html`<li key=${session.id}>
    <p class="facts"><${Tag} is="agent">${session.agent_label}<//><time datetime=${session.started}>${moment(session.started)}</time><span>${counted(session.turns, "turn")}</span></p>
    <p class="facts"><a href=${href("sessions", session.id, { at: session.first_event })}>Replay</a><a href=${href("told", session.id)}>What it was told</a></p>
  </li>`,
  )}
</ol>`

const Commits = ({ commits }) => html`<ol class="rows small">
  ${commits.map(({ hash, subject }) => html`<li>${hash && html`<code>${hash.slice(0, 7)}</code> `}${subject}</li>`)}
</ol>`

function Files({ files }) {
  const list = (paths) =>
    html`<ul class="files">${paths.map((path) => html`<li key=${path}><a class="title" href=${href("episodes", "", { words: path.slice(-200), here: "1" })} title="See all work on it">${path}</a></li>`)}</ul>`
  const others = files.slice(FILES_SHOWN)
  return html`${list(files.slice(0, FILES_SHOWN))}
    ${others.length > 0 && html`<details><summary>${others.length} more</summary>${list(others)}</details>`}`
}
