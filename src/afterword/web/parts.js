// What several views show.
import { html } from "./dom.js"
import { focusContent } from "./focus.js"
import { OTHER_OWNER, OWNER, usePermissions } from "./permissions.js"
import { href, route } from "./route.js"
import { ago, clip, IN_ANSWER_TO, moment, withoutEmphasis } from "./words.js"

export const Time = ({ at }) => html`<time datetime=${at} title=${moment(at)}>${ago(at)}</time>`
export const Tag = ({ is, children }) => html`<span class="tag ${is ?? ""}">${children ?? is}</span>`
export const Failure = ({ error }) =>
  error && html`<p class="notice bad" role="alert"><${Inline} text=${error.message} /></p>`
export const Warnings = ({ texts = [] }) => texts.map((text) => html`<p class="warning">${withMemoryLink(text)}</p>`)
export const Empty = ({ title, children }) => html`<div class="empty"><strong>${title}</strong><p>${children}</p></div>`

/** A warning names another memory by its id and title, which become one link. */
function withMemoryLink(text) {
  const [, before, id, title, after] = text.match(/^(.*?\bmemory )(\S+) “(.*)”(.*)$/i) ?? []
  if (!id) return html`<${Inline} text=${text} />`
  return html`${before}<a href=${href("memories", id)}>“<${Inline} text=${title} />”</a>${after}`
}

export const Card = ({ title, aside, children, ...rest }) =>
  html`<section class="card" aria-label=${title} ...${rest}><header><h2>${title}</h2>${aside}</header>${children}</section>`

/** `children` is a function of the answer. */
export function Loaded({ from, children }) {
  if (from.data) return html`<div aria-busy=${from.busy}>${children(from.data)}</div>`
  return from.error ? html`<${Failure} error=${from.error} />` : html`<p class="loading" aria-busy="true">Loading…</p>`
}

/** An option is a value, or a pair of a value and its text. A value from the URL is listed even if no option has it. */
export function Choice({ label, value = "", any, options, onPick }) {
  const pairs = options.map((option) => [option].flat())
  if (value && !pairs.some(([known]) => String(known) === String(value))) pairs.push([value])
  return html`<label class="choice">${label}
    <select value=${value} onChange=${(event) => onPick(event.target.value)}>
      ${any && html`<option value="">${any}</option>`}
      ${pairs.map(([value, text = value]) => html`<option key=${value} value=${value}>${text}</option>`)}
    </select>
  </label>`
}

/**
 * The links between a list's pages. The URL's option `name` says where a page starts, and `older` is its next value.
 * Ask for one item more than a page shows, and give `older` only if that came, so that no page is empty.
 */
export function Pager({ name = "after", older }) {
  const { view, id, options } = route.use()
  const toTop = () => {
    focusContent()
    scrollTo(0, 0)
  }
  const link = (label, start) =>
    html`<a class="button" href=${href(view, id, { ...options, [name]: start })} onClick=${toTop}>${label}</a>`
  if (!options[name] && !older) return null
  return html`<nav class="actions" aria-label="Pages">${options[name] && link("Newest", "")}${older && link("Older", older)}</nav>`
}

/** One line of stored text, with its `code`. */
export const Inline = ({ text }) =>
  text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? html`<code>${part}</code>` : part))

const OWNERS = new Map([
  [OWNER, "the server's owner"],
  [OTHER_OWNER, "the home server's owner"],
])

/** Who stands behind a write. `role` is the agent's. */
export function Who({ origin = "person", user = OWNER, role }) {
  const { me, hasTeam } = usePermissions()
  const isMe = user === me.name
  const name = isMe ? "you" : (OWNERS.get(user) ?? user)
  const agent = isMe ? (hasTeam ? "your agent" : "an agent") : `${name}'s agent`
  const tool = user === OWNER ? "Afterword" : `Afterword, for ${name}`
  return `${{ person: name, agent, tool }[origin]}${role ? ` (${role})` : ""}`
}

/** Who sees a memory, where anyone else could. */
export function Scope({ project, scope }) {
  const mark = usePermissions().isShared(project) && { personal: "personal", project: "shared", team: "team" }[scope]
  return mark && html`<${Tag} is=${mark} />`
}

