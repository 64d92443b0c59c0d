// The plugin for OpenCode 1 and Kilo Code.
export const Afterword = async ({ directory }) => {
  const sessions = trackSessions(directory)
  const { parents, briefs, tell } = sessions
  const created = new Set()
  const summaries = new Set()
  const commands = new Map()
  const runByUser = new Set()

  const onPart = async (part) => {
    if (part.type === "text" && part.time?.end && !part.synthetic) {
      await tell(summaries.has(part.messageID) ? "summary" : "reply", part.sessionID, { id: part.id, text: part.text })
    } else if (part.type === "tool" && part.state.status === "error") {
      const { input, error } = part.state
      await tell("tool", part.sessionID, { id: part.callID, tool: part.tool, args: input, error })
    } else if (part.synthetic && part.text === "The following tool was executed by the user") {
      runByUser.add(part.sessionID) // With `!`. No tool hook runs for the call that follows.
    } else if (part.type === "tool" && part.state.status === "completed" && runByUser.delete(part.sessionID)) {
      const { input: args, output, metadata } = part.state
      await tell("tool", part.sessionID, { id: part.callID, tool: part.tool, args, output, exit: metadata?.exit, byUser: true })
    }
  }

  return {
    // The message that follows holds the command's template, which the person did not type.
    "command.execute.before": harmless(async ({ sessionID, command, arguments: words }) => {
      commands.set(sessionID, `/${command} ${words ?? ""}`.trim())
    }),
    "chat.message": harmless(async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic).map((part) => part.text)
      const text = commands.get(sessionID) ?? typed.join("\n")
      commands.delete(sessionID)
      sessions.commitUndo(sessionID)
      if (!parents.has(sessionID) && !briefs.has(sessionID)) {
        await sessions.start(sessionID, created.has(sessionID) ? "startup" : "resume")
      }
      await sessions.prompt(sessionID, message.id, text)
    }),
    "experimental.chat.system.transform": harmless(async ({ sessionID }, { system }) => {
      await sessions.allTold()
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
      } else if (type === "session.updated") {
        sessions.setUndo(properties.info.id, properties.info.revert)
      } else if (type === "message.removed") {
        sessions.commitUndo(properties.sessionID)
      } else if (type === "message.updated") {
        const { id, sessionID, summary, error } = properties.info
        if (summary === true) summaries.add(id)
        // Not `session.error`, which has no id that the stored message shares.
        if (error) await tell("error", sessionID, { id, error })
      } else if (type === "message.part.updated") {
        await onPart(properties.part)
      } else if (type === "session.compacted") {
        tell("compaction", properties.sessionID, { id })
        if (!parents.has(properties.sessionID)) await sessions.start(properties.sessionID, "compact")
      }
    }),
    dispose: harmless(async () => {
      sessions.end()
      await sessions.allTold()
    }),
  }
}
