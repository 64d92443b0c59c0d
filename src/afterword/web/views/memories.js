import { useApi } from "../api.js"
import { html } from "../dom.js"
import { Choice, Empty, Loaded, MemoryList, Pager } from "../parts.js"
import { setOptions } from "../route.js"
import { STATUSES, TYPES } from "../words.js"

const PAGE = 50

export function Memories({ project, options }) {
  const { type, status, pinned, after } = options
  const found = useApi("memories/list", {
    project: project.id,
    type,
    status,
    pinned: Boolean(pinned),
    after,
    limit: PAGE + 1,
  })
  const pick = (name) => ({ value: options[name], onPick: (value) => setOptions({ [name]: value, after: "" }) })
  return html`
    <h1>Memories</h1>
    <div class="filters">
      <${Choice} label="Type" any="All but sessions and episodes" options=${TYPES} ...${pick("type")} />
      <${Choice} label="Status" any="Active or stale" options=${STATUSES} ...${pick("status")} />
      <${Choice} label="Pinned" any="Either way" options=${[["1", "Only pinned"]]} ...${pick("pinned")} />
    </div>
    <${Loaded} from=${found}>${({ memories, warnings }) =>
      memories.length
        ? html`<div class="card"><${MemoryList} memories=${memories.slice(0, PAGE)} warnings=${warnings} /></div>`
        : html`<${Empty} title="No memories here">Change the filters, or save one with <code>afterword remember</code>.<//>`}<//>
    <${Pager} older=${found.data?.memories[PAGE] && found.data.memories[PAGE - 1].id} />
  `
}
