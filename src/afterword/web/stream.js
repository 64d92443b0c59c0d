// One stream for the page. It feeds the live view, refreshes the others, and notices a server that goes away.
import { call, connection, refresh, request } from "./api.js"
import { signal } from "./signal.js"

const KEPT = 300
const REFRESH_EVERY = 1500
export const happenings = signal([])
let listening, retry
let isRefreshDue = false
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
  setTimeout(() => {
    isRefreshDue = false
    refresh()
  }, REFRESH_EVERY)
}

export function follow(project) {
  const listen = async (abort) => {
    const since = Date.now()
    const isResumed = Boolean(cursor)
    const response = await request(`/v1/stream?${new URLSearchParams({ project, after: cursor })}`, { signal: abort })
    if (!response.ok) return
    if (connection.get() !== "up") refresh()
    connection.set("up")
    await readEvents(response, (id, message) => {
      cursor = id
      // They come in bursts, and each burst is drawn once.
      if (arrived.unshift({ ...message, id }) === 1) setTimeout(show, 30)
      // A stream opens with the past. The clock of a server elsewhere may be behind this one.
      if (isResumed || Date.parse(message.time) > since || Date.now() > since + REFRESH_EVERY) refreshSoon()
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
      () => wasAway && refresh(),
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
