import { call, useApi } from "../api.js"
import { html, useState } from "../dom.js"
import { Field } from "../forms.js"
import { Choice, Empty, Failure, Inline, Loaded, Pager, Tag } from "../parts.js"
import { OWNER, usePermissions } from "../permissions.js"
import { href, setOptions } from "../route.js"
import { counted, moment, period } from "../words.js"

const [PAGE, EXPORT_PAGE] = [100, 5000]
const ACTIONS =
  "access checkpoint claim export gift lease memory project routine session sharing sign-in signal snapshot task token user".split(
    " ",
  )
const COLUMNS = ["number", "time", "user", "origin", "role", "project", "action", "subject", "detail"]
const BY = { agent: "through an agent", tool: "through Afterword" }

// A spreadsheet would run a cell that starts like a formula.
const cell = (value) =>
  `"${String(value)
    .replace(/^[=+\-@\t\r]/, "'$&")
    .replaceAll('"', '""')}"`
const FORMATS = {
  csv: {
    name: "CSV",
    head: `\ufeff${COLUMNS.join(",")}\r\n`,
    line: (entry) => `${COLUMNS.map((column) => cell(entry[column])).join(",")}\r\n`,
  },
  jsonl: { name: "JSON lines", head: "", line: (entry) => `${JSON.stringify(entry)}\n` },
}

export function Audit({ options }) {
  const { account, accountError, isAdmin } = usePermissions()
  return html`<h1>Audit log</h1>
    <${Loaded} from=${{ data: account, error: accountError }}>${() =>
      isAdmin
        ? html`<${Log} options=${options} />`
        : html`<${Empty} title="Only an admin can read it">You are a ${account.role}.<//>`}<//>`
}

function Log({ options }) {
  const { me, account, projects } = usePermissions()
  const { user, project, action, text } = options
  const filters = { user, project, action, text, ...period(options) }
  const before = Math.max(0, parseInt(options.before, 10) || 0)
  const found = useApi("audit", { ...filters, before, limit: PAGE + 1 }, { delay: text ? 120 : 0, follows: !before })
  const users = useApi("users").data?.users ?? []
  const there = projects.filter(({ home }) => !me.connected_to || home === me.connected_to)
  const owner = me.is_owner && !me.connected_to ? "you" : "the server's owner"
  const set = (name) => (value) => setOptions({ [name]: value, before: "" })
  const pick = (name, known) => ({ value: options[name], onPick: set(name), options: known })
  const typed = (name) => ({ value: options[name] ?? "", onInput: (event) => set(name)(event.target.value) })
  const subjectOf = (entry) => {
    const code = html`<code>${entry.subject}</code>`
    const link = subjectLink(entry, there, account.name)
    return link ? html`<a href=${link}>${code}</a>` : code
  }
  return html`
    ${me.connected_to && html`<p class="facts lead">On the team server ${me.connected_to}</p>`}
    <div class="filters" role="search">
      <${Field} label="Text" maxlength="1000" ...${typed("text")} />
      <${Choice} label="User" any="Anyone" ...${pick("user", [[OWNER, owner], ...users.map(({ name }) => name)])} />
      <${Choice} label="In" any="All projects" ...${pick(
        "project",
        there.map(({ id, name }) => [id, name]),
      )} />
      <${Choice} label="Action" any="Any" ...${pick("action", ACTIONS)} />
      <${Field} label="From" type="date" ...${typed("since")} /><${Field} label="To" type="date" ...${typed("until")} />
    </div>
    <${Loaded} from=${found}>${({ entries }) => html`
      ${
        entries.length
          ? html`<${Export} key=${JSON.stringify(filters)} filters=${filters} /><div class="card"><table class="log">
            <thead><tr>${["When", "Who", "Action", "Project", "What"].map((name) => html`<th scope="col">${name}</th>`)}</tr></thead>
            <tbody>${entries.slice(0, PAGE).map(
              (entry) => html`<tr key=${entry.number}>
              <td class="quiet"><time datetime=${entry.time} title=${entry.time}>${moment(entry.time)}</time></td>
              <td>${entry.user === OWNER ? owner : entry.user} <span class="quiet">${[BY[entry.origin], entry.role && `as ${entry.role}`].filter(Boolean).join(" ")}</span></td>
              <td><${Tag}>${entry.action}<//></td>
              <td>${entry.project}</td>
              <td>${entry.subject && html`${subjectOf(entry)} `}<${Inline} text=${entry.detail} /></td>
            </tr>`,
            )}</tbody>
          </table></div>`
          : html`<${Empty} title="Nothing matches">Try fewer filters.<//>`
      }
      <${Pager} name="before" older=${entries[PAGE] && entries[PAGE - 1].number} />`}<//>
  `
}

/** Where an entry's subject is shown. What is personal to another user gets no link, as not even an admin can open it. */
function subjectLink({ action, subject, detail, user, project }, projects, ownName) {
  if (["user", "token"].includes(action)) return href("users")
  if (!projects.some(({ name }) => name === project)) return ""
  const isOwn = user === ownName
  switch (action) {
    case "memory":
      return (isOwn || !detail.endsWith(": personal")) && href("memories", subject, {}, project)
    case "session":
    case "claim":
      return isOwn && href("sessions", subject, {}, project)
    case "task":
    case "checkpoint":
    case "lease":
      return href("board", "", { at: subject }, project)
    case "access":
      return href("users", "", {}, project)
    case "project":
    case "sharing":
      return href("", "", {}, project)
    default:
      return ""
  }
}

/** All that matches the filters, not only the page that is shown. */
function Export({ filters }) {
  const [state, setState] = useState({})
  const save = async (extension) => {
    const { head, line } = FORMATS[extension]
    const parts = [head]
    let [count, before, entries] = [0, 0]
    try {
      do {
        setState({ busy: true, note: `Read ${counted(count, "entry", "entries")}…` })
        entries = (await call("audit", { ...filters, before, limit: EXPORT_PAGE })).entries
        parts.push(new Blob(entries.map(line)))
        count += entries.length
        before = entries.at(-1)?.number
      } while (entries.length === EXPORT_PAGE)
    } catch (error) {
      return setState({ error })
    }
    const link = Object.assign(document.createElement("a"), {
      href: URL.createObjectURL(new Blob(parts)),
      download: `afterword-audit.${extension}`,
    })
    link.click()
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000)
    setState({ note: `Exported ${counted(count, "entry", "entries")}.` })
  }
  return html`<p class="facts export">
      ${Object.entries(FORMATS).map(([extension, { name }]) => html`<button class="small" onClick=${() => state.busy || save(extension)}>Export as ${name}</button>`)}
      <span role="status">${state.note}</span>
    </p>
    <${Failure} error=${state.error} />`
}
