// An episode's findings, under the text that each is quoted from.
import { useAction } from "../api.js"
import { html, useLayoutEffect, useRef, useState } from "../dom.js"
import { Confirm } from "../forms.js"
import { Card, eventLink, Failure, Tag } from "../parts.js"
import { href, setOptions } from "../route.js"
import { moment, number } from "../words.js"
import { Quoted } from "./episode-parts.js"

const KINDS = { subagent: "a subagent's report", summary: "its own summary", commit: "a commit's message" }
const PLANS = { ok: "an approved plan", declined: "a plan that was not approved" }
const SHARING =
  "Everyone with access to the project will see this passage, with its agent and its day. The rest of the session stays personal."
const MARKING =
  "The mark covers this whole message, with any findings of it that are not shown here. Their pins and shares are withdrawn."

/** `may` says whether the user may `change` and `share`. The findings of the event `options.at` are pointed out. */
export function Findings({ project, sources, total, options, may }) {
  const shown = sources.reduce((sum, { findings }) => sum + findings.length, 0)
  const toggle = () => setOptions({ all: options.all ? "" : "1" })
  const more =
    (shown < total || options.all) &&
    html`<button class="small" onClick=${toggle}>${options.all ? "Show the best" : `Show all ${number(total)}`}</button>`
  return html`<${Card} title="Findings" aside=${more}>
    ${
      sources.length
        ? html`<p class="quiet explanation">In the agent's own words, the last word first.</p>
          <ol class="rows">${sources.map((source) => html`<${Source} key=${source.event} project=${project} source=${source} isWanted=${source.event === options.at} may=${may} />`)}</ol>`
        : html`<p class="quiet">The agent has given no cause, reason or plan.</p>`
    }
  <//>`
}

function Source({ project, source, isWanted, may }) {
  const { event, session, kind, dismissed } = source
  const action = useAction()
  const item = useRef()
  useLayoutEffect(() => void (isWanted && item.current.scrollIntoView()), [isWanted])
  const named = { project: project.id, id: event }
  const [marked, setMarked] = useState()
  const mark = async () => setMarked(await action.run("dismissals", { ...named, reason: "wrong" }))
  const markButton = dismissed
    ? html`<button class="small discreet" ...${action.button("dismissals/undo", named)}>Undo the mark</button>`
    : html`<${Confirm} class="small discreet" question=${MARKING} yes="Yes, mark it" onYes=${mark}>Mark as wrong<//>`
  const what = kind === "plan" ? (PLANS[source.outcome] ?? "a plan") : KINDS[kind]
  return html`<li ref=${item} class="source ${dismissed ? "dismissed" : ""} ${isWanted ? "wanted" : ""}">
    <div class="facts">
      <b>${source.agent_label}${what && `, in ${what}`}</b>
      <time datetime=${source.time}>${moment(source.time)}</time>
      <a href=${eventLink({ session, id: event })}>See in the replay</a>
      ${dismissed && html`<${Tag} is="failed">marked as ${dismissed}<//>`}
      ${may.change && markButton}
    </div>
    <div role="status">${dismissed && marked && html`<p class="quiet">${marked.effect}</p>`}</div>
    <${Failure} error=${action.error} />
    ${source.findings.map((finding) => html`<${Finding} key=${finding.id} project=${project} finding=${finding} isMarked=${Boolean(dismissed)} may=${may} />`)}
  </li>`
}

function Finding({ project, finding, isMarked, may }) {
  const { id, lines, pinned, shared } = finding
  const action = useAction()
  const named = { project: project.id, id }
  const pin = html`<button class="small discreet" ...${action.button(pinned ? "findings/unpin" : "findings/pin", named)}
    title=${pinned ? null : "Put it in each of your briefs"}>${pinned ? "Unpin" : "Pin"}</button>`
  const share = shared
    ? html`<button class="small discreet" ...${action.button("findings/unshare", named)}>Stop sharing</button>`
    : html`<${Confirm} class="small discreet" question=${SHARING} yes="Yes, share" onYes=${() => action.run("findings/share", named)}>Share<//>`
  return html`<div class="finding" role="group" aria-label="Finding">
    <blockquote>${lines.map((line) => html`<p><${Quoted} text=${line} /></p>`)}</blockquote>
    <div class="actions">
      ${pinned && html`<a class="tag pinned" href=${href("memories", pinned)}>pinned</a>`}
      ${shared && html`<a class="tag shared" href=${href("memories", shared)}>shared</a>`}
      ${may.change && (pinned || !isMarked) && pin}
      ${may.share && (shared || !isMarked) && share}
    </div>
    <${Failure} error=${action.error} />
  </div>`
}
