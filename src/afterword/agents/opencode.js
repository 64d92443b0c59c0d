// What the plugins for OpenCode 1 and 2 share: the sessions of one folder. `environmentOf` gives a session's variables.
const trackSessions = (directory, environmentOf = () => process.env) => {
  const parents = new Map()
  const briefs = new Map()
  const prompts = new Map()
  const undoneFrom = new Map()
  let queue = Promise.resolve("")

  const rootOf = (sessionID) => (parents.has(sessionID) ? rootOf(parents.get(sessionID)) : sessionID)
  const promptsOf = (sessionID) => prompts.get(sessionID) ?? prompts.set(sessionID, new Set()).get(sessionID)

  // Not by `send`: each folder has a queue of its own, and OpenCode's events have ids in place of stamps.
  // A subagent's events belong to its parent.
  const tell = (event, sessionID, fields) => {
    const session = rootOf(sessionID)
    const subagent = session === sessionID ? "" : sessionID
    const env = environmentOf(session)
    return (queue = queue.then(() => runHook(event, { cwd: directory, session, subagent, ...fields }, env)))
  }
  // For a hint that has no tool result to go into.
  const tellAndKeepHint = async (event, sessionID, fields) => {
    const hint = await tell(event, sessionID, fields)
    if (hint) briefs.set(sessionID, joined(briefs.get(sessionID), hint))
  }
  const start = async (sessionID, source) => briefs.set(sessionID, await tell("sessionStart", sessionID, { text: source }))
  const prompt = (sessionID, id, text) => {
    promptsOf(sessionID).add(id)
    return tellAndKeepHint("prompt", sessionID, { id, text })
  }

  // `/undo` hides the messages from one on, and `/redo` can bring them back until the next prompt.
  const setUndo = (sessionID, revert) => {
    if (!revert || revert.partID) return undoneFrom.delete(sessionID)
    undoneFrom.set(sessionID, revert.messageID)
    promptsOf(sessionID).add(revert.messageID)
  }
  const commitUndo = (sessionID) => {
    const first = undoneFrom.get(sessionID)
    if (!undoneFrom.delete(sessionID)) return
    // Message ids sort by time.
    for (const id of [...promptsOf(sessionID)].filter((id) => id >= first)) {
      promptsOf(sessionID).delete(id)
      tell("interrupt", sessionID, { id, undone: true })
    }
  }

  const end = () => {
    for (const sessionID of undoneFrom.keys()) commitUndo(sessionID)
    for (const sessionID of briefs.keys()) if (!parents.has(sessionID)) tell("sessionEnd", sessionID, {})
  }
  const allTold = () => queue
  return { parents, briefs, rootOf, tell, tellAndKeepHint, start, prompt, setUndo, commitUndo, end, allTold }
}
