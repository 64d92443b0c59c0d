// One stream for the page. It feeds the live view, refreshes the others, and notices a server that goes away.
import { call, connection, refresh, refreshAccess, request } from "./api.js"
import { signal } from "./signal.js"

const KEPT = 300
// In milliseconds: a change shows soon, and a run of them once in a while.
const [REFRESH_AFTER, REFRESH_EVERY] = [100, 1500]
export const happenings = signal([])
let listening, retry
let isRefreshDue = false
let refreshedAt = 0
let cursor = ""
let arrived = []

function show() {
  const ids = new Set(arrived.map(({ id }) => id))
  happenings.set([...arrived, ...happenings.get().filter(({ id }) => !ids.has(id))].slice(0, KEPT))
  arrived = []
}

/** Calls `onMessage` with each event's id and data, until the stream ends. An EventSource could not send the viewer's key. */
async function readEvents(response, onMessage) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader()
  let unfinished = ""
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const events = (unfinished + chunk.value).split("\n\n")
    unfinished = events.pop()
    for (const event of events) {
      const field = (name) =>
        event
          .split("\n")
          .find((line) => line.startsWith(`${name}: `))
          ?.slice(name.length + 2)
      if (field("data")) onMessage(field("id"), JSON.parse(field("data")))
    }
  }
}

function refreshSoon() {
  if (isRefreshDue) return
  isRefreshDue = true
  setTimeout(
    () => {
      isRefreshDue = false
      refreshedAt = Date.now()
      refresh()
    },
    Math.max(REFRESH_AFTER, Math.min(REFRESH_EVERY, refreshedAt + REFRESH_EVERY - Date.now())),
  )
}

export function follow(project) {
  const listen = async (abort) => {
    const since = Date.now()
    const isResumed = Boolean(cursor)
    const response = await request(`/v1/stream?${new URLSearchParams({ project, after: cursor })}`, { signal: abort })
    // The project is no longer open to this user.
    if (response.status === 404) refreshAccess()
    if (!response.ok) return
    if (connection.get() !== "up") refreshAccess()
    connection.set("up")
    await readEvents(response, (id, message) => {
      cursor = id ?? cursor
      // Even one from before the stream opened may be later than what the page has read.
      if (message.kind === "access") return refreshAccess()
      // A stream opens with the past. The clock of a server elsewhere may be behind this one.
      const isNew = isResumed || Date.parse(message.time) > since || Date.now() > since + REFRESH_EVERY
      // They come in bursts, and each burst is drawn once.
      if (arrived.unshift({ ...message, id: id ?? JSON.stringify(message) }) === 1) setTimeout(show, 30)
      if (isNew) refreshSoon()
    })
  }
  const open = async () => {
    close()
    // A browser allows a host six connections, so tabs that nobody sees give theirs up.
    if (document.hidden) return
    listening = new AbortController()
    const abort = listening.signal
    await listen(abort).catch(() => {})
    if (abort.aborted) return
    retry = setTimeout(open, 2000)
    // A stream that ends does not say why.
    const wasAway = connection.get() !== "up"
    await call("projects").then(
      () => wasAway && refreshAccess(),
      () => {},
    )
  }
  const close = () => {
    clearTimeout(retry)
    listening?.abort()
  }
  cursor = ""
  arrived = []
  happenings.set([])
  document.addEventListener("visibilitychange", open)
  open()
  return () => {
    document.removeEventListener("visibilitychange", open)
    close()
  }
}
