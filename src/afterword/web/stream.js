// One stream for the page. It feeds the live view, refreshes the others, and notices a server that goes away.
import { call, connection, refresh } from "./api.js"
import { signal } from "./signal.js"

const KEPT = 300
const REFRESH_EVERY = 1500
export const happenings = signal([])
let source, retry, refreshing
let cursor = ""
let arrived = []

function show() {
  const ids = new Set(arrived.map(({ id }) => id))
  happenings.set([...arrived, ...happenings.get().filter(({ id }) => !ids.has(id))].slice(0, KEPT))
  arrived = []
}

export function follow(project) {
  const open = () => {
    close()
    // A browser allows a host six connections, so tabs that nobody sees give theirs up.
    if (document.hidden) return
    const since = Date.now()
    const isResumed = Boolean(cursor)
    source = new EventSource(`/v1/stream?${new URLSearchParams({ project, after: cursor })}`)
    source.onopen = () => {
      if (connection.get() !== "up") refresh()
      connection.set("up")
    }
    source.onmessage = ({ data, lastEventId }) => {
      cursor = lastEventId
      const happening = { ...JSON.parse(data), id: cursor }
      // They come in bursts, and each burst is drawn once.
      if (arrived.unshift(happening) === 1) setTimeout(show, 30)
      // A stream opens with the past. The clock of a server elsewhere may be behind this one.
      if (isResumed || Date.parse(happening.time) > since || Date.now() > since + REFRESH_EVERY) refreshing ??= setTimeout(() => ((refreshing = null), refresh()), REFRESH_EVERY)
    }
    source.onerror = async () => {
      close()
      retry = setTimeout(open, 2000)
      // An EventSource does not say why it failed.
      const wasAway = connection.get() !== "up"
      await call("projects").then(() => wasAway && refresh(), () => {})
    }
  }
  const close = () => (clearTimeout(retry), source?.close())
  cursor = ""
  arrived = []
  happenings.set([])
  document.addEventListener("visibilitychange", open)
  open()
  return () => (document.removeEventListener("visibilitychange", open), close())
}
