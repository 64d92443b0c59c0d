// The public REST API, and whether the server is there.
import { useEffect, useState } from "./dom.js"
import { signal } from "./signal.js"

/** "up", "away" or "signed-out". */
export const connection = signal("up")
/** It goes up when what is shown may be out of date. */
export const revision = signal(0)
export const refresh = () => revision.set(revision.get() + 1)

export async function call(path, body, abort) {
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {}
  let response
  try {
    response = await fetch(`/v1/${path}`, { ...options, signal: abort })
  } catch (error) {
    if (error.name !== "AbortError") connection.set("away")
    throw new Error("The server is not answering.")
  }
  connection.set(response.status === 401 ? "signed-out" : "up")
  const reply = await response.json()
  if (!response.ok) throw Object.assign(new Error(reply.detail), { status: response.status })
  return reply
}

export const memoryPath = (id, action = "") => `memories/${encodeURIComponent(id)}${action && `/${action}`}`

/** Keeps the last answer while the next one loads. Without a path, it asks nothing. */
export function useApi(path, body, { delay = 0, follows = true } = {}) {
  const key = JSON.stringify([path, body])
  const [state, setState] = useState({})
  const current = revision.use()
  useEffect(() => {
    if (!path) return setState({})
    const abort = new AbortController()
    const timer = setTimeout(async () => {
      try {
        setState({ key, data: await call(path, body, abort.signal) })
      } catch (error) {
        if (!abort.signal.aborted) setState((old) => ({ key, error, data: old.key === key && !error.status ? old.data : undefined }))
      }
    }, delay)
    return () => (clearTimeout(timer), abort.abort())
  }, [key, follows && current])
  return { ...state, busy: Boolean(path) && state.key !== key }
}

/** Runs a write, and holds its error for the caller to show. */
export function useAction() {
  const [state, setState] = useState({})
  const run = async (path, body = {}) => {
    setState({ busy: true })
    try {
      await call(path, body)
      setState({})
      refresh()
    } catch (error) {
      setState({ error })
    }
  }
  return { ...state, run }
}
