// The public REST API, and whether the server is there.
import { useEffect, useState } from "./dom.js"
import { signal } from "./signal.js"
import { followOtherWindows, keyHeader } from "./viewer-key.js"

/** "up", "away" or "signed-out". */
export const connection = signal("up")
/** Why the session ended, if it had a token that did. */
export const refusal = signal("")
/** It goes up when what is shown may be out of date. */
export const revision = signal(0)
export const refresh = () => revision.set(revision.get() + 1)
/** It goes up when the user's role or access may have changed. */
export const accessRevision = signal(0)
export function refreshAccess() {
  accessRevision.set(accessRevision.get() + 1)
  refresh()
}
followOtherWindows(refreshAccess)

/** No answer goes into the browser's cache, where it would outlast a sign-out. */
export const request = (url, options) => fetch(url, { ...options, headers: keyHeader(), cache: "no-store" })

export async function send(url, body, abort) {
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {}
  let response, reply
  try {
    response = await request(url, { ...options, signal: abort })
    // A proxy whose server is down answers with a page of its own.
    reply = await response.json()
  } catch {
    throw new Error("The server is not answering.")
  }
  if (!response.ok) throw Object.assign(new Error(reply.detail), { status: response.status, code: reply.code })
  return reply
}

export async function call(path, body, abort) {
  try {
    const reply = await send(`/v1/${path}`, body, abort)
    connection.set("up")
    return reply
  } catch (error) {
    // Without a sign-in, the server's advice is for programs.
    if (error.status === 401) refusal.set(error.code === "no_token" ? "" : error.message)
    if (!abort?.aborted) connection.set(error.status === 401 ? "signed-out" : error.status ? "up" : "away")
    throw error
  }
}

export const memoryPath = (id, action = "") => `memories/${encodeURIComponent(id)}${action && `/${action}`}`

const RETRY_AFTER = 3000
const isPassing = ({ status }) => !status || status === 429 || status === 503

/**
 * Keeps the last answer while the next one loads. Without a path, it asks nothing.
 * It asks again after any change if it `follows`, whenever `askAgainOn` changes, and for as long as the server is away.
 */
export function useApi(path, body, { delay = 0, follows = true, askAgainOn } = {}) {
  const key = JSON.stringify([path, body])
  const [state, setState] = useState({})
  const current = revision.use()
  useEffect(() => {
    if (!path) return setState({})
    const abort = new AbortController()
    let timer = setTimeout(ask, delay)
    async function ask() {
      try {
        setState({ key, data: await call(path, body, abort.signal) })
      } catch (error) {
        if (abort.signal.aborted) return
        setState((old) => ({ key, error, data: old.key === key && isPassing(error) ? old.data : undefined }))
        if (isPassing(error)) timer = setTimeout(ask, RETRY_AFTER)
      }
    }
    return () => {
      clearTimeout(timer)
      abort.abort()
    }
  }, [key, follows && current, askAgainOn])
  return { ...state, busy: Boolean(path) && state.key !== key }
}

/**
 * Runs a write, and holds its error for the caller to show. `run` gives the reply, if there is one.
 * `button` gives the attributes of a button that runs it, which keeps the focus while it waits.
 */
export function useAction() {
  const [state, setState] = useState({})
  const run = async (path, body = {}) => {
    setState({ busy: true })
    try {
      const reply = await call(path, body)
      setState({})
      refresh()
      return reply
    } catch (error) {
      setState({ error })
      // Someone else may have changed what was acted on, or the user's rights.
      if ([404, 409].includes(error.status)) refresh()
      if (error.status === 403) refreshAccess()
    }
  }
  const button = (path, body) => ({ "aria-disabled": state.busy, onClick: () => state.busy || run(path, body) })
  return { ...state, run, button }
}
