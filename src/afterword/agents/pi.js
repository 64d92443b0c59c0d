export default (pi) => {
  let brief = ""
  const on = (name, handler) => pi.on(name, harmless(handler))
  const tell = (event, { cwd, sessionManager }, fields) =>
    send(event, { cwd, session: sessionManager.getSessionId(), ...fields })

  on("session_start", async (_, context) => {
    const isResumed = context.sessionManager.getEntries().some((entry) => entry.type === "message")
    brief = await tell("sessionStart", context, { text: isResumed ? "resume" : "startup" })
  })
  on("before_agent_start", async ({ prompt }, context) => {
    const content = joined(brief, await tell("prompt", context, { text: prompt }))
    brief = ""
    if (content) return { message: { customType: "afterword", content, display: false } }
  })
  on("tool_result", async ({ toolCallId, toolName, input, content, isError }, context) => {
    const call = { id: toolCallId, tool: toolName, args: input, output: content, failed: isError }
    const text = await tell("tool", context, call)
    if (text) return { content: [...content, { type: "text", text }] }
  })
  on("message_end", async ({ message }, context) => {
    if (message.role !== "assistant") return
    if (message.stopReason === "aborted") await tell("interrupt", context, {})
    else if (spoken(message)) await tell("reply", context, { text: spoken(message) })
  })
  on("session_compact", async ({ compactionEntry }, context) => {
    await tell("compaction", context, { id: compactionEntry.id })
    await tell("summary", context, { text: compactionEntry.summary })
  })
  on("session_shutdown", async ({ reason }, context) => {
    if (reason !== "reload") await tell("sessionEnd", context, {})
  })
}
