export const Afterword = async ({ directory }) => {
  const created = new Set()
  const parents = new Map()
  const briefs = new Map()
  const summaries = new Set()
  let queue = Promise.resolve("")

  // Not by `send`: each folder has a queue of its own, and OpenCode's events have ids in place of stamps.
  // A subagent's events belong to its parent.
  const tell = (event, sessionID, fields) => {
    let session = sessionID
    while (parents.has(session)) session = parents.get(session)
    const subagent = session === sessionID ? "" : sessionID
    return (queue = queue.then(() => runHook(event, { cwd: directory, session, subagent, ...fields })))
  }
  const start = async (sessionID, source) => briefs.set(sessionID, await tell("sessionStart", sessionID, { text: source }))

  const onPart = async (part) => {
    if (part.type === "text" && part.time?.end && !part.synthetic) {
      await tell(summaries.has(part.messageID) ? "summary" : "reply", part.sessionID, { id: part.id, text: part.text })
    } else if (part.type === "tool" && part.state.status === "error") {
      const { input, error } = part.state
      await tell("tool", part.sessionID, { id: part.callID, tool: part.tool, args: input, error })
    }
  }

  return {
    "chat.message": harmless(async ({ sessionID }, { message, parts }) => {
      if (!parents.has(sessionID) && !briefs.has(sessionID)) {
        await start(sessionID, created.has(sessionID) ? "startup" : "resume")
      }
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text)
      const added = await tell("prompt", sessionID, { id: message.id, text: typed.join("\n") })
      if (added) briefs.set(sessionID, `${briefs.get(sessionID) ?? ""}\n${added}`.trim())
    }),
    "experimental.chat.system.transform": harmless(async ({ sessionID }, { system }) => {
      await queue
      if (briefs.get(sessionID)) system.push(briefs.get(sessionID))
    }),
    "tool.execute.after": harmless(async ({ sessionID, callID, tool, args }, result) => {
      const output = result.output ?? result.content
      const { exit, answers } = result.metadata ?? {}
      const hint = await tell("tool", sessionID, { id: callID, tool, args, output, exit, answers })
      if (hint && typeof result.output === "string") result.output += `\n\n${hint}`
    }),
    event: harmless(async ({ event: { id, type, properties } }) => {
      if (type === "session.created") {
        created.add(properties.info.id)
        if (properties.info.parentID) parents.set(properties.info.id, properties.info.parentID)
      } else if (type === "message.updated") {
        const { id, sessionID, summary, error } = properties.info
        if (summary === true) summaries.add(id)
        // Not `session.error`, which has no id that the stored message shares.
        if (error) await tell("error", sessionID, { id, error })
      } else if (type === "message.part.updated") {
        await onPart(properties.part)
      } else if (type === "session.compacted") {
        tell("compaction", properties.sessionID, { id })
        if (!parents.has(properties.sessionID)) await start(properties.sessionID, "compact")
      }
    }),
    dispose: harmless(async () => {
      await Promise.all([queue, ...[...briefs.keys()].map((sessionID) => tell("sessionEnd", sessionID, {}))])
    }),
  }
}
