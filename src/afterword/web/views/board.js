// Tasks by state, what they wait for, and who holds what.
import { refresh, useApi } from "../api.js"
import { html, useEffect, useState } from "../dom.js"
import { focusOn } from "../focus.js"
import { Loaded } from "../parts.js"
import { Checkpoints } from "./board/checkpoints.js"
import { useBoardControls } from "./board/controls.js"
import { Leases } from "./board/leases.js"
import { NewTask, Tasks } from "./board/tasks.js"

// In milliseconds.
const [SOONEST_REFRESH, LATEST_REFRESH] = [1000, 30_000]

/** The option `at` is the id of a task, checkpoint or lease to go to. */
export function Board({ project, options }) {
  const found = useApi("board", { project: project.id })
  const controls = useBoardControls(project)
  const [isAdding, setAdding] = useState(false)
  useRefreshWhenDue(found)
  useEffect(() => {
    const wanted = options.at && document.getElementById(options.at)
    if (wanted) focusOn(wanted)
  }, [options.at, Boolean(found.data)])
  const content = ({ tasks, checkpoints, leases }) => {
    const open = tasks.filter(({ closing }) => !closing)
    const onFiles = leases.filter(({ resource }) => !tasks.some(({ id }) => id === resource))
    return html`
      ${isAdding && controls.mayWrite && html`<${NewTask} open=${open} controls=${controls} onClose=${() => setAdding(false)} />`}
      <${Tasks} tasks=${tasks} wanted=${options.at} controls=${controls} />
      <div class="halves">
        <${Checkpoints} checkpoints=${checkpoints} open=${open} controls=${controls} />
        <${Leases} leases=${onFiles} controls=${controls} />
      </div>`
  }
  return html`
    <div class="heading">
      <h1>Board</h1>
      ${
        controls.mayWrite
          ? html`<button aria-expanded=${isAdding} onClick=${() => setAdding(true)}>Add a task</button>`
          : html`<span class="tag">read only</span>`
      }
    </div>
    <${Loaded} from=${found}>${content}<//>
  `
}

/** The stream says nothing when a lease runs out or a timer passes. */
function useRefreshWhenDue({ data, error }) {
  useEffect(() => {
    const { leases = [], checkpoints = [] } = data ?? {}
    const timers = checkpoints.filter(({ state, due }) => state === "pending" && due)
    const ends = [...leases.map(({ expires }) => expires), ...timers.map(({ due }) => due)]
    const wait = Math.min(LATEST_REFRESH, ...ends.map((end) => Date.parse(end) - Date.now()))
    const timer = setTimeout(refresh, Math.max(SOONEST_REFRESH, wait))
    return () => clearTimeout(timer)
  }, [data, error])
}