/** Who saved the first version of a memory or a search result. */
export const savedBy = ({ last_edit: edit, origin, author, role }) => edit?.saved_by ?? { origin, user: author, role }

/** Who sees it, who saved it and when, and who last changed it and when. */
export function Attribution(item) {
  const edit = item.last_edit
  const isOnlyUpdated =
    edit?.by.origin === "tool" && edit.saved_by.origin === "tool" && edit.by.user === edit.saved_by.user
  return html`<${Scope} project=${item.project} scope=${item.scope} /><span>from <${Who} ...${savedBy(item)} /></span><${Time} at=${item.created ?? item.time} />
    ${edit && !isOnlyUpdated && html`<span>changed by <${Who} ...${edit.by} /></span><${Time} at=${edit.at} />`}
    ${edit && !["person", edit.by.origin, edit.saved_by.origin].includes(item.origin) && html`<span>with words from ${item.origin === "agent" ? "an agent" : "captured events"}</span>`}`
}

export const summary = (memory) => {
  if (memory.slot) return `${memory.slot}: ${clip(memory.text, 200)}`
  const [words] = memory.text.split(IN_ANSWER_TO)
  const isHeading = (line) => /^#+ /.test(line)
  const [first = "", ...others] = words.split("\n").filter((line) => line.trim())
  if (!first.replace(/^#+ /, "").startsWith(memory.title.replace(/…$/, ""))) return memory.title
  // Of a page with sections, the heading and the first line say enough.
  const opening = others.find((line) => !isHeading(line))
  const start = isHeading(first) ? [first.replace(/^#+ /, ""), opening].filter(Boolean).join(" — ") : words
  return clip(withoutEmphasis(start), 260)
}

export const MemoryList = ({ memories, warnings = {}, note }) =>
  html`<ul class="rows">
    ${memories.map(
      (memory) => html`<li key=${memory.id}>
        <a class="title" href=${href("memories", memory.id)}><${Inline} text=${summary(memory)} /></a>
        <p class="facts">
          ${note && html`<b>${note(memory)}</b>`}
          <${Tag} is=${memory.slot ? "slot" : memory.type} />
          ${memory.status !== "active" && html`<${Tag} is=${memory.status} />`}
          ${memory.pinned && !memory.slot && html`<${Tag} is="pinned" />`}
          <${Attribution} ...${memory} />
        </p>
        <${Warnings} texts=${warnings[memory.id]?.filter((text) => text !== `It is ${memory.status}.`)} />
      </li>`,
    )}
  </ul>`

export const eventLink = (event) => href("sessions", event.session, { at: event.id })
export const hasFailed = (event) => event.outcome === "failed"
export function eventLine(event) {
  if (event.kind === "episode") return describeMark(event)
  const text = event.kind === "tool" ? event.title || event.text : withoutEmphasis(event.text || event.title || "")
  if (text) return clip(text, 220)
  return event.amends ? `The prompt before ${event.by_machine ? "was a program's" : "was taken back"}` : event.kind
}

const STATUS_CHANGES = { open: "reopened", done: "closed", dropped: "dropped" }

/** Says what was done to an episode, a finding or a handoff. */
function describeMark({ dismisses, title, text }) {
  if (!dismisses)
    return title ? `The episode was renamed “${title}”` : `The episode was ${STATUS_CHANGES[text] ?? text}`
  const what = dismisses.startsWith("handoff:") ? "handoff" : "finding"
  return text === "undone" ? `The mark on a ${what} was taken back` : `A ${what} was marked as ${text || "wrong"}`
}

export const EventTags = ({ event }) =>
  html`<${Tag} is=${event.kind} />${event.outcome && html`<${Tag} is=${event.outcome} />`}${event.subagent && html`<${Tag}>subagent<//>`}${event.by_machine && html`<${Tag}>not typed<//>`}`

const LONGEST_WORD_DIFF = 4000

export function Difference({ before, after }) {
  const compare = before.length + after.length > LONGEST_WORD_DIFF ? Diff.diffLines : Diff.diffWordsWithSpace
  const parts = compare(before, after, { timeout: 200 }) ?? [
    { removed: true, value: before },
    { added: true, value: after },
  ]
  return html`<pre class="text">${parts.map(({ added, removed, value }) => (added ? html`<ins>${value}</ins>` : removed ? html`<del>${value}</del>` : value))}</pre>`
}
